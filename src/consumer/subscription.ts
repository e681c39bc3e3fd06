import { channelError, QueueUnavailable } from "../amqp/broker-error.js";
import type { Channel } from "../amqp/channel.js";
import type { Connection } from "../amqp/connection.js";
import type { Delivery } from "../amqp/delivery.js";
import type { ReconnectingConnection } from "../amqp/reconnecting-connection.js";
import { LazaretError } from "../errors.js";
import { isAtLeast } from "../topology/effective.js";
import { backoff, Condition, pause } from "../waiting.js";
import { isolationLock } from "./isolation-lock.js";

/** What a subscription needs from its consumer. */
export interface SubscriptionOwner {
  /** How many deliveries it wants to hold now. 0 cancels. Call `update` when this changes. */
  prefetch(): number;
  /** Runs before it consumes again after any loss. */
  setUp(connection: Connection): Promise<void>;
  deliver(delivery: Delivery): void;
  /** A channel closed, and all that it held is back in the queue. */
  lost(error: LazaretError): void;
  problem(error: LazaretError): void;
  /**
   * Set where order is kept. After a cancel the broker would send later messages to a standby while we hold earlier
   * ones. So the subscription stays while its owner is busy, and then closes its channel, which returns all at once.
   */
  readonly ordered?: { busy(): boolean; givenBack(count: number): void };
}

const RETIRE_POLL_MS = 100;

/** Keeps a queue consumed through lost connections, closed channels and cancels by the broker. */
export class Subscription {
  /** Why it is not consuming as wanted, if it is not. */
  problem: LazaretError | undefined;
  /** True once it has given up, which only a conflicting topology makes it do. */
  failed = false;
  readonly #consuming: ReconnectingConnection;
  readonly #queue: string;
  readonly #owner: SubscriptionOwner;
  readonly #maxDelayMs: number;
  readonly #changed = new Condition();
  readonly #closing = new AbortController();
  /** The current channel, and older ones that stay open until their deliveries are settled. */
  readonly #channels = new Set<Channel>();
  #channel: Channel | undefined;
  #consumer: { tag: string; prefetch: number } | undefined;
  #subscribing = false;
  #leaving: Promise<void> | undefined;

  constructor(consuming: ReconnectingConnection, queue: string, maxDelayMs: number, owner: SubscriptionOwner) {
    this.#consuming = consuming;
    this.#queue = queue;
    this.#owner = owner;
    this.#maxDelayMs = maxDelayMs;
  }

  /** Consumes on a topology that has just been set up. A failure here is the caller's to report. */
  async start(connection: Connection): Promise<void> {
    await this.#openChannel(connection);
    await this.#adjust();
    void this.#supervise();
  }

  update(): void {
    this.#changed.notify();
  }

  /** Resolves once the broker sends no more than is wanted, so that a message given back does not come straight back. */
  async throttled(): Promise<void> {
    await this.#changed.until(() => !this.#subscribing && (!this.#consumer || this.#isAsWanted()));
  }

  /** Resolves once it consumes as wanted, or cannot for now. */
  async adjusted(): Promise<void> {
    await this.#changed.until(() => this.#isAsWanted() || !this.#channel);
  }

  /** Resolves once the broker has every ack so far. */
  async sync(): Promise<void> {
    await Promise.allSettled([...this.#channels].map((channel) => channel.sync()));
  }

  async close(): Promise<void> {
    this.#closing.abort();
    this.#forget();
    await this.#leaving;
    await Promise.all([...this.#channels].map((channel) => this.#leave(channel)));
  }

  async #leave(channel: Channel): Promise<void> {
    const { ordered } = this.#owner;
    ordered?.givenBack(channel.heldCount);
    await channel.close();
    if (ordered) this.#owner.lost(new LazaretError("CLOSED", `The consumer of "${this.#queue}" has stopped.`));
  }

  #isAsWanted(): boolean {
    if (this.#consumer && this.#owner.ordered?.busy()) return true;
    return this.#channel !== undefined && (this.#consumer?.prefetch ?? 0) === this.#owner.prefetch();
  }

  async #supervise(): Promise<void> {
    const { signal } = this.#closing;
    let failures = 0;
    while (!signal.aborted) {
      const since = performance.now();
      await this.#changed.until(() => signal.aborted || !this.#isAsWanted());
      if (performance.now() - since > this.#maxDelayMs) failures = 0;
      try {
        if (!this.#channel) {
          // Reconnecting has its own back-off. This one is for a channel that the broker keeps closing.
          if (this.#consuming.current) await pause(backoff(failures++, this.#maxDelayMs), signal);
          const connection = await this.#consuming.ready();
          if (signal.aborted) return;
          await this.#owner.setUp(connection);
          await this.#openChannel(connection);
        }
        await this.#adjust();
        this.problem = undefined;
      } catch (error) {
        if (signal.aborted) return;
        this.#retire();
        this.#report(channelError(error));
        if (this.problem?.code !== "TOPOLOGY_CONFLICT") continue;
        this.failed = true;
        return;
      }
    }
  }

  async #openChannel(connection: Connection): Promise<void> {
    const channel = await connection.channel();
    if (this.#closing.signal.aborted) return channel.close();
    this.#channel = channel;
    this.#channels.add(channel);
    channel.on("delivery", (delivery) => this.#owner.deliver(delivery));
    channel.once("cancel", (tag) => void this.#cancelled(connection, channel, tag));
    channel.once("close", (error) => {
      this.#channels.delete(channel);
      if (this.#channel === channel) this.#forget();
      if (!error) return;
      this.#owner.lost(error);
      this.#report(error);
    });
  }

  /** Handles a cancel by the broker, which does not say why. */
  async #cancelled(connection: Connection, channel: Channel, tag: string): Promise<void> {
    const timedOut = channel.heldCount > 0 && (await this.#hasTimedOut(connection));
    if (timedOut) {
      // Some of its deliveries are back in the queue, and the broker does not say which. So all go back.
      const cause = new LazaretError("BROKER_ERROR", "a delivery's acknowledgement timed out");
      return channel.close(cause);
    }
    // A consumer that did time out would be sent more messages once its deliveries are settled.
    await channel.cancel(tag).catch(() => {});
    if (this.#channel !== channel) return;
    this.#retire();
    const when = `the queue is deleted${cancelsAtTimeout(connection) ? ", and at a consumer timeout" : ""}`;
    const text = `The broker cancelled the consumer of "${this.#queue}", as it does when ${when}.`;
    this.#report(new LazaretError("BROKER_ERROR", `${text} Consuming resumes as soon as it can.`));
  }

  /** A queue still counts a consumer that has timed out. One that was deleted and declared again has none yet. */
  async #hasTimedOut(connection: Connection): Promise<boolean> {
    if (!cancelsAtTimeout(connection)) return false;
    const counts = await connection.withChannel((channel) => channel.counts(this.#queue)).catch(() => undefined);
    return counts !== undefined && counts.consumers > 0;
  }

  async #adjust(): Promise<void> {
    const channel = this.#channel;
    if (channel && this.#consumer && !this.#isAsWanted()) {
      if (this.#owner.ordered) {
        this.#leaving = this.#leave(channel);
        await this.#leaving;
        return this.#forget();
      }
      await channel.cancel(this.#consumer.tag);
      this.#consumer = undefined;
      this.#changed.notify();
    }
    if (this.#owner.prefetch() > 0) await isolationLock.noSuspectRuns();
    const prefetch = this.#owner.prefetch();
    if (!channel || this.#channel !== channel || this.#consumer || prefetch === 0) return;
    this.#subscribing = true;
    try {
      const tag = await channel.consume(this.#queue, prefetch);
      if (this.#channel === channel) this.#consumer = { tag, prefetch };
    } finally {
      this.#subscribing = false;
      this.#changed.notify();
    }
  }

  /** Leaves the channel open until what it holds is settled: after a queue's deletion, we have the only copies. */
  #retire(): void {
    const channel = this.#channel;
    this.#forget();
    const closeWhenEmpty = async (): Promise<void> => {
      while (channel?.heldCount) await pause(RETIRE_POLL_MS);
      await channel?.close();
    };
    void closeWhenEmpty();
  }

  #forget(): void {
    this.#channel = undefined;
    this.#consumer = undefined;
    this.#changed.notify();
  }

  #report(cause: LazaretError): void {
    const timedOut = /acknowledgement.*timed out/i.test(cause.message)
      ? " Keep prefetch ÷ concurrency × timeout below the broker's consumer_timeout."
      : "";
    const named = cause.message.includes(`"${this.#queue}"`);
    const text = named ? cause.message : `Cannot consume "${this.#queue}": ${cause.message}.${timedOut}`;
    this.problem = new LazaretError(cause.code, text, { cause });
    // The client reports a lost connection once, for all its consumers.
    if (cause.code !== "UNREACHABLE" || cause instanceof QueueUnavailable) this.#owner.problem(this.problem);
  }
}

/** Older brokers close the channel instead. */
function cancelsAtTimeout({ brokerVersion }: Connection): boolean {
  return isAtLeast(brokerVersion, 4, 3);
}
