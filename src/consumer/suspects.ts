import type { Channel } from "../amqp/channel.js";
import type { Connection } from "../amqp/connection.js";
import type { Delivery } from "../amqp/delivery.js";
import { Condition, pause, within } from "../waiting.js";
import { decideSuspect } from "./decide.js";
import { readHistory } from "./history.js";
import { isolationLock } from "./isolation-lock.js";
import type { ConsumerContext, Mover } from "./mover.js";
import type { Worker } from "./worker.js";

/**
 * How long to wait for other handlers to end. It doubles after each timeout, so slow handlers cannot starve suspects.
 */
const FIRST_WAIT_MS = 1000;
const LONGEST_WAIT_MS = 30_000;
/** After such a timeout, other handlers run undisturbed for this many times the wait. */
const REST_FACTOR = 3;
/** Suspects run back to back for so long, and then the others have a turn. */
const TURN_MS = 1000;
const OTHERS_TURN_MS = 100;
const SETTLE_MS = 5000;

/** Runs the messages of a suspect queue one at a time, with no other handler of the process running. */
export class SuspectRunner {
  readonly #context: ConsumerContext;
  readonly #queue: string;
  readonly #worker: Worker;
  readonly #mover: Mover;
  readonly #mayRun: () => boolean;
  readonly #changed = new Condition();
  readonly #stopped = new AbortController();
  #channel: Channel | undefined;
  #asked = false;
  /** Whether the last suspect went back to its queue through a channel loss that it did not cause. */
  #blameless = false;

  constructor(context: ConsumerContext, queue: string, parts: { worker: Worker; mover: Mover; mayRun(): boolean }) {
    this.#context = context;
    this.#queue = queue;
    this.#worker = parts.worker;
    this.#mover = parts.mover;
    this.#mayRun = parts.mayRun;
    void this.#watch();
  }

  /** Schedules a check of the suspect queue. */
  check(): void {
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
      const connection = this.#context.consuming.current;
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
      const ran = await isolationLock.alone(waitMs, () => this.#takeTurn(channel));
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
    await isolationLock.movesDone();
    const { settled } = await this.#process(message);
    this.#worker.track(settled);
    // A failure that cannot be moved yet is held like any other, and must not keep the whole process waiting.
    const acked = settled.then(() => channel.sync());
    return within(SETTLE_MS, acked);
  }

  /** Resolves when no handler runs on `message` any more, with the promise of its settlement. */
  async #process(message: Delivery): Promise<{ settled: Promise<void> }> {
    const { policy } = this.#context.topology;
    const consumed = { message, history: readHistory(message, policy), policy, suspect: true };
    const { action, crashes } = decideSuspect(consumed.history, message.redelivered, this.#blameless);
    this.#blameless = false;
    if (action === "park") return { settled: this.#mover.parkCrash(consumed, crashes) };
    if (action === "renew" || !this.#mayRun() || !message.held)
      return { settled: this.#mover.isolate(consumed, crashes) };
    return new Promise((resolve) => {
      const settled = this.#worker.run(consumed, () => resolve({ settled }));
    });
  }

  async #channelOn(connection: Connection): Promise<Channel> {
    if (this.#channel?.isOpen) return this.#channel;
    const channel = await connection.channel();
    if (this.#stopped.signal.aborted) await channel.close();
    channel.once("close", (error) => {
      if (!error) return;
      this.#blameless = isolationLock.isBlameless(error);
      this.#worker.interruptLost(error);
    });
    this.#channel = channel;
    return channel;
  }
}
