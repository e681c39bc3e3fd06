import { LazaretError } from "../errors.js";
import { DEFAULT_DELAYS, type QueueDefinition } from "../topology/definition.js";
import { deadLetterQueueOf, suspectQueueOf, type WaitQueue, waitQueuesOf } from "../topology/names.js";

/** Where a queue's failures can go. It is all that the consumer's decisions know of the topology. */
export interface RetryPolicy {
  readonly queue: string;
  /** One for each retry. */
  readonly waits: readonly WaitQueue[];
  /** A reject loop: a rejected message waits in `waitQueue` and comes back. */
  readonly loop: { readonly waitQueue: string; readonly attempts: number } | undefined;
  /** `undefined`: park by rejecting, trusting the queue's own DLX. */
  readonly deadLetterQueue: string | undefined;
  /** `undefined`: crash isolation is off. */
  readonly suspectQueue: string | undefined;
  /** Whether the broker counts the returns of a message, as quorum queues do. */
  readonly counted: boolean;
  /** Known only for a queue that we declare. */
  readonly deliveryLimit: number | undefined;
  /** Whether we declared it, and so know that it dead-letters with a fixed key. */
  readonly declared: boolean;
}

/** The policy of a queue whose whole topology is there. */
export function policyOf(definition: QueueDefinition): RetryPolicy {
  const { name, retry, deadLetter } = definition;
  return {
    queue: name,
    waits: waitQueuesOf(definition),
    loop: retry.waitQueue === undefined ? undefined : { waitQueue: retry.waitQueue, attempts: retry.attempts ?? 1 },
    deadLetterQueue: deadLetter.trustExchange ? undefined : deadLetterQueueOf(definition),
    suspectQueue: definition.crashIsolation ? suspectQueueOf(name) : undefined,
    counted: definition.type === "quorum",
    deliveryLimit: definition.deliveryLimit,
    declared: true,
  };
}

/** The queues, besides its own, that a policy sends messages to. */
export function queuesOf({ deadLetterQueue, suspectQueue, loop, waits }: RetryPolicy): string[] {
  const queues = [deadLetterQueue, suspectQueue, loop?.waitQueue, ...waits.map(({ queue }) => queue)];
  return [...new Set(queues.filter((queue) => queue !== undefined))];
}

/** `hidden`: the broker will not tell this user whether the queue exists. */
export type Presence = "exists" | "missing" | "hidden";

/**
 * The policy of a queue that somebody else declared, given which of its queues exist, and the protections that it
 * lacks. Throws where a failure would have no safe place to go. `permission` says what would make a hidden queue visible.
 */
export function existingPolicy(
  definition: QueueDefinition,
  presenceOf: (queue: string) => Presence,
  permission: string,
): { policy: RetryPolicy; protectionsOff: string[] } {
  const wanted = policyOf(definition);
  const { queue, deadLetterQueue, suspectQueue, loop } = wanted;
  const exists = (name: string): boolean => presenceOf(name) === "exists";
  const hidden = (name: string | undefined): name is string => name !== undefined && presenceOf(name) === "hidden";
  const cannotSee = (name: string): string => `the broker will not say whether "${name}" exists without ${permission}`;
  const unusable = (what: string, name: string): LazaretError => {
    const refused = `Queue "${queue}" needs ${what}, and ${cannotSee(name)}. Grant it to the user.`;
    if (hidden(name)) return new LazaretError("ACCESS_REFUSED", refused);
    const missing = `Queue "${queue}": ${what} "${name}" does not exist, and topology: "existing" declares nothing.`;
    return new LazaretError("NOT_FOUND", `${missing} Declare it first, or correct the name.`);
  };
  // If the queue is hidden, the attempt to consume it will show whether it exists.
  if (presenceOf(queue) === "missing") throw unusable("the queue", queue);

  const isolates = suspectQueue !== undefined && exists(suspectQueue);
  // A `Q.dlq` alone could be anyone's. With `Q.suspect` beside it, it is the topology that `lazaret apply` makes.
  const applied = isolates && deadLetterQueue !== undefined && exists(deadLetterQueue);
  if (deadLetterQueue !== undefined && definition.deadLetter.queue === undefined && !applied) {
    if (hidden(deadLetterQueue)) throw unusable("a DLQ", deadLetterQueue);
    if (hidden(suspectQueue) && exists(deadLetterQueue)) throw unusable("its suspect queue", suspectQueue);
    throw new LazaretError(
      "INVALID_INPUT",
      `Queue "${queue}" has topology: "existing" and names no DLQ, so a failed message could be lost. Set ` +
        "deadLetter: { queue }, or deadLetter: { trustExchange: true } if its own dead-letter exchange leads to one.",
    );
  }
  // A hidden DLQ that the definition names is used: parking is confirmed, and failures have nowhere else to go.
  if (deadLetterQueue !== undefined && presenceOf(deadLetterQueue) === "missing") {
    throw unusable("its DLQ", deadLetterQueue);
  }
  if (loop && !exists(loop.waitQueue)) throw unusable("its wait queue", loop.waitQueue);

  const absent = wanted.waits.map((wait) => wait.queue).filter((name) => !exists(name));
  const byDefault = definition.retry.delays.join() === DEFAULT_DELAYS.join();
  if (absent[0] && !(byDefault && absent.length === wanted.waits.length)) throw unusable("its wait queue", absent[0]);

  const hiddenWait = absent.find(hidden);
  const noWaits = hiddenWait ? cannotSee(hiddenWait) : "there is no wait queue";
  const noSuspects = hidden(suspectQueue) ? cannotSee(suspectQueue) : `there is no "${suspectQueue}"`;
  const protectionsOff = [
    absent.length > 0 && `retries (${noWaits}, so the first failure is parked)`,
    !isolates &&
      definition.crashIsolation &&
      `crash isolation (${noSuspects}, so a message that kills the process can take others with it)`,
    hidden(deadLetterQueue) &&
      `the check of its DLQ (${cannotSee(deadLetterQueue)}, so if it is missing, failures are held and reported)`,
    deadLetterQueue === undefined &&
      "confirmed parking (a failure is rejected without its error, and is lost if the dead-letter exchange leads nowhere)",
    loop && "confirmed retries (the loop's own routing is trusted, and RetryAfterError waits only for its TTL)",
    "repair (a queue that disappears is not declared again: failures are held and reported until it is back)",
  ].filter((line) => typeof line === "string");
  const policy = {
    ...wanted,
    waits: absent.length > 0 ? [] : wanted.waits,
    suspectQueue: isolates ? suspectQueue : undefined,
    deliveryLimit: undefined,
    declared: false,
  };
  return { policy, protectionsOff };
}
