/** The headers that outlive a failure: the origin, the replays, and what a copy had to remove. */
const LASTING = {
  /** The queue that all the other headers are about. In any other queue they are left-overs, and not believed. */
  queue: "lazaret-queue",
  exchange: "lazaret-exchange",
  routingKey: "lazaret-routing-key",

  replayId: "lazaret-replay-id",
  replayCount: "lazaret-replay-count",
  replayedAt: "lazaret-replayed-at",
  /** The archive's id of the message that this one replays, so that a second failure is linked to the first. */
  archiveId: "lazaret-archive-id",
  /** Marks the one message that a replay sends ahead of its group, with an id of its own. */
  canaryId: "lazaret-canary-id",
  /** The queue on which the replay waits for reports about the canary. */
  canaryReply: "lazaret-canary-reply",

  removedUserId: "lazaret-removed-user-id",
  removedExpiration: "lazaret-removed-expiration",
  removedCc: "lazaret-removed-cc",
  removedDeliveryMode: "lazaret-removed-delivery-mode",
  removedDeaths: "lazaret-removed-deaths",
  removedHeaders: "lazaret-removed-headers",
} as const;

/**
 * The headers that Lazaret writes. Messages in users' queues carry them, so a name keeps its meaning for good.
 * All values are strings, because some consumers fail on any other type.
 */
export const HEADER = {
  ...LASTING,

  /** How many attempts have failed. */
  attempt: "lazaret-attempt",
  reason: "lazaret-reason",
  errorType: "lazaret-error-type",
  errorMessage: "lazaret-error-message",
  errorStack: "lazaret-error-stack",
  errorCode: "lazaret-error-code",
  /** One line for each error in the chain of causes, the nearest first. */
  errorCauses: "lazaret-error-causes",
  firstFailedAt: "lazaret-first-failed-at",
  failedAt: "lazaret-failed-at",
  host: "lazaret-host",
  /** The DLQ it was parked in. A message that comes back with this was put back by hand, and starts afresh. */
  parkedIn: "lazaret-parked-in",
  /** No handler runs before this time. */
  dueAt: "lazaret-due-at",
  /** How long all the queue's retries take, in milliseconds. */
  retryBudget: "lazaret-retry-budget",
  /** How often the consumer went away while it held the message. */
  interruptions: "lazaret-interruptions",
  /** How often the process died while it handled nothing but this message. */
  crashes: "lazaret-crashes",

  /** Marks a tail copy with the scan that made it, which may meet it again. */
  scanId: "lazaret-scan-id",
  /** The key that a message had in its queue, where a tail copy through the default exchange replaced it. */
  arrivalKey: "lazaret-arrival-key",
} as const;

export function isOwnHeader(name: string): boolean {
  return name.startsWith("lazaret-");
}

const LASTING_NAMES: ReadonlySet<string> = new Set(Object.values(LASTING));

/** Whether it is one of our headers that a replay clears. */
export function isFailureHeader(name: string): boolean {
  return isOwnHeader(name) && !LASTING_NAMES.has(name);
}

/** The broker's count of returns to a quorum queue. A copy that kept it would show a count that it does not have. */
export function isDeliveryCountHeader(name: string): boolean {
  return name === "x-delivery-count" || name === "x-acquired-count";
}

const DEATH_NAMES: ReadonlySet<string> = new Set([
  "x-death",
  ...["first", "last"].flatMap((which) => ["queue", "reason", "exchange"].map((part) => `x-${which}-death-${part}`)),
]);

/** By exact name: `x-death-note` is the user's. */
export function isDeathHeader(name: string): boolean {
  return DEATH_NAMES.has(name);
}

/** A count from a header, which anyone can have written: what is not a small whole number is 0. */
export function readCount(value: unknown): number {
  const count = typeof value === "string" && /^\d{1,9}$/.test(value) ? Number(value) : value;
  return typeof count === "number" && Number.isSafeInteger(count) && count > 0 ? count : 0;
}
