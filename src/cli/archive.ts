import { userInfo } from "node:os";
import { type Command, InvalidArgumentError, Option } from "commander";
import { parseAddress } from "../amqp/address.js";
import type { Archive, OpenOptions } from "../archive/database.js";
import { LETTER_STATES } from "../archive/letter.js";
import { LazaretError } from "../errors.js";
import type { Shelf } from "../operations/archive/source.js";
import type { CommandContext } from "./context.js";

export interface ArchiveOptions {
  archived?: boolean;
  db: string;
  state?: Shelf["state"];
}

export function dbOption(): Option {
  return new Option("--db <db>", "the archive: a SQLite file or a postgres:// URL")
    .env("LAZARET_DB")
    .default("lazaret.db");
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
    const stray = ["db", "state"].find((name) => command.getOptionValueSource(name) === "cli");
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
  try {
    // No service may be running to free the letters of a replay that was killed.
    await (await import("../jobs/lease.js")).recoverJobs(archive);
    return await work(archive);
  } finally {
    await archive.close();
  }
}

/** The letters that a command line is about. The vhost is that of the broker's URL. */
export function shelfOf(
  { url }: CommandContext,
  queue: string,
  options: Pick<ArchiveOptions, "state"> & { group?: readonly string[] },
): Shelf {
  return { vhost: parseAddress(url).vhost, queue, state: options.state, groups: options.group };
}

/** Who the action log says did it. */
export function cliActor(): string {
  try {
    return `cli:${userInfo().username}`;
  } catch {
    // A container's user often has no name.
    return `cli:${process.getuid?.()}`;
  }
}
