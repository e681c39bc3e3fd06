import { type Command, InvalidArgumentError } from "commander";
import { configOption } from "./formats.js";

/** The options that mean the same in every command that reads a queue and selects messages. */
export function addSelectionOptions(command: Command): Command {
  return command
    .option("--where <filter>", "a CEL filter over failure, headers, properties and body", both)
    .option(
      "--search <text>",
      "text in the body, the error or a header's or property's value, in any letter case",
      once,
    )
    .option("--group <id>", "a failure group, as peek shows it; repeat it for several", several)
    .option("--since <when>", "failed within a duration such as 2h, or since a time such as 2026-01-31T08:00Z", once)
    .option("--limit <count>", "select only the first so many messages", parseCount)
    .addOption(configOption())
    .option("--no-keep", "keep no copy on disk of messages that a queue may drop");
}

export function parseCount(text: string): number {
  if (/^[1-9]\d{0,14}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Write a whole number from 1 up.");
}

// Left to itself, commander keeps only the last of a repeated option, which would select more than was asked for.

function both(filter: string, earlier: string | undefined): string {
  return earlier === undefined ? filter : `(${earlier}) && (${filter})`;
}

function once(text: string, earlier: string | undefined): string {
  if (earlier === undefined) return text;
  throw new InvalidArgumentError("Give it once, and use --where for more conditions.");
}

function several(ids: string, earlier: string[] = []): string[] {
  return [...earlier, ...ids.split(",").map((id) => id.trim())];
}
