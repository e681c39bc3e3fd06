import type { MessageFormats } from "../../message/formats.js";
import { lockForReading } from "../../queue/lock.js";
import { Scan, type ScanOptions } from "../../queue/scan.js";
import type { BrokerSession } from "../../queue/session.js";
import type { Source } from "../../queue/source.js";
import type { DeadLetter, Range, Store } from "./store.js";

/** A live queue. Each reading holds the queue's lock, since two readers would each miss what the other holds. */
export class QueueStore implements Store {
  readonly kind = "queue";
  readonly vhost: string;
  readonly queue: string;
  readonly formats: MessageFormats;
  /** Whether the last reading could not tell if a consumer holds some of the messages. */
  mayHaveMissedHeld = false;
  readonly #session: BrokerSession;
  #isLocked = false;

  constructor(session: BrokerSession, queue: string) {
    this.#session = session;
    this.vhost = session.vhost;
    this.queue = queue;
    this.formats = session.formats;
  }

  /** Fails as `Scan.open` does, and with UNSAFE where another reader does not finish in time. */
  async open(_: Range, options: ScanOptions): Promise<Source> {
    const unlock = await this.#lock(options.signal);
    try {
      const scan = await Scan.open(this.#session, this.queue, { checksHeld: true, ...options, onClosed: unlock });
      this.mayHaveMissedHeld = scan.outOfReach === undefined;
      return scan;
    } catch (error) {
      await unlock();
      throw error;
    }
  }

  checkConnected(): void {
    this.#session.checkConnected();
  }

  async remove(letters: readonly DeadLetter[]): Promise<number> {
    return letters.filter((letter) => letter.ack()).length;
  }

  async #lock(signal: AbortSignal | undefined): Promise<() => Promise<void>> {
    // A slow replay searches the queue for second deaths in the middle of its own reading.
    if (this.#isLocked) return async () => {};
    const release = await lockForReading(this.#session, this.queue, signal);
    this.#isLocked = true;
    return async () => {
      this.#isLocked = false;
      await release();
    };
  }
}
