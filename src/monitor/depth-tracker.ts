import type { TopFailure } from "./snapshot.js";

/** What can be inferred from the changes in a queue's depth, without reading its messages. */
interface DepthTrend {
  /** The sum of its rises within the window. Null until it has been counted twice. */
  arrivals: number | null;
  /** Since when it has held messages and never shrunk. */
  heldSince: number | null;
  /** What the last look found, until the queue shrinks: the messages that left may be those that it counted. */
  failure: TopFailure | null;
}

interface TrackedQueue extends Omit<DepthTrend, "arrivals"> {
  depth: number;
  rises: { at: number; by: number }[];
}

/** Follows the depths of one vhost's DLQs from poll to poll. */
export class DepthTracker {
  windowMs: number;
  readonly #queues = new Map<string, TrackedQueue>();

  constructor(windowMs: number) {
    this.windowMs = windowMs;
  }

  follow(queue: string, depth: number | null, at: number): DepthTrend {
    const before = this.#queues.get(queue);
    if (depth === null) {
      return { arrivals: null, heldSince: before?.heldSince ?? null, failure: before?.failure ?? null };
    }
    const rises = before?.rises.filter((rise) => rise.at > at - this.windowMs) ?? [];
    if (before && depth > before.depth) rises.push({ at, by: depth - before.depth });
    const kept = before && depth > 0 && depth >= before.depth ? before : undefined;
    const heldSince = depth === 0 ? null : (kept?.heldSince ?? at);
    const failure = kept?.failure ?? null;
    this.#queues.set(queue, { depth, rises, heldSince, failure });
    return { arrivals: before ? rises.reduce((sum, { by }) => sum + by, 0) : null, heldSince, failure };
  }

  noteFailure(queue: string, failure: TopFailure | null): void {
    const kept = this.#queues.get(queue);
    if (kept) kept.failure = failure;
  }

  forgetAllBut(queues: ReadonlySet<string>): void {
    for (const queue of this.#queues.keys()) if (!queues.has(queue)) this.#queues.delete(queue);
  }
}
