import { LazaretError } from "../../errors.js";
import type { WireMessage } from "../../message/message.js";
import type { ReplayTo } from "./destination.js";
import type { ReplayProgress } from "./pass.js";
import type { RateOptions } from "./rate-limiter.js";
import type { CanaryReport } from "./report.js";

/** Which messages to replay, and where to. */
export interface ReplayRequest extends RateOptions {
  /** The dead-letter queue. */
  queue: string;
  /** Default: `"failed"`. */
  to?: ReplayTo;
  /** The most messages to select. One that has no destination counts too. */
  limit?: number;
  /** Default: every message. */
  where?(message: WireMessage): boolean;
  /** Send also where the routing key has to change and a second death could then be lost. */
  allowKeyChange?: boolean;
  /** Change a body where a framework keeps its counters or its error envelope there. */
  editBody?: boolean;
  /** How long to wait for room in a full target. Default: 10 s. */
  roomTimeoutMs?: number;
  /** Send one message of each failure group first, and the rest of a group only if that one passes. */
  canary?: boolean;
  /** Default: the target's whole retry budget, and a margin. */
  canaryWaitMs?: number;
}

export interface ReplayControls {
  /** Stops at the next safe point. The report then says what was done. */
  signal?: AbortSignal;
  onProgress?(progress: ReplayProgress): void;
  /** Once when the canaries have been sent, and once with their verdicts. */
  onCanaries?(canaries: readonly CanaryReport[]): void;
}

export function checkRequest({ queue, to, limit, maxDeaths, rate }: ReplayRequest): void {
  const refuse = (message: string): never => {
    throw new LazaretError("INVALID_INPUT", message);
  };
  const target = typeof to === "object" ? to.queue : undefined;
  for (const name of [queue, target ?? queue]) {
    if (name === "" || Buffer.byteLength(name) > 255) refuse("A queue's name must have 1 to 255 bytes.");
  }
  if (target === queue) refuse(`"${queue}" cannot be replayed into itself. Name another queue.`);
  for (const [name, count] of Object.entries({ limit, "most deaths": maxDeaths })) {
    if (count !== undefined && !(Number.isSafeInteger(count) && count > 0)) {
      refuse(`The ${name} must be a whole number from 1 up, not ${count}.`);
    }
  }
  if (rate !== undefined && !(rate >= 1 / 3600)) refuse("The rate must be at least one message an hour.");
}
