import { mkdir, readdir, rm, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import { LazaretError, messageOf } from "../errors.js";
import type { MessageFormats } from "../message/formats.js";
import type { WireMessage } from "../message/message.js";
import { shellWord } from "../message/shell-word.js";
import { ExportFile, ExportWriter, exportFileName, type Origin } from "./export-file.js";

/**
 * Why copies are kept.
 * - `replay`: they go to a queue that may drop them.
 * - `return`: they go back to their own queue near its delivery limit, since no tail copy could be made.
 * - `read`: their queue is nearly full, or its delivery limit is unknown. The copies are removed once the messages are seen back in it.
 */
export type KeepReason = "replay" | "return" | "read";

/** One place for the copies of one queue's messages, such as a file. */
export interface CopySink {
  /** Where the copies are and how to get them back, as sentences. */
  readonly whereabouts: string;
  /** Resolves once they would survive a power cut. */
  add(messages: readonly WireMessage[]): Promise<void>;
  /** For copies that turned out not to be needed. */
  remove?(): Promise<void>;
  close?(): Promise<void>;
}

/** Makes a place for copies: a file for a command, and the archive for a service. `undefined`: it keeps none. */
export type CopyStore = (origin: Origin, reason: KeepReason) => Promise<CopySink | undefined>;

/** The parts of a `BrokerSession` that say where copies go. */
interface Keeper {
  readonly vhost: string;
  readonly broker: { keep?: CopyStore | false; formats?: MessageFormats };
  readonly warnings: Set<string>;
}

/** Copies that outlast a queue's dropping the messages. Where they cannot be written, it warns and the work goes on. */
export class KeptCopies {
  readonly #session: Keeper;
  readonly #queue: string;
  readonly #reason: KeepReason;
  #sink: CopySink | undefined;
  #hasCopies = false;
  #isOff = false;
  #writing: Promise<unknown> = Promise.resolve();

  constructor(session: Keeper, queue: string, reason: KeepReason) {
    this.#session = session;
    this.#queue = queue;
    this.#reason = reason;
  }

  /** False where the messages are not kept. Never fails. */
  add(messages: readonly WireMessage[]): Promise<boolean> {
    const added = this.#writing.then(() => this.#add(messages));
    this.#writing = added;
    return added;
  }

  /** Adds a warning, which goes on to say where the copies are if there are any. */
  warn(text: string): void {
    this.#session.warnings.add(this.#hasCopies ? `${text} ${this.#sink?.whereabouts}` : text);
  }

  /** Never fails. */
  async close({ remove = false } = {}): Promise<void> {
    await this.#writing;
    await this.#sink?.close?.().catch(() => {});
    if (remove) await this.#sink?.remove?.().catch(() => {});
  }

  async #add(messages: readonly WireMessage[]): Promise<boolean> {
    if (this.#isOff || messages.length === 0) return !this.#isOff;
    const { vhost, broker, warnings } = this.#session;
    const { keep = keepInFile, formats } = broker;
    try {
      if (keep) this.#sink ??= await keep({ vhost, queue: this.#queue, formats }, this.#reason);
      await this.#sink?.add(messages);
      this.#hasCopies = this.#sink !== undefined;
      this.#isOff = !this.#hasCopies;
    } catch (error) {
      this.#isOff = true;
      warnings.add(`Lazaret goes on without keeping a copy of the messages of "${this.#queue}". ${messageOf(error)}`);
    }
    return !this.#isOff;
  }
}

const KEPT_DAYS = 14;

/** In the user's state folder, as the XDG Base Directory Specification has it. */
export function keptFolder(): string {
  const state = process.env.XDG_STATE_HOME;
  return join(state && isAbsolute(state) ? state : join(homedir(), ".local", "state"), "lazaret", "kept");
}

/** Keeps copies in a new export file that only its owner can read. */
const keepInFile: CopyStore = async (origin) => {
  const folder = keptFolder();
  const path = join(folder, exportFileName(origin.queue, "kept"));
  const unwritable = (error: unknown): never => {
    const cause = error instanceof LazaretError ? error.cause : error;
    const advice = "XDG_STATE_HOME chooses another folder.";
    throw new LazaretError("UNSAFE", `Cannot write in "${folder}": ${messageOf(cause)}. ${advice}`, { cause });
  };
  await mkdir(folder, { recursive: true, mode: 0o700 }).catch(unwritable);
  const file = await ExportFile.create(path).catch(unwritable);
  return {
    whereabouts:
      `Copies are kept for ${KEPT_DAYS} days in "${path}". ` +
      `To put them back in "${origin.queue}": lazaret import ${shellWord(path)}`,
    // Each batch is a finished export, so the file is whole wherever a kill ends it.
    add: (messages) => new ExportWriter(file, origin).writeAll(messages).catch(unwritable),
    close: () => file.close(),
    remove: () => rm(path, { force: true }),
  };
};

/** Removes the kept files that were last written over `KEPT_DAYS` ago. Never fails. */
export async function removeOldKeptFiles(): Promise<void> {
  const folder = keptFolder();
  for (const name of await readdir(folder).catch(() => [])) {
    const path = join(folder, name);
    const writtenAt = (await stat(path).catch(() => undefined))?.mtimeMs ?? Date.now();
    if (/-kept-.*\.ndjson$/.test(name) && Date.now() - writtenAt > KEPT_DAYS * 86_400_000)
      await rm(path).catch(() => {});
  }
}
