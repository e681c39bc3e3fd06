import type { QueueCounts } from "../../amqp/channel.js";
import type { Allowance } from "./capacity.js";

/** The most originals that are held for one queue. */
const MOST_HELD = 100;
const MOST_HELD_BYTES = 16 * 2 ** 20;
/** Well within the broker's consumer timeout. */
const LONGEST_HOLD_MS = 300_000;
/** The largest burst for consumers that have kept the queue empty so far. */
const LARGEST_BURST = 32;
const STALLED_MS = 1000;

/**
 * A step from `depth` that lands on every number a person would choose as a limit (two significant digits, or whole
 * hundreds), and passes it by one message only.
 */
export function cautiousStep(depth: number): number {
  const unit = depth < 100 ? 1 : depth < 1000 ? 10 : 100;
  return depth % unit === 0 ? 1 : unit - (depth % unit);
}

/**
 * Paces copies into a queue whose length limit is unknown, and notices when it drops one.
 *
 * While consumers take messages, a drop looks like a delivery, so the queue is filled no deeper than it has been seen.
 * While nothing takes them, it is filled in small steps, and each must show in its depth. A queue drops its oldest
 * messages, so the originals of the copies nearest its head are held, to stay where they are if that happens.
 */
export class DropDetector<Original> {
  /** How many messages the queue has dropped. Send no more once it has. */
  dropped = 0;
  #held: { original: Original; position: number; bytes: number; sentAt: number }[] = [];
  #counts: QueueCounts;
  #sent = 0;
  #sentSinceLook = 0;
  #deepest: number;
  #burst = 1;
  #movedAt: number;
  #isStalled = false;
  /** What a step failed to add to the depth. A stalled consumer may have taken it, so the next step decides. */
  #suspected = 0;

  constructor(counts: QueueCounts, now: number) {
    this.#counts = counts;
    this.#deepest = counts.ready;
    this.#movedAt = now;
  }

  allowance(now: number): Allowance {
    const { ready, consumers } = this.#counts;
    const room = Math.max(0, Math.max(this.#deepest, this.#burst) - ready);
    this.#isStalled ||= room === 0 && now - this.#movedAt > STALLED_MS;
    const step = this.#suspected > 0 ? 1 : Math.min(cautiousStep(ready), MOST_HELD - 1);
    const count = consumers === 0 || this.#isStalled ? step : room;
    return { count, limit: "its limits are unknown, and its consumers are behind" };
  }

  sent(original: Original, bytes: number, sentAt: number): void {
    this.#held.push({ original, position: this.#sent++, bytes, sentAt });
    this.#sentSinceLook++;
  }

  /** Gives the originals that need not be held any longer. After a drop, those of the dropped copies are left. */
  observe(counts: QueueCounts, now: number): Original[] {
    const sent = this.#sentSinceLook;
    const missing = this.#counts.ready + sent - counts.ready;
    const isUnread = this.#counts.consumers === 0 && counts.consumers === 0;
    const isAtCeiling = this.#isStalled && sent > 0 && counts.ready >= this.#deepest && counts.ready > 0;
    if (missing > 0 && (isUnread || (isAtCeiling && this.#suspected > 0))) this.dropped = missing + this.#suspected;
    else if (missing > 0 && isAtCeiling) this.#suspected = missing;
    else if (missing > 0) [this.#isStalled, this.#movedAt, this.#suspected] = [false, now, 0];
    else if (counts.ready > this.#deepest) this.#suspected = 0;
    if (sent > 0) this.#burst = counts.ready > 0 ? 1 : Math.min(LARGEST_BURST, this.#burst + 1);
    this.#deepest = Math.max(this.#deepest, counts.ready);
    this.#counts = counts;
    this.#sentSinceLook = 0;
    if (this.dropped > 0 || this.#suspected > 0) return [];
    let [count, total] = [0, 0];
    return this.#release(({ position, bytes, sentAt }) => {
      if (position < this.#head) return true;
      total += bytes;
      return ++count > MOST_HELD || total - bytes > MOST_HELD_BYTES || now - sentAt > LONGEST_HOLD_MS;
    });
  }

  /** Gives up all that it holds. `unsafe` are the originals of copies that were dropped, or may have been. */
  end(): { safe: Original[]; unsafe: Original[] } {
    this.dropped ||= this.#suspected;
    const unsafe = this.#release(
      ({ position }) => this.#sentSinceLook > 0 || (this.dropped > 0 && position < this.#head),
    );
    return { safe: this.#release(() => true), unsafe };
  }

  /** The position of the first copy that is still in the queue. */
  get #head(): number {
    return this.#sent - this.#counts.ready;
  }

  #release(isChosen: (entry: { position: number; bytes: number; sentAt: number }) => boolean): Original[] {
    const released = new Set(this.#held.filter(isChosen));
    this.#held = this.#held.filter((entry) => !released.has(entry));
    return [...released].map(({ original }) => original);
  }
}
