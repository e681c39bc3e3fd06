import { failingDeath } from "../../message/deaths.js";
import type { Examined } from "../../message/examined.js";
import { believedOwner, keyAtDeath } from "../../message/failure.js";

/** All that a message has to say about where it is replayed to. Most of a DLQ shares a few histories. */
export interface History {
  failedQueue: string | null;
  originalExchange: string | null;
  originalRoutingKey: string | null;
  reason: string | null;
  /** Whether Lazaret's own headers name the queue that it failed in. */
  hasOwner: boolean;
  /** The queue of the broker's record of its failure. */
  diedIn: string | null;
  /** The key with which that queue received it. */
  keyAtDeath: string | null;
  /** Whether its own `expiration` ended its time in that queue. */
  expiredItself: boolean;
  /** Its key in the DLQ. */
  arrivalKey: string;
}

export function historyOf({ view: { headers }, lastFailure }: Examined, arrivalKey: string): History {
  const { deaths, failure } = lastFailure;
  const death = failingDeath(deaths, headers);
  return {
    failedQueue: failure.failedQueue,
    originalExchange: failure.originalExchange,
    originalRoutingKey: failure.originalRoutingKey,
    reason: failure.reason,
    hasOwner: believedOwner(headers, deaths) !== null,
    diedIn: death?.queue ?? null,
    keyAtDeath: keyAtDeath(headers, deaths),
    expiredItself: death?.reason === "expired" && death.originalExpiration !== null,
    arrivalKey,
  };
}

export function isSameHistory(a: History, b: History): boolean {
  return (
    a.originalRoutingKey === b.originalRoutingKey &&
    a.failedQueue === b.failedQueue &&
    a.originalExchange === b.originalExchange &&
    a.reason === b.reason &&
    a.hasOwner === b.hasOwner &&
    a.diedIn === b.diedIn &&
    a.keyAtDeath === b.keyAtDeath &&
    a.expiredItself === b.expiredItself &&
    a.arrivalKey === b.arrivalKey
  );
}
