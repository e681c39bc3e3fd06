import type { Logger } from "../consumer/reporter.js";
import { backoff, Condition, pause } from "../waiting.js";
import type { Alert, AlertDelivery } from "./alert.js";
import { noticeOf, type SendOutcome } from "./channels/channel.js";
import { spacingOf } from "./channels/list.js";
import type { ChannelConfig } from "./config.js";
import { send } from "./send.js";
import type { Snoozes } from "./snoozes.js";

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
  snoozes: Snoozes;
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
      else if (this.#isSnoozed(notification)) {
        this.#attempting = this.#withdraw(notification);
        await this.#attempting;
      } else {
        this.#attempting = this.#attempt(notification);
        await this.#attempting;
        await pause(spacingOf(this.channel), signal);
      }
    }
  }

  #next(): PendingNotification | undefined {
    return this.#isHeld ? undefined : this.#notifications[0];
  }

  #isSnoozed({ alert, delivery }: PendingNotification): boolean {
    return delivery.event === "firing" && alert.endedAt === null && this.#options.snoozes.of(alert) !== undefined;
  }

  /** Drops a start that was queued before its snooze. One that was tried may have arrived, so it still gets its end. */
  async #withdraw({ alert, delivery }: PendingNotification): Promise<void> {
    this.#notifications.shift();
    if (delivery.attempts === 0) alert.deliveries = alert.deliveries.filter((other) => other !== delivery);
    else Object.assign(delivery, { state: "failed", error: `${delivery.error} The alert was then snoozed.` });
    await this.#options.onAttempt(alert);
  }

  async #attempt({ alert, delivery }: PendingNotification): Promise<void> {
    const { publicUrl, logger, onAttempt } = this.#options;
    const { signal } = this.#cutOff;
    const alike = alert.deliveries.filter(
      ({ channel, event }) => channel === delivery.channel && event === delivery.event,
    );
    const notice = noticeOf(alert, delivery.event, publicUrl(), alike.indexOf(delivery));
    const outcome = await send(this.channel, notice, signal);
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
