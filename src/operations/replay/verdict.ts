import type { QueueCounts } from "../../amqp/channel.js";
import { formatDuration } from "../../duration.js";
import type { CanaryNews } from "../../message/canary.js";

/** From the best to the worst. The first two let the rest of the group go. */
const VERDICTS = ["succeeded", "no-death-seen", "not-consumed", "died-again"] as const;
export type CanaryVerdict = (typeof VERDICTS)[number];

export interface Judgement {
  verdict: CanaryVerdict;
  /** For people. */
  detail: string;
}

export function passes(verdict: CanaryVerdict): boolean {
  return verdict === "succeeded" || verdict === "no-death-seen";
}

export function worstOf(verdicts: readonly CanaryVerdict[]): CanaryVerdict | null {
  return VERDICTS.findLast((verdict) => verdicts.includes(verdict)) ?? null;
}

/** A queue that has no consumer for this long is not waited for any further. */
const NO_CONSUMER_MS = 10_000;

/**
 * What is known of one canary, and the verdict that follows. It has the wait to be consumed, and the wait again from
 * then on to die, so that a backlog ahead of it does not eat into the time of its retries.
 */
export class CanaryEvidence {
  readonly #waitMs: number;
  readonly #sentAt: number;
  readonly #news = new Set<CanaryNews>();
  #consumedAt: number | undefined;
  #consumerSeenAt: number;
  #counts: QueueCounts | undefined;
  /** At most this many messages, itself included, have to leave the queue before it has. */
  #ahead = Number.POSITIVE_INFINITY;
  #died = false;

  constructor(waitMs: number, sentAt: number) {
    this.#waitMs = waitMs;
    this.#sentAt = sentAt;
    this.#consumerSeenAt = sentAt;
  }

  /** The target's depth. A fall shows that at least so many left. `undefined`: the target is not known. */
  observe(counts: QueueCounts | undefined, now: number): void {
    if (counts) {
      const fall = Math.max(0, (this.#counts?.ready ?? 0) - counts.ready);
      this.#ahead = Math.min(this.#ahead - fall, counts.ready);
      this.#counts = counts;
      if (counts.consumers > 0) this.#consumerSeenAt = now;
    }
    if (!counts || this.#ahead <= 0) this.#consumedAt ??= now;
  }

  hear(news: CanaryNews, now: number): void {
    this.#news.add(news);
    this.#consumedAt ??= now;
  }

  /** It was found among the dead letters. */
  died(): void {
    this.#died = true;
  }

  /** When the waiting ends, as things stand. */
  get deadline(): number {
    if (this.#consumedAt !== undefined) return this.#consumedAt + this.#waitMs;
    return Math.min(this.#sentAt + this.#waitMs, this.#consumerSeenAt + NO_CONSUMER_MS);
  }

  /** Whether more waiting could change nothing. */
  get isCertain(): boolean {
    return this.#died || this.#news.has("parked") || this.#news.has("handled");
  }

  judge(): Judgement {
    const wait = formatDuration(this.#waitMs);
    if (this.#died || this.#news.has("parked")) return { verdict: "died-again", detail: "It is a dead letter again." };
    if (this.#news.has("handled")) return { verdict: "succeeded", detail: "Its consumer reported success." };
    if (this.#news.has("failed")) {
      return { verdict: "died-again", detail: `It failed again, and no retry had succeeded after ${wait}.` };
    }
    if (this.#news.has("started")) {
      return { verdict: "not-consumed", detail: `Its handler had not finished after ${wait}.` };
    }
    if (this.#consumedAt !== undefined) {
      return {
        verdict: "no-death-seen",
        detail: `It did not come back in ${wait}. Its consumer reports no successes.`,
      };
    }
    const why = this.#counts?.consumers ? `a backlog was still ahead of it after ${wait}` : "the queue has no consumer";
    return { verdict: "not-consumed", detail: `It waits in its queue: ${why}.` };
  }
}
