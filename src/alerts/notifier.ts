import type { Logger } from "../consumer/reporter.js";
import { backoff, Condition, pause } from "../waiting.js";
import type { Alert, AlertDelivery } from "./alert.js";
import { noticeOf } from "./channels/channel.js";
import { channelOf } from "./channels/list.js";
import type { ChannelConfig } from "./config.js";
import { type SendOutcome, send } from "./send.js";

/** A channel's delivery counts. */
export interface ChannelStatus {
  name: string;
  type: ChannelConfig["type"];
  pending: number;
  sent: number;
  retried: number;
  failed: number;
  /** Why the last attempt failed, if it did. */
  error: string | null;
}

interface PendingNotification {
  alert: Alert;
  delivery: AlertDelivery;
}

export interface NotifierOptions {
  publicUrl(): string | undefined;
  /** Called after each attempt, once the delivery is updated. The next attempt waits for it. It must not fail. */
  onAttempt(alert: Alert): Promise<void>;
  logger: Logger;
}

const LONGEST_BACKOFF_MS = 300_000;
const GIVE_UP_AFTER_MS = 86_400_000;
/** Added to the attempt count, because `backoff` starts from 100 ms and the first wait should be about a second. */
const BACKOFF_OFFSET = 2;

/** What an attempt that ended at `now` changes in a delivery. */
export function afterAttempt(delivery: AlertDelivery, outcome: SendOutcome, now: number): Partial<AlertDelivery> {
  const attempts = delivery.attempts + 1;
  if (outcome.result === "sent") return { attempts, state: "sent", error: null };
  const { error } = outcome;
  if (outcome.result === "refused" || now - delivery.queuedAt >= GIVE_UP_AFTER_MS) {
    return { attempts, state: "failed", error };
  }
  const wait = Math.max(outcome.afterMs, backoff(attempts + BACKOFF_OFFSET, LONGEST_BACKOFF_MS));
  return { attempts, error, dueAt: now + Math.ceil(wait) };
}

/** Delivers to one channel, one notice at a time and in order. Each channel has its own, so none holds up another. */
export class Notifier {
  readonly channel: ChannelConfig;
  readonly #options: NotifierOptions;
  readonly #notifications: PendingNotification[] = [];
  readonly #changed = new Condition();
  readonly #closing = new AbortController();
  readonly #cutOff = new AbortController();
  readonly #loop: Promise<void>;
  readonly #tally = { sent: 0, retried: 0, failed: 0, error: null as string | null };
  #attempting: Promise<void> = Promise.resolve();
  #isHeld = false;

  constructor(channel: ChannelConfig, options: NotifierOptions) {
    this.channel = channel;
    this.#options = options;
    this.#loop = this.#run();
  }

  get status(): ChannelStatus {
    return { name: this.channel.name, type: this.channel.type, pending: this.#notifications.length, ...this.#tally };
  }

  add(notification: PendingNotification): void {
    this.#notifications.push(notification);
    this.#changed.notify();
  }

  /** Sends nothing more until `release`. Resolves once no request is under way. */
  hold(): Promise<void> {
    this.#isHeld = true;
    return this.#attempting;
  }

  release(): void {
    this.#isHeld = false;
    this.#changed.notify();
  }

  /** A request under way gets `graceMs` to end, since cutting it off may send it twice. The rest stay pending. */
  async close(graceMs: number): Promise<void> {
    this.#closing.abort();
    this.#changed.notify();
    const timer = setTimeout(() => this.#cutOff.abort(), graceMs);
    await this.#loop;
    clearTimeout(timer);
  }

  async #run(): Promise<void> {
    const { signal } = this.#closing;
    while (!signal.aborted) {
      const notification = this.#next();
      if (!notification) await this.#changed.until(() => this.#next() !== undefined || signal.aborted);
      else if (notification.delivery.dueAt > Date.now()) await pause(notification.delivery.dueAt - Date.now(), signal);
      else {
        this.#attempting = this.#attempt(notification);
        await this.#attempting;
        await pause(channelOf(this.channel).spacingMs, signal);
      }
    }
  }

  #next(): PendingNotification | undefined {
    return this.#isHeld ? undefined : this.#notifications[0];
  }

  async #attempt({ alert, delivery }: PendingNotification): Promise<void> {
    const { publicUrl, logger, onAttempt } = this.#options;
    const { signal } = this.#cutOff;
    const outcome = await send(this.channel, noticeOf(alert, delivery.event, publicUrl()), signal);
    if (signal.aborted && outcome.result === "retry") return;
    Object.assign(delivery, afterAttempt(delivery, outcome, Date.now()));
    if (delivery.state !== "pending") this.#notifications.shift();
    this.#tally[delivery.state === "pending" ? "retried" : delivery.state]++;
    this.#tally.error = delivery.error;
    if (delivery.state === "failed") logger.error(`${delivery.error} Alert ${alert.id} was not delivered.`);
    if (delivery.state === "pending") logger.warn(`${delivery.error} Alert ${alert.id} will be tried again.`);
    await onAttempt(alert);
  }
}
