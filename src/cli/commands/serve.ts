import { once } from "node:events";
import { dirname } from "node:path";
import { Option } from "commander";
import { LazaretError } from "../../errors.js";
import { type Config, DEFAULT_DB, DEFAULT_PORT } from "../../server/config/config.js";
import { readConfigText } from "../../server/config/file.js";
import { type Service, startService } from "../../server/service.js";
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
          "Options override the config, and the config overrides the environment. " +
          "SIGHUP reloads the config. Logs go to standard error.",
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
    const configFolder = options.config && dirname(options.config);
    const read = (): Config => serviceConfig(options, context, process.env);
    const config = read();
    const resume = { ids: options.resume ?? [], actor: cliCaller(options.reason, config.requireReason) };
    const starting = startService(config, { tls, configFolder, newToken: options.newToken, resume });

    function announce({ url, token }: Pick<Service, "url" | "token">): void {
      // One line, since the program goes on running.
      print(json ? JSON.stringify({ url, token: token ?? null }) : `Listening on ${url}`);
      if (token && !json)
        print(`Token: ${token}\nIt is an operator's, and is shown only now. "lazaret serve --new-token" replaces it.`);
    }

    function reread(): Config {
      // An empty file is a valid config, with no masks and no tokens. Here it is more likely one that is being written.
      if (options.config !== undefined && readConfigText(options.config).trim() === "") {
        throw new LazaretError("INVALID_INPUT", `${options.config} is empty.`);
      }
      return read();
    }

    process.on("SIGHUP", async () => {
      // A start that fails is reported below.
      const reloaded = await (await starting.catch(() => undefined))?.reload(reread);
      if (reloaded?.token) announce(reloaded);
    });
    const service = await starting;
    try {
      announce(service);
      if (!signal.aborted) await once(signal, "abort");
    } finally {
      await service.close();
    }
    return EXIT.done;
  },
};
