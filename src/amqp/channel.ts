import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import type { Channel as AmqplibChannel, Message } from "amqplib";
import { LazaretError } from "../errors.js";
import { pause } from "../waiting.js";
import { channelError } from "./broker-error.js";
import { Delivery, type DeliveryChannel, type Received, type Settlement } from "./delivery.js";
import type { Frames } from "./frames.js";
import { Tags } from "./tags.js";

/** What AMQP reveals of a queue. `ready` leaves out the messages that consumers hold. */
export interface QueueCounts {
  ready: number;
  consumers: number;
}

/** Whether both counts are 0. The broker also reports that for a quorum queue that is too busy or has no leader. */
export function isBlank({ ready, consumers }: QueueCounts): boolean {
  return ready === 0 && consumers === 0;
}

interface ChannelEvents {
  /** Every delivery of every consumer on this channel, also one that was under way when it was cancelled. */
  delivery: [delivery: Delivery];
  /**
   * The broker ended a consumer, as it does when the queue is deleted. From RabbitMQ 4.3 on, a quorum queue also does so
   * at its consumer timeout, and has then taken back the overdue deliveries, although they still seem held.
   */
  cancel: [consumerTag: string];
  /** The error is `undefined` after our own `close` without a cause. All that it held is back in the queues. */
  close: [error: LazaretError | undefined];
}

type Arguments = Readonly<Record<string, unknown>>;

/**
 * While 32 of a channel's commands wait for a quorum queue's disk, the broker holds further acks back, and forgets them
 * if the channel closes. AMQP does not say when they are through, so after such a burst we give them this long.
 */
const BURST = { acks: 30, ms: 200 };

/**
 * The broker waits 250 ms for a quorum queue's counts, and then reports zeros. An answer that takes `late` ms longer
 * than our fastest round trip may be such a timeout, so we ask again, for up to `patience` ms.
 */
const COUNTS_MS = { brokerWaits: 250, late: 100, patience: 8000 };

/** A channel that declares, consumes and settles. A request that the broker refuses closes it, with a `BrokerError`. */
export class Channel extends EventEmitter<ChannelEvents> implements DeliveryChannel {
  readonly #raw: AmqplibChannel;
  readonly #frames: Frames;
  readonly #held = new Tags();
  #unsentAcks: number[] = [];
  /** The ack frames sent since `BURST.ms` last passed without one. */
  #burst = { acks: 0, lastAt: 0 };
  #prefetch = 0;
  #fastestAnswerMs = Number.POSITIVE_INFINITY;
  #state: "open" | "closing" | "closed" = "open";
  #error: LazaretError | undefined;

  constructor(raw: AmqplibChannel, frames: Frames) {
    super();
    this.#raw = raw;
    this.#frames = frames;
    // amqplib's own listeners close the channel on a delivery that arrives after its consumer's cancel.
    raw.removeAllListeners("delivery").removeAllListeners("cancel");
    raw.on("delivery", (message: Received) => this.emit("delivery", this.#hold(message)));
    raw.on("cancel", ({ consumerTag }: { consumerTag: string }) => this.emit("cancel", consumerTag));
    raw.on("error", (error: unknown) => {
      this.#error = channelError(error);
    });
    raw.on("close", () => {
      if (this.#state === "open") this.#error ??= channelError(new Error("its channel closed"));
      this.#state = "closed";
      this.emit("close", this.#error);
    });
  }

  get isOpen(): boolean {
    return this.#state === "open";
  }

  /** How many deliveries are not settled yet. */
  get heldCount(): number {
    return this.isOpen ? this.#held.size : 0;
  }

  /**
   * Fails with `NOT_FOUND` where the queue does not exist. From RabbitMQ 4.2.6 on it takes a permission on the queue, and
   * fails with `ACCESS_REFUSED` without one, whether the queue exists or not.
   */
  async checkQueue(queue: string): Promise<void> {
    await this.#ask(() => this.#raw.checkQueue(queue));
  }

  /**
   * The queue's counts. It asks again while the broker may only have timed out on the queue. Fails as `checkQueue`
   * does, or with `UNREACHABLE` if no real answer comes.
   */
  async counts(queue: string): Promise<QueueCounts> {
    const deadline = performance.now() + COUNTS_MS.patience;
    while (performance.now() < deadline) {
      const askedAt = performance.now();
      const reply = await this.#ask(() => this.#raw.checkQueue(queue));
      const ms = performance.now() - askedAt;
      const counts = { ready: reply.messageCount, consumers: reply.consumerCount };
      if (!isBlank(counts) || ms < COUNTS_MS.brokerWaits) return counts;
      // On a slow network every answer takes that long.
      await this.#roundTrip();
      if (ms - this.#fastestAnswerMs < COUNTS_MS.late) return counts;
    }
    throw new LazaretError(
      "UNREACHABLE",
      `Queue "${queue}" is too busy to say how many messages it holds. Check the broker's load and its disk.`,
    );
  }

  /** Declares a durable queue, unless `options` say otherwise. */
  async declareQueue(
    queue: string,
    args: Arguments,
    options: { durable?: boolean; exclusive?: boolean; autoDelete?: boolean } = {},
  ): Promise<void> {
    await this.#ask(() => this.#raw.assertQueue(queue, { durable: true, ...options, arguments: args }));
  }

  async deleteQueue(queue: string): Promise<void> {
    await this.#ask(() => this.#raw.deleteQueue(queue));
  }

  /** Fails as `checkQueue` does. */
  async checkExchange(exchange: string): Promise<void> {
    await this.#ask(() => this.#raw.checkExchange(exchange));
  }

  /** Declares a durable exchange. */
  async declareExchange(
    exchange: string,
    type: string,
    options: { autoDelete?: boolean; arguments?: Arguments } = {},
  ): Promise<void> {
    await this.#ask(() => this.#raw.assertExchange(exchange, type, { durable: true, ...options }));
  }

  async deleteExchange(exchange: string): Promise<void> {
    await this.#ask(() => this.#raw.deleteExchange(exchange));
  }

  async bind(queue: string, exchange: string, routingKey: string, args?: Arguments): Promise<void> {
    await this.#ask(() => this.#raw.bindQueue(queue, exchange, routingKey, args));
  }

  async unbind(queue: string, exchange: string, routingKey: string): Promise<void> {
    await this.#ask(() => this.#raw.unbindQueue(queue, exchange, routingKey));
  }

  /** Starts a consumer that holds at most `prefetch` (1 to 65535) deliveries, and gives its tag. */
  async consume(queue: string, prefetch: number, tagPrefix = "lazaret-", { exclusive = false } = {}): Promise<string> {
    if (prefetch !== this.#prefetch) {
      this.#prefetch = prefetch;
      await this.#roundTrip();
    }
    const consumerTag = tagPrefix + randomUUID();
    await this.#ask(() => this.#raw.consume(queue, () => {}, { consumerTag, exclusive }));
    return consumerTag;
  }

  /** Stops a consumer. What it has delivered stays held. */
  async cancel(consumerTag: string): Promise<void> {
    await this.#ask(() => this.#raw.cancel(consumerTag));
  }

  /** The queue's next message, or `undefined` when none is ready. */
  async get(queue: string): Promise<Delivery | undefined> {
    const message = await this.#ask(() => this.#raw.get(queue));
    return message ? this.#hold(message as unknown as Received) : undefined;
  }

  holds(tag: number): boolean {
    return this.isOpen && this.#held.has(tag);
  }

  settle(tag: number, how: Settlement): boolean {
    if (!this.isOpen || !this.#held.delete(tag)) return false;
    if (how === "ack") {
      if (this.#unsentAcks.push(tag) === 1) process.nextTick(() => this.#sendAcks());
      return true;
    }
    try {
      this.#raw.nack({ fields: { deliveryTag: tag } } as Message, false, how === "requeue");
      return true;
    } catch {
      // The connection is closing, which returns the message.
      return false;
    }
  }

  /** Requeues every held delivery except those in `kept`. It works from tags, so the messages need not be in memory. */
  requeueAllBut(kept: readonly Delivery[]): void {
    const tags = new Set(kept.flatMap((delivery) => delivery.tagOn(this) ?? []));
    for (const tag of this.#held) if (!tags.has(tag)) this.settle(tag, "requeue");
  }

  /** Resolves once the broker has everything settled so far. */
  async sync(): Promise<void> {
    await this.#roundTrip();
    if (!this.#isInBurst()) return;
    const burst = this.#burst;
    await pause(BURST.ms);
    await this.#roundTrip();
    // The next call need not wait for these acks again. Acks sent during the wait are counted in a new object.
    burst.acks = 0;
  }

  /**
   * Sends the last acks and closes, which returns all that is still held. Never fails. With a `cause`, listeners are told
   * of it as of a loss.
   */
  async close(cause?: LazaretError): Promise<void> {
    if (!this.isOpen) return;
    this.#sendAcks();
    if (this.#isInBurst()) await this.sync().catch(() => {});
    if (!this.isOpen) return;
    this.#sendAcks();
    this.#state = "closing";
    this.#error ??= cause;
    await this.#raw.close().catch(() => {});
  }

  #hold(message: Received): Delivery {
    this.#held.add(message.fields.deliveryTag);
    return new Delivery(message, this);
  }

  /** One `multiple` ack covers the tags below the lowest still held. The others go singly. */
  #sendAcks(): void {
    const tags = this.#unsentAcks;
    if (tags.length === 0) return;
    this.#unsentAcks = [];
    if (!this.isOpen) return;
    const [lowestHeld = Number.POSITIVE_INFINITY] = this.#held;
    const through = tags.reduce((highest, tag) => (tag < lowestHeld && tag > highest ? tag : highest), 0);
    const singles = tags.filter((tag) => tag > through);
    this.#frames.ack(this.#raw, through, singles);
    const now = performance.now();
    const earlier = now - this.#burst.lastAt < BURST.ms ? this.#burst.acks : 0;
    this.#burst = { acks: earlier + singles.length + Number(through > 0), lastAt: now };
  }

  #isInBurst(): boolean {
    return this.#burst.acks > BURST.acks && performance.now() - this.#burst.lastAt < 5 * BURST.ms;
  }

  async #roundTrip(): Promise<void> {
    await this.#ask(() => this.#raw.prefetch(this.#prefetch));
  }

  async #ask<T>(request: () => Promise<T>): Promise<T> {
    this.#sendAcks();
    const askedAt = performance.now();
    try {
      const answer = await request();
      this.#fastestAnswerMs = Math.min(this.#fastestAnswerMs, performance.now() - askedAt);
      return answer;
    } catch (error) {
      throw this.#error ?? channelError(error);
    }
  }
}
