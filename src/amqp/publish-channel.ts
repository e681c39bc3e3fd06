import { formatDuration } from "../duration.js";
import { type LazaretError, messageOf, PublishError, type PublishOutcome } from "../errors.js";
import { encodeShortString } from "../message/field-value.js";
import type { Route, WireMessage } from "../message/message.js";
import type { SendLimits } from "../message/sendable.js";
import { BrokerError } from "./broker-error.js";
import type { Answer, ConfirmChannel, Outgoing } from "./confirm-channel.js";
import type { Connection } from "./connection.js";

/** A message to publish. It takes its final form only when the connection that will carry it is known. */
export interface Publication extends Route {
  form(limits: SendLimits): WireMessage;
}

/** Gives the connection to publish on, waiting for it if it is being replaced. */
export type ConnectionSource = () => Promise<Connection>;

interface Job {
  readonly publication: Publication;
  /** When it was queued, and then when it was sent. */
  since: number;
  resolve(): void;
  reject(error: PublishError): void;
}

const MAX_UNCONFIRMED = 2000;
const MAX_UNCONFIRMED_BYTES = 32 * 2 ** 20;
/** Past this many waiting publishes, one that cannot be sent is refused at once, so memory stays bounded. */
const MAX_STALLED = 10_000;
const STALLED_AFTER_MS = 1000;

/** Publishes in order on one channel, which it opens when needed. Every publish gets an answer by the deadline. */
export class PublishChannel {
  readonly #source: ConnectionSource;
  readonly #deadlineMs: number;
  readonly #waiting = new Set<Job>();
  /** With the bytes of each. */
  readonly #sent = new Map<Job, number>();
  #sentBytes = 0;
  #open: { connection: Connection; channel: ConfirmChannel } | undefined;
  /** The latest, also while it has no channel of ours: a blocked connection opens none. */
  #connection: Connection | undefined;
  /** `proving`: the channel's first message is out alone, so that a refusal is known to be about that message. */
  #state: "idle" | "opening" | "fresh" | "proving" | "flowing" = "idle";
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

  publish(publication: Publication): Promise<void> {
    return new Promise((resolve, reject) => {
      const job = { publication, since: performance.now(), resolve, reject };
      if (this.pending === 0) this.#progressAt = job.since;
      const cannotSend = !this.#open || this.#open.connection.blocked !== undefined;
      if (cannotSend && this.#waiting.size >= MAX_STALLED && job.since - this.#progressAt > STALLED_AFTER_MS) {
        return fail(job, "refused", `${MAX_STALLED} others already wait, because ${this.#whyStalled()}`);
      }
      this.#waiting.add(job);
      this.#watchdog ??= setInterval(() => this.#enforceDeadline(), Math.min(1000, this.#deadlineMs / 4));
      this.#schedule();
    });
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
    if (this.#waiting.size === 0 || this.#state === "opening" || this.#state === "proving") return;
    if (!this.#open) return void this.#openChannel();
    const { connection, channel } = this.#open;
    if (connection.blocked !== undefined) return;

    const batch: Outgoing[] = [];
    const room = this.#state === "fresh" ? 1 : MAX_UNCONFIRMED;
    for (const job of this.#waiting) {
      if (this.#sent.size >= room || this.#sentBytes >= MAX_UNCONFIRMED_BYTES) break;
      this.#waiting.delete(job);
      const message = formFor(job, connection.limits);
      if (!message) continue;
      const bytes = message.body.length + message.properties.bytes.length;
      job.since = performance.now();
      this.#sent.set(job, bytes);
      this.#sentBytes += bytes;
      batch.push({ message, answered: (answer) => this.#answered(job, answer) });
    }
    if (batch.length === 0) return;
    channel.send(batch);
    if (this.#state === "fresh") void this.#prove(channel);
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

  async #prove(channel: ConfirmChannel): Promise<void> {
    this.#state = "proving";
    // A failure is handled where the channel closes.
    await channel.sync().catch(() => {});
    if (this.#open?.channel !== channel) return;
    this.#state = "flowing";
    this.#schedule();
  }

  #answered(job: Job, answer: Answer): void {
    const bytes = this.#sent.get(job);
    if (bytes === undefined) return;
    this.#sent.delete(job);
    this.#sentBytes -= bytes;
    this.#progressAt = performance.now();
    if (answer === "kept") job.resolve();
    else if (answer === "returned") fail(job, "unroutable", "no queue takes it");
    else fail(job, "refused", "the broker refused it, as it does when a queue is full");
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
    for (const job of this.#sent.keys()) fail(job, outcome, why, cause);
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
    for (const job of this.#waiting) {
      if (Math.max(job.since, this.#progressAt) >= overdue) break;
      this.#waiting.delete(job);
      fail(job, "refused", `it could not be sent in ${deadline}, because ${why}`);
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
    for (const job of this.#waiting) fail(job, "refused", why, cause);
    this.#waiting.clear();
  }
}

/** The job's message, or `undefined` after failing a job that would close the connection. */
function formFor(job: Job, limits: SendLimits): WireMessage | undefined {
  try {
    const message = job.publication.form(limits);
    encodeShortString(message.exchange, "the exchange's name");
    encodeShortString(message.routingKey, "the routing key");
    const size = message.properties.bytes.length;
    if (size <= limits.propertyBytes) return message;
    fail(job, "refused", `its headers take ${size} bytes, and the broker's frame_max allows ${limits.propertyBytes}`);
  } catch (error) {
    fail(job, "refused", messageOf(error), error);
  }
  return undefined;
}

function fail(job: Job, outcome: PublishOutcome, why: string, cause?: unknown): void {
  const { exchange, routingKey } = job.publication;
  const target = exchange === "" ? `queue "${routingKey}"` : `exchange "${exchange}" with key "${routingKey}"`;
  const verdict = outcome === "unknown" ? "may or may not have arrived" : "was not taken";
  job.reject(new PublishError(outcome, `A message for ${target} ${verdict}: ${why.replace(/\.$/, "")}.`, { cause }));
}
