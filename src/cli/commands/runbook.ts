import { parseAddress } from "../../amqp/address.js";
import { runbookOf } from "../../provision/runbook.js";
import type { CliCommand } from "../command.js";
import { EXIT } from "../exit.js";
import { addVhostOptions, liveModels, requireManagement, type VhostOptions } from "../models.js";
import { print, printJson } from "../output.js";
import { runbookMarkdown } from "../runbook-text.js";

export const command: CliCommand<VhostOptions> = {
  configure(command) {
    addVhostOptions(command).description(
      "Write a runbook for this broker in Markdown: each queue, where its failures go, and the commands to inspect, " +
        'archive and replay them. It holds no password, and needs only the "management" tag.',
    );
  },

  examples: ["lazaret runbook > RUNBOOK.md", "lazaret runbook --all-vhosts > RUNBOOK.md"],

  async run(_, options, context) {
    const { secure, hostname, port, user = "guest" } = parseAddress(context.url);
    const vhosts = (await liveModels(context, options)).map(runbookOf);
    const markdown = runbookMarkdown(vhosts, {
      scheme: secure ? "amqps" : "amqp",
      host: `${hostname.includes(":") ? `[${hostname}]` : hostname}:${port}`,
      user,
      managementUrl: requireManagement(context).url.replace(/\/api\/$/, ""),
    });
    if (context.json) printJson({ vhosts, markdown });
    else print(markdown);
    return EXIT.done;
  },
};
