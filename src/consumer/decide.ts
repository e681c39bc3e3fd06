import type { WaitQueue } from "../topology/names.js";
import { isPermanent, requestedDelay } from "./handler-errors.js";
import type { History } from "./history.js";
import type { RetryPolicy } from "./policy.js";

/** Why a message was parked. */
export type ParkReason = "permanent" | "exhausted" | "undecodable" | "invalid" | "unmatched" | "crash";

/** An attempt that did not succeed. `error` is whatever was thrown. */
export interface Failed {
  readonly kind: "failed";
  readonly cause: "error" | "timeout" | "undecodable" | "invalid" | "unmatched" | "crash";
  readonly error: unknown;
}

export type FailureDecision =
  | { readonly action: "park"; readonly reason: ParkReason }
  | { readonly action: "retry"; readonly wait: WaitQueue; readonly dueAt: number | undefined }
  /** Reject it, so that the broker dead-letters it into a wait queue. */
  | { readonly action: "loop"; readonly waitQueue: string };

/** Why no retry could help with this failure, if that is so. `alsoPermanent` is the user's test for their own errors. */
export function permanentReason(failed: Failed, alsoPermanent?: (error: unknown) => boolean): ParkReason | undefined {
  if (failed.cause !== "error" && failed.cause !== "timeout") return failed.cause;
  try {
    return isPermanent(failed.error) || alsoPermanent?.(failed.error) === true ? "permanent" : undefined;
  } catch {
    // A test that cannot read the error has not called it permanent.
    return undefined;
  }
}

/** What becomes of a message whose attempt number `attempt`, counted from 1, has failed. */
export function decideFailure(
  policy: RetryPolicy,
  { attempt, error, permanentReason }: { attempt: number; error: unknown; permanentReason: ParkReason | undefined },
  now: number,
): FailureDecision {
  if (permanentReason) return { action: "park", reason: permanentReason };
  if (policy.loop && attempt < policy.loop.attempts) return { action: "loop", waitQueue: policy.loop.waitQueue };
  const scheduled = policy.waits[attempt - 1];
  if (!scheduled) return { action: "park", reason: "exhausted" };
  const asked = requestedDelay(error);
  if (asked === undefined) return { action: "retry", wait: scheduled, dueAt: undefined };
  const wait = waitFor(policy, asked) ?? scheduled;
  return { action: "retry", wait, dueAt: wait.ms < asked ? Math.min(now + asked, LAST_DUE_AT) : undefined };
}

/** The end of the year 9999, past which a time has no four-digit ISO form. */
const LAST_DUE_AT = 253_402_300_799_000;

/** The shortest wait of at least `ms`, or else the longest there is. */
export function waitFor(policy: RetryPolicy, ms: number): WaitQueue | undefined {
  const ascending = policy.waits.toSorted((a, b) => a.ms - b.ms);
  return ascending.find((wait) => wait.ms >= ms) ?? ascending.at(-1);
}

export type ArrivalDecision =
  | { readonly action: "handle" }
  /** It is not due yet. */
  | { readonly action: "postpone"; readonly wait: WaitQueue }
  /** Copy it to the tail of its queue, recording so many interruptions. */
  | { readonly action: "mark"; readonly interruptions: number }
  | { readonly action: "isolate"; readonly interruptions: number };

/** Any restart interrupts a message once. After this many interruptions it is a suspect, and is run alone. */
const INTERRUPTIONS_TO_SUSPECT = 2;

/**
 * What to do with a delivery before any handler sees it. `blameless` says that a lost connection or a broker's restart
 * explains why the message came back.
 */
export function decideArrival(policy: RetryPolicy, history: History, blameless: boolean, now: number): ArrivalDecision {
  const { recordedInterruptions, returns, counted, dueAt } = history;
  const wait = dueAt > now ? waitFor(policy, dueAt - now) : undefined;
  if (wait) return { action: "postpone", wait };
  if (returns === 0) return { action: "handle" };
  if (blameless) {
    const isNearLimit = counted && returns > Math.max(1, spareReturns(policy));
    return isNearLimit ? { action: "mark", interruptions: recordedInterruptions } : { action: "handle" };
  }
  if (policy.suspectQueue === undefined) return { action: "handle" };
  const interruptions = recordedInterruptions + returns;
  if (interruptions >= INTERRUPTIONS_TO_SUSPECT) return { action: "isolate", interruptions };
  return counted ? { action: "handle" } : { action: "mark", interruptions };
}

/** RabbitMQ 4's own limit, for a queue whose definition names none. */
const ASSUMED_DELIVERY_LIMIT = 20;

/**
 * `decideArrival` for a consumer that keeps order. It gives messages back by requeue, which looks like a crash, and any
 * copy loses its place. So a message stays until it has used half of its deliveries, and for good where none are counted.
 */
export function decideOrderedArrival(
  policy: RetryPolicy,
  history: History,
  blameless: boolean,
  now: number,
  deliveryLimit: number = ASSUMED_DELIVERY_LIMIT,
): ArrivalDecision {
  const decision = decideArrival(policy, history, blameless, now);
  if (decision.action === "postpone") return decision;
  const isNearLimit = history.counted && history.returns >= Math.floor(deliveryLimit / 2);
  return isNearLimit ? decision : { action: "handle" };
}

/**
 * How to give back a message that did not fail. A requeue keeps the order, but looks like an interruption and uses up
 * a delivery; a tail copy does neither.
 */
export function decideGiveBack(policy: RetryPolicy, history: History): "requeue" | "tail" {
  if (!history.counted) return policy.suspectQueue === undefined ? "requeue" : "tail";
  const used = Math.max(history.recordedInterruptions + history.returns, history.deliveryCount);
  return used < spareReturns(policy) ? "requeue" : "tail";
}

/** How many returns a healthy message can take before they could count against it. */
function spareReturns({ suspectQueue, deliveryLimit }: RetryPolicy): number {
  if (suspectQueue !== undefined) return INTERRUPTIONS_TO_SUSPECT - 1;
  return deliveryLimit === undefined ? 1 : Math.floor(deliveryLimit / 2);
}

/** A suspect is parked once the process has died this often with nothing else running. */
const CRASHES_TO_PARK = 2;

/**
 * What to do with a message from the suspect queue. One that came back is copied afresh before it runs again, so that
 * it always has a delivery to spare for an interruption that is not its fault.
 */
export function decideSuspect(
  { crashes }: History,
  redelivered: boolean,
  blameless: boolean,
): { action: "run" | "renew" | "park"; crashes: number } {
  if (!redelivered) return { action: "run", crashes };
  if (blameless) return { action: "renew", crashes };
  return { action: crashes + 1 >= CRASHES_TO_PARK ? "park" : "renew", crashes: crashes + 1 };
}
