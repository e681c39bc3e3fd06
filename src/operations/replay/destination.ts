import type { QueueCounts } from "../../amqp/channel.js";
import { failingDeath, type HeaderValues, readDeaths } from "../../message/deaths.js";
import { believedOwner, type Failure, keyAtDeath } from "../../message/failure.js";
import { shellWord } from "../../message/shell-word.js";
import type { QueueKnowledge } from "../../queue/inspector.js";
import { namedAsWait, namedForFailures, sourceQueueOf } from "../../topology/model/naming.js";
import { deadLetterExchangeOf, suspectQueueOf } from "../../topology/names.js";
import type { SkipReason } from "./report.js";

/** Where to send messages: each to the queue it failed in, each to its original exchange, or all to one queue. */
export type ReplayTo = "failed" | "original" | { queue: string };

/** One queue alone, or an exchange together with the queue, if known, on whose room the replay is paced. */
export type Destination = { exchange: null; queue: string } | { exchange: string; queue: string | null };

/** Where one message goes. */
export interface ReplayRoute {
  destination: Destination;
  routingKey: string;
  failure: Failure;
  /** Whether it looks as if the destination dead-letters a message under the key that it came with. */
  diesByKey: boolean;
}

export interface RoutingContext {
  /** The queue that is being replayed, where the messages come from one. */
  source: string | null;
  to: ReplayTo;
  inspect(queue: string): Promise<QueueKnowledge>;
  /** The queue's depth and consumers when first asked. `undefined` where the broker does not say. */
  counts(queue: string): Promise<QueueCounts | undefined>;
}

/** Decides where a dead letter goes and with which key, or why it stays. `arrivalKey` is its key in the DLQ. */
export async function routeOf(
  headers: HeaderValues,
  decoded: Failure,
  arrivalKey: string,
  around: RoutingContext,
): Promise<ReplayRoute | SkipReason> {
  const failure = await trueFailure(headers, decoded, around);
  const { failedQueue, originalExchange, originalRoutingKey } = failure;
  const { to, source } = around;
  if (typeof to !== "object" && failedQueue && (await mayBeDelayed(headers, failedQueue, around))) {
    return { reason: "no-destination", detail: delayedDetail(failedQueue) };
  }
  let queue = typeof to === "object" ? to.queue : failedQueue;
  if (to === "original") {
    if (originalExchange === null || originalRoutingKey === null) {
      return { reason: "no-destination", detail: "Its headers name no original exchange. Use --to queue:NAME." };
    }
    if (originalExchange !== "") {
      const destination = { exchange: originalExchange, queue: failedQueue === source ? null : failedQueue };
      return { destination, routingKey: originalRoutingKey, failure, diesByKey: false };
    }
    queue = originalRoutingKey;
  }
  if (!queue || Buffer.byteLength(queue) > 255) {
    return { reason: "no-destination", detail: "Its headers name no queue that it failed in. Use --to queue:NAME." };
  }
  if (queue === source) {
    return { reason: "no-destination", detail: `It failed in "${source}" itself. Use --to queue:NAME.` };
  }

  const diedThere = failingDeath(readDeaths(headers), headers)?.queue === queue;
  const lastKey = diedThere ? keyAtDeath(headers) : null;
  const { known, settings } = await around.inspect(queue);
  const hasFixedKey = settings.deadLetterRoutingKey !== undefined;
  // Without a fixed key, the one key that the queue's DLX is known to route is the one that the message died with.
  const routingKey = (hasFixedKey ? originalRoutingKey : null) ?? lastKey ?? originalRoutingKey ?? arrivalKey;
  const hasExchange = settings.deadLetterExchange !== undefined;
  // Where a policy may be at work unseen, the key with which the message reached the DLQ is the better witness.
  const diesByKey = !hasFixedKey && (known === "everything" || lastKey === null ? hasExchange : lastKey === arrivalKey);
  return { destination: { exchange: null, queue }, routingKey, failure, diesByKey };
}

/**
 * Whether the message may be a healthy job that has only waited in `queue`, a delay queue, for its own `expiration`.
 * A copy has no expiration, so it would never leave that queue again. The same history is a failure where `queue` is
 * a work queue, which shows in its consumers or, while they are away, in the name of the queue that it expired into.
 */
async function mayBeDelayed(
  headers: HeaderValues,
  queue: string,
  { source, counts }: RoutingContext,
): Promise<boolean> {
  const death = failingDeath(readDeaths(headers), headers);
  if (death?.queue !== queue || death.reason !== "expired" || death.originalExpiration === null) return false;
  if (queue === source || Buffer.byteLength(queue) > 255) return false;
  const isInDlq = source !== null && (namedForFailures(source) || sourceQueueOf(source) === queue);
  if (isInDlq && !namedAsWait(queue)) return false;
  return !(await counts(queue))?.consumers;
}

function delayedDetail(queue: string): string {
  return (
    `Its own expiration ended its wait in "${queue}", where no consumer was found. If that is a delay queue, the ` +
    "message has not failed, and a copy would be stranded there. If it is a work queue, start its consumer or use " +
    `--to ${shellWord(`queue:${queue}`)}.`
  );
}

/** The failure, with a death in a suspect queue or a wait queue laid at the work queue that it serves. */
async function trueFailure(
  headers: HeaderValues,
  failure: Failure,
  { source, inspect }: RoutingContext,
): Promise<Failure> {
  const { failedQueue: diedIn, reason } = failure;
  if (!diedIn || Buffer.byteLength(diedIn) > 255 || believedOwner(headers) !== null) return failure;

  const owner = diedIn.slice(0, diedIn.lastIndexOf("."));
  if (reason === "delivery_limit" && diedIn === suspectQueueOf(owner)) {
    const { known, settings } = await inspect(diedIn);
    const isOurs = known === "nothing" || settings.deadLetterExchange === deadLetterExchangeOf(owner);
    return isOurs ? servedBy(owner, failure) : failure;
  }
  if (reason === "expired") {
    const { deadLetterExchange, deadLetterRoutingKey } = (await inspect(diedIn)).settings;
    const next = deadLetterExchange === "" ? (deadLetterRoutingKey ?? keyAtDeath(headers)) : null;
    if (next && next !== source && next !== diedIn) return servedBy(next, failure);
  }
  return failure;
}

function servedBy(queue: string, failure: Failure): Failure {
  // A route that only names the helper queue says nothing about where the message was first published.
  const isHop = failure.originalExchange === "";
  return { ...failure, failedQueue: queue, originalRoutingKey: isHop ? queue : failure.originalRoutingKey };
}
