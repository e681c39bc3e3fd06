import type { QueueCounts } from "../../amqp/channel.js";
import { formatDuration } from "../../duration.js";
import type { WireMessage } from "../../message/message.js";
import type { QueueKnowledge } from "../../queue/inspector.js";
import type { EffectiveSettings } from "../../topology/effective.js";

/** A TTL from this on leaves a person time to notice that nothing consumes. */
export const LONG_TTL_MS = 60_000;
/** What a copy's own headers and route can add to the size that a quorum queue counts. */
const OVERHEAD_BYTES = 512;

/** How many messages may be sent now, and what stops one more. */
export interface Allowance {
  count: number;
  limit: string;
}

export const UNLIMITED: Allowance = {
  count: Number.POSITIVE_INFINITY,
  limit: "it refuses messages, as a full queue does",
};

export function least(...allowances: Allowance[]): Allowance {
  return allowances.reduce((a, b) => (b.count < a.count ? b : a));
}

export function hasLimits({ maxLength, maxBytes, messageTtlMs, expiresMs }: EffectiveSettings): boolean {
  return (maxLength ?? maxBytes ?? messageTtlMs) !== undefined || (expiresMs ?? LONG_TTL_MS) < LONG_TTL_MS;
}

/** Whether a message that the queue has confirmed can vanish before a consumer gets it, without being dead-lettered. */
export function mayDrop({ known, settings }: QueueKnowledge): boolean {
  if (known !== "everything" || settings.expiresMs !== undefined) return true;
  const { type, deadLetterExchange, messageTtlMs } = settings;
  return type !== "stream" && deadLetterExchange === undefined && (dropsHead(settings) || messageTtlMs !== undefined);
}

/** Whether a full queue makes room by pushing its oldest messages out. */
export function dropsHead({ maxLength, maxBytes, overflow }: EffectiveSettings): boolean {
  return overflow === "drop-head" && (maxLength ?? maxBytes) !== undefined;
}

/** The size that a queue's byte limit counts: the body, and in a quorum queue also the rest. */
export function sizeIn({ type }: EffectiveSettings, { body, properties }: WireMessage): number {
  return body.length + (type === "quorum" ? properties.bytes.length + OVERHEAD_BYTES : 0);
}

/** Works out how much a queue can take within the limits that it is known to have. Tell it every depth and send. */
export class Capacity {
  readonly #settings: EffectiveSettings;
  #counts: QueueCounts;
  #unseen = 0;
  /** An upper bound on the ready bytes, where there is one. */
  #bytes: number | undefined;
  /** How many messages left the queue, and when, over the last quarter of a TTL. */
  #drained: { at: number; count: number }[] = [];
  /** For how long the queue has not been seen empty since it was sent a message. */
  #backlog: { since: number; ms: number } | undefined;

  constructor({ settings, backlog }: QueueKnowledge, counts: QueueCounts) {
    this.#settings = settings;
    this.#counts = counts;
    // The management API's figure is old, and holds only for a queue that stands still.
    if (counts.ready === 0) this.#bytes = 0;
    else if (counts.consumers === 0 && backlog?.count === counts.ready) this.#bytes = backlog.bytes;
  }

  sent(message: WireMessage, now: number): void {
    this.#unseen++;
    this.#backlog ??= { since: now, ms: 0 };
    if (this.#bytes !== undefined) this.#bytes += sizeIn(this.#settings, message);
  }

  /** Another sender may have used the queue since the last look, and consumers can hide that from the depth. */
  resume(): void {
    if (this.#counts.consumers > 0) this.#bytes = undefined;
  }

  observe(counts: QueueCounts, now: number): void {
    const left = this.#counts.ready + this.#unseen - counts.ready;
    this.#counts = counts;
    this.#unseen = 0;
    if (counts.ready === 0) this.#bytes = 0;
    else if (left < 0) this.#bytes = undefined;
    if (counts.ready === 0) this.#backlog = undefined;
    else if (this.#backlog) this.#backlog.ms = now - this.#backlog.since;
    const ttl = this.#settings.messageTtlMs;
    if (ttl === undefined) return;
    if (left > 0) this.#drained.push({ at: now, count: left });
    this.#drained = this.#drained.filter(({ at }) => now - at <= ttl / 4).slice(-1000);
  }

  /** How many of `next`, from the first on, fit now. */
  allowance(next: readonly WireMessage[]): Allowance {
    return least(this.#byLength(), this.#byBytes(next), this.#byTtl(), this.#byExpiry());
  }

  /** What consumers give back counts against a limit again, so a tenth of it is kept for them. */
  #usable(limit: number): number {
    return this.#counts.consumers > 0 ? limit - Math.floor(limit / 10) : limit;
  }

  #byLength(): Allowance {
    const { maxLength } = this.#settings;
    if (maxLength === undefined) return UNLIMITED;
    const count = Math.max(0, this.#usable(maxLength) - this.#counts.ready);
    return { count, limit: `its length limit is ${maxLength}` };
  }

  #byBytes(next: readonly WireMessage[]): Allowance {
    const { maxBytes, overflow } = this.#settings;
    if (maxBytes === undefined) return UNLIMITED;
    const limit = `its limit is ${maxBytes} bytes`;
    if (this.#bytes === undefined) {
      if (overflow === "reject-publish") return { count: 1, limit };
      return { count: 0, limit: `${limit}, and how many it holds is known only once it is empty` };
    }
    let free = this.#usable(maxBytes) - this.#bytes;
    const tooMany = next.findIndex((message) => {
      free -= sizeIn(this.#settings, message);
      return free < 0;
    });
    return { count: tooMany < 0 ? next.length : Math.max(tooMany, this.#counts.ready === 0 ? 1 : 0), limit };
  }

  #byTtl(): Allowance {
    const { messageTtlMs: ttl, deadLetterExchange } = this.#settings;
    if (ttl === undefined) return UNLIMITED;
    const limit = `its messages expire after ${formatDuration(ttl)}`;
    const expiryIsSafe = ttl >= LONG_TTL_MS && deadLetterExchange !== undefined;
    if (this.#counts.consumers === 0)
      return expiryIsSafe ? UNLIMITED : { count: 0, limit: `${limit} and it has no consumer` };
    // With priorities, later copies can keep one waiting however short the backlog is. So it has to run empty in time.
    if (!expiryIsSafe && (this.#backlog?.ms ?? 0) > ttl / 4) return { count: 0, limit };
    // Other publishers hide how fast a queue drains, so where expiry does no harm, one a second is taken on trust.
    const trusted = expiryIsSafe ? Math.floor(ttl / 1000) : 1;
    const drained = this.#drained.reduce((sum, { count }) => sum + count, 0);
    return { count: Math.max(0, Math.max(trusted, drained) - this.#counts.ready), limit };
  }

  #byExpiry(): Allowance {
    const { expiresMs = LONG_TTL_MS } = this.#settings;
    if (expiresMs >= LONG_TTL_MS || this.#counts.consumers > 0) return UNLIMITED;
    return { count: 0, limit: `it has no consumer, and is deleted after ${formatDuration(expiresMs)} without one` };
  }
}
