import { InvalidArgumentError, Option } from "commander";
import { type DemoEnvironment, onOwnBroker, onPrivateBroker } from "../../demo/environment.js";
import { type Ledger, tellStory } from "../../demo/story.js";
import type { CliCommand } from "../command.js";
import { EXIT, type ExitCode } from "../exit.js";
import { note, print, printJson } from "../output.js";
import { ownCommand } from "../own-command.js";

export const command: CliCommand<{ once?: boolean; port?: number; managementUrl?: string }> = {
  configure(command) {
    command
      .description(
        "Publish orders, retry and park their failures, fix a bug and replay, on a private RabbitMQ that is installed " +
          "if need be. Then keep a small shop running, with the console open, until Ctrl-C. " +
          "With --url it uses your broker instead, under unique names that it deletes at the end. " +
          "AMQP_URL is ignored. Exits with 0 only if every order ends up handled or parked.",
      )
      .option("--once", "exit at the end of the story, without the shop and the console")
      .addOption(
        new Option("--port <n>", "the console's port on loopback (default: a free one)")
          .argParser(parsePort)
          .conflicts("once"),
      )
      .hook("preAction", () => {
        // The environment may name a production broker. It is neither used nor checked.
        if (command.getOptionValueSource("url") === "cli") return;
        command.setOptionValueWithSource("url", "amqp://localhost", "default");
        command.setOptionValueWithSource("managementUrl", undefined, "default");
      });
  },

  examples: ["lazaret demo", "lazaret demo --once --json", "lazaret demo --url amqp://localhost/sandbox"],

  run(_, options, context) {
    const { signal, json } = context;
    const narration = { say: note, signal };
    const play = async (stage: DemoEnvironment): Promise<ExitCode> => {
      const ledger = await tellStory(stage, narration);
      note("");
      if (json) printJson(ledger);
      else print(describe(ledger));
      if (!options.once && !signal.aborted) {
        note("\nOpening the shop and its console.");
        // Only here, so that --once loads no server and no database.
        const { keepShopOpen } = await import("../../demo/shop/shop.js");
        await keepShopOpen(stage, narration, {
          port: options.port ?? 0,
          managementUrl: options.managementUrl,
          onOpen: (link) => (json ? note : print)(invitation(stage, link)),
        });
      }
      return ledger.balanced ? EXIT.done : EXIT.undone;
    };
    return context.urlSource === "option" ? onOwnBroker(context, narration, play) : onPrivateBroker(narration, play);
  },
};

function describe({ published, handled, parked, retried, replayed, missing, balanced }: Ledger): string {
  const sum = `${published} published ${balanced ? "=" : "against"} ${handled} handled + ${parked} parked`;
  const verdict = balanced
    ? "Nothing was lost."
    : `The ledger does not balance.${missing.length > 0 ? ` Missing: ${missing.join(", ")}.` : ""}`;
  return `Ledger: ${sum} (${retried} retries, ${replayed} replayed). ${verdict}`;
}

function parsePort(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("Write a number from 0 to 65535.");
}

function invitation({ prefix, addresses }: DemoEnvironment, link: string): string {
  const lazaret = ownCommand(process.argv[1] ?? "", process.env, process.cwd());
  const settings = addresses
    ? `AMQP_URL=${addresses.url} LAZARET_MANAGEMENT_URL=${addresses.managementUrl}`
    : "AMQP_URL=YOUR_URL LAZARET_MANAGEMENT_URL=YOUR_MANAGEMENT_URL";
  return [
    "The broker and the consumers are real. The failures in the style of Spring Cloud Stream and MassTransit are",
    "simulated, and so is the backlog of the last hours.",
    `\nOpen the console: ${link}`,
    `  ${prefix}payments.dlq   The outage is over: replay the group, and see its canary succeed.`,
    `  ${prefix}shipments.dlq  Edit a country from "UK" to "GB" and replay it. A CarrierError dies again.`,
    `  ${"Topology".padEnd(prefix.length + 13)}  See where ${prefix}analytics would lose a message.`,
    "\nOr in another terminal, in this folder:",
    `  export ${settings}`,
    `  ${lazaret} ls`,
    `  ${lazaret} peek ${prefix}emails.dlq`,
    `  ${lazaret} replay ${prefix}orders.dlq --dry-run`,
    "\nPress Ctrl-C to stop and clean up.",
  ].join("\n");
}
