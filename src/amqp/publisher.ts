import { formatDuration } from "../duration.js";
import { type LazaretError, messageOf, PublishError, type PublishOutcome } from "../errors.js";
import { checkShortString } from "../message/field-value.js";
import type { Route, WireMessage } from "../message/message.js";
import type { SendLimits } from "../message/sendable.js";
import { BrokerError } from "./broker-error.js";
import type { ConfirmChannel, ConfirmResult, Outgoing } from "./confirm-channel.js";
import type { Connection } from "./connection.js";

const DEFAULT_CONFIRM_TIMEOUT_MS = 30_000;
const MAX_IDLE_CHANNELS = 32;

/**
 * Pipelined, mandatory, confirmed publishing. Each exchange has a channel of its own, since the broker closes the
 * whole channel over one missing or forbidden exchange. Give it a connection that does not consume: an alarm blocks
 * a connection that publishes, its acks included.
 */
export class Publisher {
  readonly #source: ConnectionSource;
  readonly #deadlineMs: number;
  readonly #channels = new Map<string | null, PublishChannel>();
  #alone: Promise<unknown> = Promise.resolve();
  #closed = false;

  constructor(source: ConnectionSource, confirmTimeoutMs: number = DEFAULT_CONFIRM_TIMEOUT_MS) {
    this.#source = source;
    this.#deadlineMs = confirmTimeoutMs;
  }

  /** Resolves once a queue holds the message. Fails with a `PublishError` only. */
  publish(publication: Publication): Promise<void> {
    return this.#sendAndWait(publication.exchange, publication);
  }

  /** Like `publish`, without a promise. */
  send(publication: Publication, answered: Answered): void {
    this.#send(publication.exchange, publication, answered);
  }

  /** Like `publish`, with no other message in flight on its channel, so that a refusal is its own. */
  publishAlone(publication: Publication): Promise<void> {
    const done = this.#alone.then(() => this.#sendAndWait(null, publication));
    this.#alone = done.catch(() => {});
    return done;
  }

  /** Fails every publish that has no answer yet. */
  close(): void {
    this.#closed = true;
    for (const channel of this.#channels.values()) channel.close("the client was closed");
    this.#channels.clear();
  }

  #sendAndWait(key: string | null, publication: Publication): Promise<void> {
    return new Promise((resolve, reject) =>
      this.#send(key, publication, (error) => (error ? reject(error) : resolve())),
    );
  }

  #send(key: string | null, publication: Publication, answered: Answered): void {
    if (this.#closed) {
      answered(new PublishError("refused", "The client is closed."));
      return;
    }
    let channel = this.#channels.get(key);
    if (!channel) {
      this.#closeIdleChannels();
      channel = new PublishChannel(this.#source, this.#deadlineMs);
      this.#channels.set(key, channel);
    }
    channel.publish(publication, answered);
  }

  #closeIdleChannels(): void {
    for (const [key, channel] of this.#channels) {
      if (this.#channels.size < MAX_IDLE_CHANNELS) return;
      if (channel.pending > 0) continue;
      channel.close("it was idle");
      this.#channels.delete(key);
    }
  }
}

/** Whether a publish failed because its exchange has no queue for it. A missing exchange has the broker's error as its cause. */
export function wasReturned(error: unknown): boolean {
  return error instanceof PublishError && error.outcome === "unroutable" && error.cause === undefined;
}

/** A message to publish. It takes its final form only when the connection that will carry it is known. */
export interface Publication extends Route {
  form(limits: SendLimits): WireMessage;
}

/** Gives the connection to publish on, waiting for it if it is being replaced. */
export type ConnectionSource = () => Promise<Connection>;

/** Called once, without an error if a queue holds the message. It must neither throw nor publish before it returns. */
type Answered = (error?: PublishError) => void;

interface PendingPublish {
  readonly publication: Publication;
  /** When it was queued, and then when it was sent. */
  since: number;
  readonly answered: Answered;
}

const MAX_UNCONFIRMED = 2000;
const MAX_UNCONFIRMED_BYTES = 32 * 2 ** 20;
/** Past this many waiting publishes, one that cannot be sent is refused at once, so memory stays bounded. */
const MAX_STALLED = 10_000;
const STALLED_AFTER_MS = 1000;

/** Publishes in order on one channel, which it opens when needed. Every publish gets an answer by the deadline. */
class PublishChannel {
  readonly #source: ConnectionSource;
  readonly #deadlineMs: number;
  #waiting = new Set<PendingPublish>();
  /** The publishes that await a confirm, each with its size in bytes. */
  #sent = new Map<PendingPublish, number>();
  #sentBytes = 0;
  #open: { connection: Connection; channel: ConfirmChannel } | undefined;
  /** The latest connection, even when no channel is open on it: a blocked connection cannot open one. */
  #connection: Connection | undefined;
  /** `verifying`: a new channel sends its first message alone, so that a refusal is known to be about that message. */
  #state: "idle" | "opening" | "fresh" | "verifying" | "flowing" = "idle";
  #progressAt = 0;
  #scheduled = false;
  #watchdog: NodeJS.Timeout | undefined;

  constructor(source: ConnectionSource, deadlineMs: number) {
    this.#source = source;
    this.#deadlineMs = deadlineMs;
  }

  /** How many publishes have no answer yet. */
  get pending(): number {
    return this.#waiting.size + this.#sent.size;
  }

  publish(publication: Publication, answered: Answered): void {
    const publish = { publication, since: performance.now(), answered };
    if (this.pending === 0) {
      this.#progressAt = publish.since;
      // Replaced, because a map that lives long keeps its deleted entries in memory until a full garbage collection.
      this.#waiting = new Set();
      this.#sent = new Map();
    }
    const cannotSend = !this.#open || this.#open.connection.blocked !== undefined;
    if (cannotSend && this.#waiting.size >= MAX_STALLED && publish.since - this.#progressAt > STALLED_AFTER_MS) {
      fail(publish, "refused", `${MAX_STALLED} others already wait, because ${this.#whyStalled()}`);
      return;
    }
    this.#waiting.add(publish);
    this.#watchdog ??= setInterval(() => this.#enforceDeadline(), Math.min(1000, this.#deadlineMs / 4));
    this.#schedule();
  }

  /** Fails what has no answer yet, and closes the channel. */
  close(why: string): void {
    this.#failWaiting(why);
    this.#abandonChannel(why);
    this.#stopWatchdog();
  }

  readonly #schedule = (): void => {
    if (this.#scheduled) return;
    this.#scheduled = true;
    process.nextTick(() => {
      this.#scheduled = false;
      this.#pump();
    });
  };

  #pump(): void {
    if (this.#waiting.size === 0 || this.#state === "opening" || this.#state === "verifying") return;
    if (!this.#open) return void this.#openChannel();
    const { connection, channel } = this.#open;
    if (connection.blocked !== undefined) return;

    const batch: Outgoing[] = [];
    const now = performance.now();
    const room = this.#state === "fresh" ? 1 : MAX_UNCONFIRMED;
    for (const publish of this.#waiting) {
      if (this.#sent.size >= room || this.#sentBytes >= MAX_UNCONFIRMED_BYTES) break;
      this.#waiting.delete(publish);
      const message = finalMessage(publish, connection.limits);
      if (!message) continue;
      const bytes = message.body.length + message.properties.bytes.length;
      publish.since = now;
      this.#sent.set(publish, bytes);
      this.#sentBytes += bytes;
      batch.push({ message, answered: (answer) => this.#answered(publish, answer) });
    }
    if (batch.length === 0) return;
    channel.send(batch);
    if (this.#state === "fresh") void this.#verify(channel);
  }

  async #openChannel(): Promise<void> {
    this.#state = "opening";
    let connection: Connection | undefined;
    try {
      connection = await this.#source();
      this.#connection = connection;
      const channel = await connection.confirmChannel();
      this.#open = { connection, channel };
      this.#state = "fresh";
      connection.on("unblocked", this.#schedule);
      channel.once("close", (error) => {
        if (this.#open?.channel === channel) this.#channelLost(error);
      });
    } catch (error) {
      this.#state = "idle";
      const replacement = connection && (await this.#source().catch(() => connection));
      if (replacement === connection) this.#failWaiting(messageOf(error), error);
    }
    this.#schedule();
  }

  async #verify(channel: ConfirmChannel): Promise<void> {
    this.#state = "verifying";
    // A failure is handled where the channel closes.
    await channel.sync().catch(() => {});
    if (this.#open?.channel !== channel) return;
    this.#state = "flowing";
    this.#schedule();
  }

  #answered(publish: PendingPublish, answer: ConfirmResult): void {
    const bytes = this.#sent.get(publish);
    if (bytes === undefined) return;
    this.#sent.delete(publish);
    this.#sentBytes -= bytes;
    this.#progressAt = performance.now();
    if (answer === "kept") publish.answered();
    else if (answer === "returned") fail(publish, "unroutable", "no queue takes it");
    else fail(publish, "refused", "the broker refused it, as it does when a queue is full");
    if (this.#waiting.size > 0) this.#schedule();
  }

  #channelLost(error: LazaretError): void {
    let outcome: PublishOutcome = "unknown";
    if (error instanceof BrokerError) {
      this.#progressAt = performance.now();
      if (this.#sent.size === 1) outcome = error.code === "NOT_FOUND" ? "unroutable" : "refused";
    }
    this.#abandonChannel(error.message, outcome, error);
    this.#schedule();
  }

  #abandonChannel(why: string, outcome: PublishOutcome = "unknown", cause?: unknown): void {
    for (const publish of this.#sent.keys()) fail(publish, outcome, why, cause);
    this.#sent.clear();
    this.#sentBytes = 0;
    if (!this.#open) return;
    const { connection, channel } = this.#open;
    this.#open = undefined;
    this.#state = "idle";
    connection.off("unblocked", this.#schedule);
    void channel.close();
  }

  #enforceDeadline(): void {
    const overdue = performance.now() - this.#deadlineMs;
    const deadline = formatDuration(this.#deadlineMs);
    const why = this.#whyStalled();
    const [oldest] = this.#sent.keys();
    if (oldest && oldest.since < overdue) {
      this.#abandonChannel(`no confirm came in ${deadline}, because ${why}`);
      this.#schedule();
    }
    for (const publish of this.#waiting) {
      if (Math.max(publish.since, this.#progressAt) >= overdue) break;
      this.#waiting.delete(publish);
      fail(publish, "refused", `it could not be sent in ${deadline}, because ${why}`);
    }
    if (this.pending === 0) this.#stopWatchdog();
  }

  #stopWatchdog(): void {
    clearInterval(this.#watchdog);
    this.#watchdog = undefined;
  }

  #whyStalled(): string {
    const alarm = this.#connection?.isOpen ? this.#connection.blocked : undefined;
    return alarm === undefined ? "the broker does not answer" : `the broker blocks publishers (${alarm})`;
  }

  #failWaiting(why: string, cause?: unknown): void {
    for (const publish of this.#waiting) fail(publish, "refused", why, cause);
    this.#waiting.clear();
  }
}

/** The message in its final form. If sending it would close the connection, fails the publish and gives `undefined`. */
function finalMessage(publish: PendingPublish, limits: SendLimits): WireMessage | undefined {
  try {
    const message = publish.publication.form(limits);
    checkShortString(message.exchange, "the exchange's name");
    checkShortString(message.routingKey, "the routing key");
    const size = message.properties.bytes.length;
    if (size <= limits.propertyBytes) return message;
    fail(
      publish,
      "refused",
      `its headers take ${size} bytes, and the broker's frame_max allows ${limits.propertyBytes}`,
    );
  } catch (error) {
    fail(publish, "refused", messageOf(error), error);
  }
  return undefined;
}

function fail(publish: PendingPublish, outcome: PublishOutcome, why: string, cause?: unknown): void {
  const { exchange, routingKey } = publish.publication;
  const target = exchange === "" ? `queue "${routingKey}"` : `exchange "${exchange}" with key "${routingKey}"`;
  const verdict = outcome === "unknown" ? "may or may not have arrived" : "was not taken";
  publish.answered(
    new PublishError(outcome, `A message for ${target} ${verdict}: ${why.replace(/\.$/, "")}.`, { cause }),
  );
}
