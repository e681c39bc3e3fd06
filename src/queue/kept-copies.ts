import { messageOf } from "../errors.js";
import type { WireMessage } from "../message/message.js";
import type { Origin } from "./export-writer.js";
import type { BrokerSession } from "./session.js";

/**
 * Why copies are kept.
 * - `replay`: they go to a queue that may drop them.
 * - `return`: they go back to their own queue near its delivery limit, since no tail copy could be made.
 * - `read`: their queue's delivery limit is unknown. The copies are removed once the messages are seen back in it.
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

/** Copies that outlast a queue's dropping the messages. Where they cannot be written, it warns and the work goes on. */
export class KeptCopies {
  readonly #session: BrokerSession;
  readonly #queue: string;
  readonly #reason: KeepReason;
  #sink: CopySink | undefined;
  #hasCopies = false;
  #isOff = false;
  #writing: Promise<unknown> = Promise.resolve();

  constructor(session: BrokerSession, queue: string, reason: KeepReason) {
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
    const { copyStore, reader, warnings } = this.#session;
    try {
      this.#sink ??= await copyStore({ vhost: reader.address.vhost, queue: this.#queue }, this.#reason);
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
