import { once } from "node:events";
import { dirname } from "node:path";
import { Option } from "commander";
import { DEFAULT_DB, DEFAULT_PORT } from "../../server/config/config.js";
import { startService } from "../../server/service.js";
import { cliCaller, reasonOption, resumeOption } from "../archive.js";
import type { CliCommand } from "../command.js";
import { EXIT } from "../exit.js";
import { print } from "../output.js";
import { type ConfigOptions, serviceConfig } from "../service-config.js";

export const command: CliCommand<ConfigOptions & { newToken?: boolean; resume?: string[]; reason?: string }> = {
  configure(command) {
    command
      .description(
        "Watch every DLQ, raise alerts, and serve the API and metrics. It drains into the archive only the queues " +
          "that the config names. LAZARET_TOKEN is an operator's token; without any, the first start prints one. " +
          "Options override the config, and the config overrides the environment. Logs go to standard error.",
      )
      .addOption(new Option("--config <file>", "the YAML config").env("LAZARET_CONFIG"))
      .option("--db <db>", `the archive: a SQLite file or a postgres:// URL (default: LAZARET_DB, or ${DEFAULT_DB})`)
      .option("--port <n>", `0 takes any free port (default: ${DEFAULT_PORT})`)
      .option("--host <address>", "the address to listen on (default: 127.0.0.1)")
      .option("--new-token", "replace the generated token, and print the new one")
      .addOption(resumeOption())
      .addOption(reasonOption());
  },

  examples: [
    "lazaret serve --url amqp://ops@mq.example.com/shop",
    "lazaret serve --config lazaret.yaml",
    "LAZARET_TOKEN=$(openssl rand -hex 32) lazaret serve --port 0 --db /var/lib/lazaret/archive.db",
  ],

  async run(_, options, context) {
    const { signal, json, tls } = context;
    const config = serviceConfig(options, context, process.env);
    const resume = { ids: options.resume ?? [], actor: cliCaller(options.reason, config.requireReason) };
    const configFolder = options.config && dirname(options.config);
    const { url, token, close } = await startService(config, { tls, configFolder, newToken: options.newToken, resume });
    try {
      // One line, since the program goes on running.
      if (json) print(JSON.stringify({ url, token: token ?? null }));
      else {
        print(`Listening on ${url}`);
        if (token)
          print(
            `Token: ${token}\nIt is an operator's, and is shown only now. "lazaret serve --new-token" replaces it.`,
          );
      }
      if (!signal.aborted) await once(signal, "abort");
    } finally {
      await close();
    }
    return EXIT.done;
  },
};
