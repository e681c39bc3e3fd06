import type { Channel } from "../amqp/channel.js";
import type { Connection } from "../amqp/connection.js";
import type { Delivery } from "../amqp/delivery.js";
import { Condition, pause, within } from "../waiting.js";
import { decideSuspect } from "./decide.js";
import { gate } from "./gate.js";
import { readHistory } from "./history.js";
import type { Settler, SettlerContext } from "./settler.js";
import type { Worker } from "./worker.js";

/** The first wait for other handlers to end. It doubles at each miss, so that slow handlers cannot starve suspects. */
const FIRST_WAIT_MS = 1000;
const LONGEST_WAIT_MS = 30_000;
/** After a miss, other handlers run undisturbed for this many times the wait. */
const REST_FACTOR = 3;
/** Suspects run back to back for so long, and then the others have a turn. */
const TURN_MS = 1000;
const OTHERS_TURN_MS = 100;
const SETTLE_MS = 5000;

/** Runs the messages of a suspect queue one at a time, with no other handler of the process running. */
export class Suspects {
  readonly #around: SettlerContext;
  readonly #queue: string;
  readonly #worker: Worker;
  readonly #settler: Settler;
  readonly #mayRun: () => boolean;
  readonly #changed = new Condition();
  readonly #stopped = new AbortController();
  #channel: Channel | undefined;
  #asked = false;
  /** Whether this process lived through the loss of a suspect that it held. */
  #excused = false;

  constructor(around: SettlerContext, queue: string, parts: { worker: Worker; settler: Settler; mayRun(): boolean }) {
    this.#around = around;
    this.#queue = queue;
    this.#worker = parts.worker;
    this.#settler = parts.settler;
    this.#mayRun = parts.mayRun;
    void this.#watch();
  }

  /** Asks for a look at the suspect queue. */
  look(): void {
    this.#asked = true;
    this.#changed.notify();
  }

  async close(): Promise<void> {
    this.#stopped.abort();
    this.#changed.notify();
    await this.#channel?.close();
  }

  async #watch(): Promise<void> {
    const { signal } = this.#stopped;
    while (!signal.aborted) {
      await this.#changed.until(() => this.#asked || signal.aborted);
      this.#asked = false;
      const connection = this.#around.link.current;
      // A lost connection and a missing queue are reported elsewhere, and the next look tries again.
      if (connection) await this.#drain(connection).catch(() => {});
    }
  }

  async #drain(connection: Connection): Promise<void> {
    const { signal } = this.#stopped;
    let waitMs = FIRST_WAIT_MS;
    while (this.#mayRun()) {
      const channel = await this.#channelOn(connection);
      if ((await channel.counts(this.#queue)).ready === 0) return;
      const ran = await gate.alone(waitMs, () => this.#takeTurn(channel));
      await pause(ran ? OTHERS_TURN_MS : waitMs * REST_FACTOR, signal);
      if (!ran) waitMs = Math.min(2 * waitMs, LONGEST_WAIT_MS);
    }
  }

  async #takeTurn(channel: Channel): Promise<void> {
    const end = performance.now() + TURN_MS;
    for (let more = true; more && this.#mayRun() && performance.now() < end; ) {
      const step = this.#takeOne(channel);
      this.#worker.track(step.catch(() => {}));
      more = await step;
    }
  }

  async #takeOne(channel: Channel): Promise<boolean> {
    const message = await channel.get(this.#queue);
    if (!message) return false;
    await gate.movesDone();
    const { settled } = await this.#deal(message);
    this.#worker.track(settled);
    // A failure that cannot be moved yet is held like any other, and must not keep the whole process waiting.
    const acked = settled.then(() => channel.sync());
    return within(SETTLE_MS, acked);
  }

  /** Resolves when no handler runs on `message` any more, with the promise of its settlement. */
  async #deal(message: Delivery): Promise<{ settled: Promise<void> }> {
    const { policy } = this.#around.setup;
    const job = { message, history: readHistory(message, policy), policy, suspect: true };
    const { action, crashes } = decideSuspect(job.history, message.redelivered, this.#excused);
    this.#excused = false;
    if (action === "park") return { settled: this.#settler.parkCrash(job, crashes) };
    if (action === "renew" || !this.#mayRun() || !message.held) return { settled: this.#settler.isolate(job, crashes) };
    return new Promise((resolve) => {
      const settled = this.#worker.run(job, () => resolve({ settled }));
    });
  }

  async #channelOn(connection: Connection): Promise<Channel> {
    if (this.#channel?.isOpen) return this.#channel;
    const channel = await connection.channel();
    if (this.#stopped.signal.aborted) await channel.close();
    channel.once("close", (error) => {
      if (!error) return;
      this.#excused = gate.excuses(error);
      this.#worker.interruptLost(error);
    });
    this.#channel = channel;
    return channel;
  }
}
