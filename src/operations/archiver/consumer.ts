import { setImmediate } from "node:timers/promises";
import type { Channel } from "../../amqp/channel.js";
import type { Delivery } from "../../amqp/delivery.js";
import { LazaretError } from "../../errors.js";
import { READER_TAG_PREFIX } from "../../message/message.js";
import { BATCH_BYTES, Inbox, sizeOf } from "../../queue/inbox.js";
import { Condition, pause } from "../../waiting.js";

const FIRST_WINDOW = 16;
/** A quorum queue gives one consumer no more. */
const LARGEST_WINDOW = 2000;
/** How long a batch waits to fill, so that one commit serves many messages. */
const LINGER_MS = 50;
/** The transaction under way waits for one slice at most before it can send its next statement. */
const LOOK_AHEAD_SLICE = 16;
const SETTLE = { quietMs: 200, longestMs: 5000 };

/**
 * How many messages to hold after this batch. It starts small, so that a process that keeps dying touches few of them,
 * and it changes only by a factor of two or more, since each change takes a new consumer.
 */
export function nextWindow(window: number, batch: { count: number; bytes: number }): number {
  const fits = Math.max(2, Math.floor((2 * BATCH_BYTES * batch.count) / Math.max(1, batch.bytes)));
  if (fits <= window / 2) return fits;
  const grown = Math.min(LARGEST_WINDOW, 5 * window, fits);
  return batch.count >= window / 2 && grown >= 2 * window ? grown : window;
}

/** A queue's messages in batches of half a window, so that the broker sends one while the other is being stored. */
export class ArchiveConsumer {
  readonly #channel: Channel;
  readonly #queue: string;
  readonly #by: "consume" | "get";
  readonly #changed = new Condition();
  readonly #inbox = new Inbox();
  #consumer: { tag: string; window: number } | undefined;
  /** How many deliveries have arrived, in all and before the present consumer began. */
  readonly #arrived = { inAll: 0, earlier: 0 };
  #window = FIRST_WINDOW;
  /** How many more messages may have to be taken one at a time. */
  #singly = 0;
  #error: LazaretError | undefined;

  /** `get` is slower, and is for a queue that the end of a consumer might delete. */
  constructor(channel: Channel, queue: string, by: "consume" | "get") {
    this.#channel = channel;
    this.#queue = queue;
    this.#by = by;
    const fail = (error: LazaretError | undefined): void => {
      this.#error ??= error;
      this.#changed.notify();
    };
    channel.on("delivery", (delivery) => {
      this.#inbox.add(delivery);
      this.#arrived.inAll++;
      this.#changed.notify();
    });
    channel.on("close", fail);
    channel.on("cancel", () => {
      this.#consumer = undefined;
      const text = `The broker ended the consumer of "${queue}", as it does when a queue is deleted or at its consumer timeout. Check the queue.`;
      fail(new LazaretError("BROKER_ERROR", text));
    });
  }

  get hasDelivered(): boolean {
    return this.#arrived.inAll > 0;
  }

  /**
   * Goes back to the first window. After a failed attempt, it first takes one at a time the messages that were
   * returned, so that another failure uses up a delivery of only one of them.
   */
  restart({ afterFailure }: { afterFailure: boolean }): void {
    this.#singly = afterFailure ? LARGEST_WINDOW : 0;
    this.#window = afterFailure ? 1 : FIRST_WINDOW;
  }

  /** The next batch, or none after `waitMs`. Settle it before asking for another. */
  async take(waitMs: number): Promise<Delivery[]> {
    if (this.#error) throw this.#error;
    const wanted = Math.ceil(this.#window / 2);
    await (this.#by === "get" ? this.#get(wanted, waitMs) : this.#consume(wanted, waitMs));
    if (this.#error) throw this.#error;
    const batch = this.#inbox.take(wanted);
    if (batch.length === 0) return batch;
    // Returned messages come first. On 4.2 a dead letter can look like one, but no attempt returns more than a window.
    this.#singly = batch.some(({ redelivered }) => redelivered) ? Math.max(0, this.#singly - 1) : 0;
    if (this.#singly === 0) this.#window = nextWindow(this.#window, { count: batch.length, bytes: sizeOf(batch) });
    return batch;
  }

  /**
   * Calls `visit` for the messages of the next batch as they arrive, until `signal` aborts. It lets the event loop run
   * after every few of them. They may lack their content: see `Inbox.waiting`.
   */
  async lookAhead(visit: (delivery: Delivery) => void, signal: AbortSignal): Promise<void> {
    signal.addEventListener("abort", () => this.#changed.notify());
    const wanted = Math.ceil(this.#window / 2);
    for (let seen = 0; seen < wanted; ) {
      await this.#changed.until(() => signal.aborted || this.#inbox.length > seen);
      for (const delivery of this.#inbox.waiting.slice(seen, wanted)) {
        if (seen++ % LOOK_AHEAD_SLICE === 0) await setImmediate();
        if (signal.aborted) return;
        visit(delivery);
      }
      if (signal.aborted) return;
    }
  }

  /** Ends the consumer, and gives what has arrived and was never taken, batch by batch. */
  async *rest(): AsyncGenerator<Delivery[]> {
    await this.#cancel();
    // The pause lets acks and heartbeats out.
    for (; this.#inbox.length > 0; await pause(0)) yield this.#inbox.take();
  }

  /** Closes the channel, which returns all that is still held. Never fails. */
  async close(): Promise<void> {
    await this.#channel.close();
    this.#inbox.clear();
  }

  async #consume(wanted: number, waitMs: number): Promise<void> {
    // Sends the last batch's acks and the heartbeats, and reads what came while it was being stored.
    await pause(0);
    if (this.#consumer?.window !== this.#window) {
      await this.#cancel();
      // A new consumer would bring a whole window on top of these.
      if (this.#inbox.hasBatch(wanted)) return;
      this.#arrived.earlier = this.#arrived.inAll;
      this.#consumer = {
        tag: await this.#channel.consume(this.#queue, this.#window, READER_TAG_PREFIX),
        window: this.#window,
      };
    }
    const has = (count: number) => (): boolean => this.#inbox.hasBatch(count) || this.#error !== undefined;
    if (await this.#changed.until(has(1), waitMs)) await this.#changed.until(has(wanted), LINGER_MS);
  }

  async #get(wanted: number, waitMs: number): Promise<void> {
    while (!this.#inbox.hasBatch(wanted)) {
      const delivery = await this.#channel.get(this.#queue);
      if (!delivery) break;
      this.#inbox.add(delivery);
      this.#arrived.inAll++;
    }
    if (this.#inbox.length === 0) await pause(waitMs);
  }

  async #cancel(): Promise<void> {
    const consumer = this.#consumer;
    this.#consumer = undefined;
    if (!consumer || !this.#channel.isOpen) return;
    await this.#settle(consumer.window);
    await this.#channel.cancel(consumer.tag);
    await this.#channel.sync();
  }

  /** Waits for a full window or a quiet queue. A quorum queue counts what is under way at a cancel as returned. */
  async #settle(window: number): Promise<void> {
    // Messages are settled in the order of their arrival, so those still held are the latest.
    const held = (): number => Math.min(this.#channel.heldCount, this.#arrived.inAll - this.#arrived.earlier);
    const isOver = (): boolean => held() >= window || this.#error !== undefined;
    const deadline = performance.now() + SETTLE.longestMs;
    for (let heard = -1; heard < held() && !isOver() && performance.now() < deadline; ) {
      heard = held();
      await this.#channel.sync();
      await this.#changed.until(isOver, SETTLE.quietMs);
    }
  }
}
