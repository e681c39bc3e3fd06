import { userInfo } from "node:os";
import { type Command, InvalidArgumentError, Option } from "commander";
import { parseAddress } from "../amqp/address.js";
import type { Archive, OpenOptions } from "../archive/database.js";
import { LETTER_STATES } from "../archive/letter.js";
import type { Caller } from "../auth/caller.js";
import { parseReason } from "../auth/reason.js";
import { LazaretError } from "../errors.js";
import type { Selection } from "../operations/filter/filter.js";
import type { MessageRequest, Operations } from "../operations/operations.js";
import type { CommandContext } from "./context.js";
import { type FormatOptions, sharedConfigOf } from "./formats.js";

export interface LogOptions extends FormatOptions {
  reason?: string;
  /** The archive whose action log takes what is done to a live queue. */
  log?: string;
}

export interface ArchiveOptions extends LogOptions {
  archived?: boolean;
  db: string;
  state?: MessageRequest["state"];
}

export function dbOption(): Option {
  return new Option("--db <db>", "the archive: a SQLite file or a postgres:// URL")
    .env("LAZARET_DB")
    .default("lazaret.db");
}

export function reasonOption(): Option {
  return new Option("--reason <text>", "why, for the action log");
}

/** `--reason` and `--log`, for a command that can work on a live queue. */
export function addLogOptions(command: Command): Command {
  const log = new Option("--log <db>", "on a live queue: write this to the action log of that archive");
  return command.addOption(reasonOption()).addOption(log.conflicts("archived"));
}

/** `--resume`, which can be given more than once. */
export function resumeOption(): Option {
  const add = (id: string, earlier: string[] = []): string[] => {
    if (!/^\d{1,15}$/.test(id)) throw new InvalidArgumentError("Give the number that the stop's message names.");
    return [...earlier, id];
  };
  const text = "after failed attempts have stopped the reading of a queue: try again, with the id that the stop names";
  return new Option("--resume <id>", text).argParser(add);
}

/** `--archived` and `--db`, and `--state` for a command that only reads. */
export function addArchiveOptions(command: Command, { state = false } = {}): Command {
  command
    .option("--archived", "work on the queue's messages in the archive, and not on the queue")
    .addOption(dbOption());
  if (state) {
    const option = new Option("--state <state>", "with --archived: messages in this state, and not the open ones");
    command.addOption(option.choices([...LETTER_STATES, "any"]));
  }
  // Somebody who names an archive and forgets --archived would act on the live queue.
  return command.hook("preAction", () => {
    const names = command.opts().server === undefined ? ["db", "state"] : ["state"];
    const stray = names.find((name) => command.getOptionValueSource(name) === "cli");
    if (stray && !command.opts().archived) {
      throw new LazaretError("INVALID_INPUT", `--${stray} is about the archive. Add --archived, or leave it out.`);
    }
  });
}

/** Opens the archive for the time of `work`. Only now is the database's code loaded. It must exist, unless `create`. */
export async function withArchive<T>(
  db: string,
  work: (archive: Archive) => Promise<T>,
  { create = false }: OpenOptions = {},
): Promise<T> {
  const archive = await (await import("../archive/database.js")).openArchive(db, { create });
  return work(archive).finally(() => archive.close());
}

/** Gives `work` the operations on the broker of the command line and, with `--archived` or `--log`, on its archive. */
export async function withOperations<T>(
  context: CommandContext,
  options: Partial<ArchiveOptions>,
  work: (operations: Operations) => Promise<T>,
): Promise<T> {
  const { formats, requireReason } = await sharedConfigOf(options);
  const caller = cliCaller(options.reason, requireReason);
  const db = options.archived ? (options.db ?? "") : options.log;
  if (db === undefined)
    return work((await import("../operations/operations.js")).operationsOn(context, caller, { formats }));
  const { operationsWithArchive } = await import("../jobs/foreground.js");
  return withArchive(db, async (archive) => work(await operationsWithArchive(archive, context, caller, formats)));
}

/** The messages that a command line is about. The vhost is that of the broker's URL. With `--server`, it is not used. */
export function requestOf(
  { url }: CommandContext,
  queue: string,
  { archived, state, where, search, group, since, limit }: ArchiveOptions & Selection,
): MessageRequest {
  const selection = { where, search, group, since, limit };
  return { vhost: parseAddress(url).vhost, queue, from: archived ? "archive" : "queue", state, selection };
}

/** Whoever runs a command is an operator on every queue. */
export function cliCaller(reason: string | undefined, requireReason: Caller["requireReason"]): Caller {
  return { name: cliActor(), role: "operator", reason: parseReason(reason), requireReason };
}

/** Who the action log says did it. */
function cliActor(): string {
  try {
    return `cli:${userInfo().username}`;
  } catch {
    // A container's user often has no name.
    return `cli:${process.getuid?.()}`;
  }
}
