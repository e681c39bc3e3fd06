import type { Channel, QueueCounts } from "../amqp/channel.js";
import type { Connection } from "../amqp/connection.js";
import type { Delivery } from "../amqp/delivery.js";
import type { LazaretError } from "../errors.js";
import { READER_TAG_PREFIX } from "../message/message.js";
import { Condition, pause } from "../waiting.js";
import { BATCH_BYTES, Inbox, sizeOf } from "./inbox.js";

const FIRST_BATCH = 4;
/** Under the 2,000 deliveries at which a quorum queue stops a consumer. */
const LARGEST_BATCH = 1900;
const BATCH_MS = 2000;
const QUIET_MS = 200;
const SILENT_MS = 10_000;
const RETURN_WAIT_MS = 3000;
/** Leaves some channels for other work on a broker that allows only 128. */
const MAX_CHANNELS = 110;

/** How many messages to ask for next: it grows until they take two seconds or 16 MiB. */
export function nextBatchSize(last: { count: number; bytes: number; ms: number }): number {
  const growth = Math.min(4, (2 * BATCH_BYTES) / Math.max(1, last.bytes), BATCH_MS / Math.max(1, last.ms));
  return Math.max(1, Math.min(LARGEST_BATCH, Math.floor(last.count * growth)));
}

export interface BatchOptions {
  /** `get` is slower, and is for a queue that the end of a consumer might delete. */
  by: "consume" | "get";
  /** True also where the type is unknown. */
  isQuorum: boolean;
  /** The queue's depth, asked on another channel. */
  counts(): Promise<QueueCounts>;
  /** Called once a consumer has started, for work that can be done while the broker sends. */
  meanwhile?(): void;
  signal?: AbortSignal;
}

/** Takes exact batches. No consumer runs between two, so the broker sends nothing that would go back unseen. */
export class Batches {
  readonly #connection: Connection;
  readonly #queue: string;
  readonly #options: BatchOptions;
  readonly #changed = new Condition();
  readonly #channels: Channel[] = [];
  readonly #inbox = new Inbox();
  #cancelled = false;
  /** How many consumers and gets there have been. A quorum queue counts each as a consumer while it holds a message. */
  #takers = 0;
  #error: LazaretError | undefined;
  /** What the latest request brought, as far as it has been taken, and when it was made. */
  #last: { count: number; bytes: number; at: number } | undefined;

  constructor(connection: Connection, queue: string, options: BatchOptions) {
    this.#connection = connection;
    this.#queue = queue;
    this.#options = options;
  }

  /** Up to `most` messages and `BATCH_BYTES`. None where the queue is empty, or has given nothing for ten seconds. */
  async take(most: number): Promise<Delivery[]> {
    if (this.#error) throw this.#error;
    if (!this.#last || this.#inbox.length === 0) {
      const at = performance.now();
      const size = this.#last ? nextBatchSize({ ...this.#last, ms: at - this.#last.at }) : FIRST_BATCH;
      const wanted = Math.min(most, size);
      this.#last = { count: 0, bytes: 0, at };
      const channel = await this.#nextChannel();
      await (this.#options.by === "get" ? this.#get(channel, wanted) : this.#consume(channel, wanted));
    } else {
      // Working through all that waits without a turn of the event loop would miss heartbeats.
      await pause(0);
    }
    const batch = this.#inbox.take(most);
    this.#last.count += batch.length;
    this.#last.bytes += sizeOf(batch);
    return batch;
  }

  /** One batch of what arrived and was never taken. Call it until it gives none. */
  rest(): Delivery[] {
    return this.#inbox.take();
  }

  /** Returns now all that was taken and is still held, but for `kept`. */
  returnAllBut(kept: readonly Delivery[]): void {
    for (const channel of this.#channels) channel.requeueAllBut([...kept, ...this.#inbox.waiting]);
  }

  /**
   * Returns all that is still held. The broker does that some time after a close, so each is awaited: or batches would
   * overtake each other, and a scan that follows at once would find too few. Never fails.
   */
  async close(): Promise<void> {
    // Each may have to wait for its last acks, and one that holds nothing changes no order.
    await Promise.all(this.#channels.filter(({ heldCount }) => heldCount === 0).map((channel) => channel.close()));
    let canWait = true;
    for (const channel of this.#channels) {
      if (canWait && channel.heldCount > 0) canWait = await this.#closeAndAwait(channel).catch(() => false);
      await channel.close();
    }
    this.#inbox.clear();
  }

  /** False where the depth does not show the return, as with another reader at work. */
  async #closeAndAwait(channel: Channel): Promise<boolean> {
    const before = await this.#options.counts();
    const expected = before.ready + channel.heldCount;
    const isShared = before.consumers > (this.#options.isQuorum ? this.#takers : 0);
    await channel.close();
    const deadline = performance.now() + RETURN_WAIT_MS;
    for (;;) {
      const { ready, consumers } = await this.#options.counts();
      // New arrivals also raise the depth, but only the return takes our consumer off the count.
      if (ready >= expected && (consumers === 0 || consumers < before.consumers)) return true;
      if (isShared || performance.now() > deadline) return false;
      await pause(2);
    }
  }

  /**
   * A quorum queue keeps the order of what one consumer returns, but not the order between consumers, whether by nack
   * or by closing their channel. So each batch that leaves messages keeps its channel, and they close in turn.
   */
  async #nextChannel(): Promise<Channel> {
    const { isQuorum, by } = this.#options;
    const last = this.#channels.at(-1);
    const wantsNew = isQuorum && by === "consume" && this.#channels.length < MAX_CHANNELS;
    if (last && (last.heldCount === 0 || !wantsNew)) return last;
    const spare = this.#channels.findIndex(({ heldCount }) => heldCount === 0);
    const channel = (spare < 0 ? undefined : this.#channels.splice(spare, 1)[0]) ?? (await this.#openChannel());
    this.#channels.push(channel);
    return channel;
  }

  async #openChannel(): Promise<Channel> {
    const channel = await this.#connection.channel();
    channel.on("delivery", (delivery) => this.#receive(delivery));
    channel.on("close", (error) => {
      this.#error ??= error;
      this.#changed.notify();
    });
    channel.on("cancel", () => {
      this.#cancelled = true;
      this.#changed.notify();
    });
    return channel;
  }

  #receive(delivery: Delivery): void {
    this.#inbox.add(delivery);
    this.#changed.notify();
  }

  async #get(channel: Channel, wanted: number): Promise<void> {
    while (!this.#inbox.hasBatch(wanted) && !this.#options.signal?.aborted) {
      const delivery = await channel.get(this.#queue);
      if (!delivery) return;
      this.#takers++;
      this.#receive(delivery);
    }
  }

  async #consume(channel: Channel, wanted: number): Promise<void> {
    this.#cancelled = false;
    this.#takers++;
    const consumer = await channel.consume(this.#queue, wanted, READER_TAG_PREFIX);
    // A quorum queue counts what is under way at a cancel as returned, so there we wait for all that was asked for.
    const isFull = (): boolean =>
      this.#options.isQuorum ? this.#inbox.length >= wanted : this.#inbox.hasBatch(wanted);
    const over = (): boolean => isFull() || this.#cancelled || !channel.isOpen;
    try {
      this.#options.meanwhile?.();
      let heard = { count: 0, at: performance.now() };
      let wasEmpty = false;
      while (!(await this.#changed.until(over, QUIET_MS))) {
        if (this.#inbox.length > heard.count) {
          heard = { count: this.#inbox.length, at: performance.now() };
          wasEmpty = false;
          continue;
        }
        if (wasEmpty || this.#options.signal?.aborted || performance.now() - heard.at > SILENT_MS) break;
        // What emptied the queue may still be on its way to us, so listen once more.
        wasEmpty = (await this.#options.counts()).ready === 0;
      }
    } finally {
      if (!this.#cancelled) await channel.cancel(consumer);
    }
  }
}
