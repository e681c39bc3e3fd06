import { backoff, Condition, pause } from "../waiting.js";
import type { Alert, AlertDelivery } from "./alert.js";
import { channelOf } from "./channels/list.js";
import type { ChannelConfig } from "./config.js";
import { noticeOf } from "./notice.js";
import { type SendOutcome, send } from "./send.js";

export interface PendingNotification {
  alert: Alert;
  delivery: AlertDelivery;
}

export interface CourierOptions {
  publicUrl(): string | undefined;
  /** Called after each attempt, with the delivery brought up to date. The next waits for it. It must not fail. */
  onAttempt(parcel: PendingNotification, outcome: SendOutcome): Promise<void>;
}

const LONGEST_BACKOFF_MS = 300_000;
const GIVE_UP_AFTER_MS = 86_400_000;
/** `backoff` starts from 100 ms. Two doublings on, the first wait is about a second. */
const HEAD_START = 2;

/** What an attempt that ended at `now` changes in a delivery. */
export function afterAttempt(delivery: AlertDelivery, outcome: SendOutcome, now: number): Partial<AlertDelivery> {
  const attempts = delivery.attempts + 1;
  if (outcome.result === "sent") return { attempts, state: "sent", error: null };
  const { error } = outcome;
  if (outcome.result === "refused" || now - delivery.queuedAt >= GIVE_UP_AFTER_MS) {
    return { attempts, state: "failed", error };
  }
  const wait = Math.max(outcome.afterMs, backoff(attempts + HEAD_START, LONGEST_BACKOFF_MS));
  return { attempts, error, dueAt: now + Math.ceil(wait) };
}

/** Delivers to one channel, one notice at a time and in order. Each channel has its own, so none holds up another. */
export class Notifier {
  readonly channel: ChannelConfig;
  readonly #options: CourierOptions;
  readonly #parcels: PendingNotification[] = [];
  readonly #changed = new Condition();
  readonly #closing = new AbortController();
  readonly #cutOff = new AbortController();
  readonly #loop: Promise<void>;
  #attempting: Promise<void> = Promise.resolve();
  #isHeld = false;

  constructor(channel: ChannelConfig, options: CourierOptions) {
    this.channel = channel;
    this.#options = options;
    this.#loop = this.#run();
  }

  get pending(): number {
    return this.#parcels.length;
  }

  add(parcel: PendingNotification): void {
    this.#parcels.push(parcel);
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
      const parcel = this.#next();
      if (!parcel) await this.#changed.until(() => this.#next() !== undefined || signal.aborted);
      else if (parcel.delivery.dueAt > Date.now()) await pause(parcel.delivery.dueAt - Date.now(), signal);
      else {
        this.#attempting = this.#attempt(parcel);
        await this.#attempting;
        await pause(channelOf(this.channel).spacingMs, signal);
      }
    }
  }

  #next(): PendingNotification | undefined {
    return this.#isHeld ? undefined : this.#parcels[0];
  }

  async #attempt(parcel: PendingNotification): Promise<void> {
    const { alert, delivery } = parcel;
    const { signal } = this.#cutOff;
    const outcome = await send(this.channel, noticeOf(alert, delivery.event, this.#options.publicUrl()), signal);
    if (signal.aborted && outcome.result === "retry") return;
    Object.assign(delivery, afterAttempt(delivery, outcome, Date.now()));
    if (delivery.state !== "pending") this.#parcels.shift();
    await this.#options.onAttempt(parcel, outcome);
  }
}
