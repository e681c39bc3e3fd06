import type { TopFailure } from "../alerts/alert.js";

/** What the changes in a queue's depth reveal, for a queue whose messages are not read. */
export interface Trail {
  /** The sum of its rises within the window. Null until it has been counted twice. */
  arrivals: number | null;
  /** Since when it has held messages and never shrunk. */
  heldSince: number | null;
  failure: TopFailure | null;
}

interface Kept extends Omit<Trail, "arrivals"> {
  depth: number;
  rises: { at: number; by: number }[];
}

/** Follows the depths of one vhost's DLQs from poll to poll. */
export class Trails {
  readonly windowMs: number;
  readonly #queues = new Map<string, Kept>();

  constructor(windowMs: number) {
    this.windowMs = windowMs;
  }

  follow(queue: string, depth: number | null, at: number): Trail {
    const before = this.#queues.get(queue);
    if (depth === null) {
      return { arrivals: null, heldSince: before?.heldSince ?? null, failure: before?.failure ?? null };
    }
    const rises = before?.rises.filter((rise) => rise.at > at - this.windowMs) ?? [];
    if (before && depth > before.depth) rises.push({ at, by: depth - before.depth });
    const heldSince = depth === 0 ? null : before && depth >= before.depth ? (before.heldSince ?? at) : at;
    const failure = depth === 0 ? null : (before?.failure ?? null);
    this.#queues.set(queue, { depth, rises, heldSince, failure });
    return { arrivals: before ? rises.reduce((sum, { by }) => sum + by, 0) : null, heldSince, failure };
  }

  noteFailure(queue: string, failure: TopFailure): void {
    const kept = this.#queues.get(queue);
    if (kept) kept.failure = failure;
  }

  forgetAllBut(queues: ReadonlySet<string>): void {
    for (const queue of this.#queues.keys()) if (!queues.has(queue)) this.#queues.delete(queue);
  }
}
