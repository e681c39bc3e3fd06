import { LazaretError } from "../../errors.js";

/** Where to send messages: each to the queue it failed in, each to its original exchange, or all to one queue. */
export type ReplayTo = "failed" | "original" | { queue: string };

/** How carefully to replay. It may still be chosen after the plan has been seen. */
export interface ReplayPace {
  /** Send one message of each failure group first, and the rest of a group only if that one passes. */
  canary?: boolean;
  /** How long to wait for a canary. Default: the target's whole retry budget, and a margin. */
  canaryWaitMs?: number;
  /** The most messages a second. */
  rate?: number;
  /** Stop when so many replayed messages have died again. Default with `rate`: 10, and at least a fifth of them. */
  maxDeaths?: number;
}

/** Where the selected messages go, and how. */
export interface ReplayOptions extends ReplayPace {
  /** A CEL expression. Each failure group gets one canary for each of its values. */
  groupBy?: string;
  /** Default: `"failed"`. */
  to?: ReplayTo;
  /** Patterns of the only queues that messages may go to, and then none goes through an exchange. Default: no limit. */
  allowedQueues?: readonly string[];
  /** Send also where the routing key has to change and a second death could then be lost. */
  allowKeyChange?: boolean;
  /** Change a body where a framework keeps its counters or its error envelope there. */
  editBody?: boolean;
  /** How long to wait for room in a full target. Default: 10 s. */
  roomTimeoutMs?: number;
}

/** Throws INVALID_INPUT for a mistake that shows without a broker. */
export function checkReplay({ queue, to, maxDeaths, rate }: ReplayOptions & { queue: string }): void {
  checkQueueName(queue);
  if (typeof to === "object") checkQueueName(to.queue);
  if (typeof to === "object" && to.queue === queue) {
    refuse(`"${queue}" cannot be replayed into itself. Name another queue.`);
  }
  if (typeof to === "string" && to !== "failed" && to !== "original") {
    refuse(`A replay goes to "failed", to "original" or to { queue }, not to ${JSON.stringify(to)}.`);
  }
  if (maxDeaths !== undefined && !(Number.isSafeInteger(maxDeaths) && maxDeaths > 0)) {
    refuse(`The most deaths must be a whole number from 1 up, not ${maxDeaths}.`);
  }
  if (rate !== undefined && !(rate >= 1 / 3600)) refuse("The rate must be at least one message an hour.");
}

export function checkQueueName(name: string): void {
  if (!name || Buffer.byteLength(name) > 255) refuse("A queue's name must have 1 to 255 bytes.");
}

function refuse(message: string): never {
  throw new LazaretError("INVALID_INPUT", message);
}
