import { failingDeath, type HeaderValues, readDeaths } from "../../message/deaths.js";
import { type Reset, resetMessage } from "../../message/dialects/reset.js";
import { believedOwner, type Failure, keyAtDeath } from "../../message/failure.js";
import { arrivalKeyOf, type WireMessage } from "../../message/message.js";
import { matchesPattern } from "../../name-pattern.js";
import type { Inspector } from "../../queue/inspector.js";
import type { Letter } from "../../queue/source.js";
import { namedAsWait, namedForFailures, sourceQueueOf } from "../../topology/model/naming.js";
import { deadLetterExchangeOf, suspectQueueOf } from "../../topology/names.js";
import type { Selected } from "../select.js";
import type { Destination, SkipReason } from "./report.js";
import type { ReplayTo } from "./request.js";

/** Where one message goes. */
interface ReplayRoute {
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
  editBody: boolean;
  /** As in `ReplayOptions`. */
  allowedQueues?: readonly string[];
  inspector: Inspector;
}

/** A message and where it goes. */
export interface RoutedMessage extends ReplayRoute {
  letter: Letter;
  /** The letter, unwrapped and with its frameworks' counters reset. The copy is made from this. */
  fresh: WireMessage;
  resets: readonly Reset[];
}

const FORBIDDEN_QUEUE: SkipReason = {
  reason: "forbidden",
  detail:
    "Its headers lead to a queue on which the person who planned this replay is no operator. " +
    'Ask an operator of both queues, or use the option "to".',
};
const FORBIDDEN_EXCHANGE: SkipReason = {
  reason: "forbidden",
  detail:
    "An exchange can route it to any queue, so that takes an operator of every queue of the vhost. " +
    "Replay it to the queue that it failed in.",
};

/** Decides where a dead letter goes and in which form, or why it stays. */
export async function routeMessage(
  { letter, examined: { view, formats, lastFailure } }: Selected,
  context: RoutingContext,
): Promise<RoutedMessage | SkipReason> {
  const { failure, dialect, advice } = lastFailure;
  const fresh =
    dialect === null ? { message: letter, resets: [] } : resetMessage(letter, view, context.editBody, formats);
  if ("obstacle" in fresh) return { reason: "wrapped", detail: fresh.obstacle };

  const route = await routeOf(view.headers, failure, arrivalKeyOf(letter), context);
  if ("reason" in route) {
    const isAdvised = advice !== undefined && context.to === "failed" && failure.failedQueue === null;
    return isAdvised ? { ...route, detail: advice } : route;
  }
  // A framework that addresses its error queue by name has lost the key, and addresses its work queues by name too.
  const isKeyLost = dialect !== null && failure.originalRoutingKey === null && route.routingKey === context.source;
  const { destination, diesByKey } = route;
  const routingKey = (isKeyLost ? destination.queue : null) ?? route.routingKey;
  const { message, resets } = fresh;
  return { destination, routingKey, failure: route.failure, diesByKey, letter, fresh: message, resets };
}

/** Decides where a dead letter goes and with which key, or why it stays. `arrivalKey` is its key in the DLQ. */
async function routeOf(
  headers: HeaderValues,
  decoded: Failure,
  arrivalKey: string,
  context: RoutingContext,
): Promise<ReplayRoute | SkipReason> {
  const failure = await trueFailure(headers, decoded, context);
  const { failedQueue, originalExchange, originalRoutingKey } = failure;
  const { to, source, allowedQueues } = context;
  const isForbidden = (name: string): boolean => allowedQueues?.some((each) => matchesPattern(each, name)) === false;
  if (typeof to !== "object" && failedQueue && isForbidden(failedQueue)) return FORBIDDEN_QUEUE;
  if (typeof to !== "object" && failedQueue && (await mayBeDelayed(headers, failedQueue, context))) {
    return { reason: "no-destination", detail: delayedDetail(failedQueue) };
  }
  let queue = typeof to === "object" ? to.queue : failedQueue;
  if (to === "original") {
    if (originalExchange === null || originalRoutingKey === null) {
      return noDestination("Its headers name no original exchange.");
    }
    if (originalExchange !== "") {
      if (allowedQueues) return FORBIDDEN_EXCHANGE;
      const destination = { exchange: originalExchange, queue: failedQueue === source ? null : failedQueue };
      return { destination, routingKey: originalRoutingKey, failure, diesByKey: false };
    }
    queue = originalRoutingKey;
  }
  if (!queue || Buffer.byteLength(queue) > 255) {
    return noDestination("Its headers name no queue that it failed in.");
  }
  if (queue === source) {
    return noDestination(`It failed in "${source}" itself.`);
  }
  if (isForbidden(queue)) return FORBIDDEN_QUEUE;

  const diedThere = failingDeath(readDeaths(headers), headers)?.queue === queue;
  const lastKey = diedThere ? keyAtDeath(headers) : null;
  const { known, settings } = await context.inspector.queue(queue);
  const hasFixedKey = settings.deadLetterRoutingKey !== undefined;
  // Without a fixed key, the one key that the queue's DLX is known to route is the one that the message died with.
  const routingKey = (hasFixedKey ? originalRoutingKey : null) ?? lastKey ?? originalRoutingKey ?? arrivalKey;
  const hasExchange = settings.deadLetterExchange !== undefined;
  // Where a policy may be at work unseen, the key with which the message reached the DLQ tells more than the settings.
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
  { source, inspector }: RoutingContext,
): Promise<boolean> {
  const death = failingDeath(readDeaths(headers), headers);
  if (death?.queue !== queue || death.reason !== "expired" || death.originalExpiration === null) return false;
  if (queue === source || Buffer.byteLength(queue) > 255) return false;
  const isInDlq = source !== null && (namedForFailures(source) || sourceQueueOf(source) === queue);
  if (isInDlq && !namedAsWait(queue)) return false;
  return !(await inspector.counts(queue))?.consumers;
}

function noDestination(why: string): SkipReason {
  return { reason: "no-destination", detail: `${why} Use the option "to".` };
}

function delayedDetail(queue: string): string {
  return (
    `Its own expiration ended its wait in "${queue}", where no consumer was found. If that is a delay queue, the ` +
    "message has not failed, and a copy would be stranded there. If it is a work queue, start its consumer or use " +
    `the option "to" with the queue ${JSON.stringify(queue)}.`
  );
}

/** The failure, where a death in a suspect queue or a wait queue counts as one in the work queue that it serves. */
async function trueFailure(
  headers: HeaderValues,
  failure: Failure,
  { source, inspector }: RoutingContext,
): Promise<Failure> {
  const { failedQueue: diedIn, reason } = failure;
  if (!diedIn || Buffer.byteLength(diedIn) > 255 || believedOwner(headers) !== null) return failure;

  const owner = diedIn.slice(0, diedIn.lastIndexOf("."));
  if (reason === "delivery_limit" && diedIn === suspectQueueOf(owner)) {
    const { known, settings } = await inspector.queue(diedIn);
    const isOurs = known === "nothing" || settings.deadLetterExchange === deadLetterExchangeOf(owner);
    return isOurs ? servedBy(owner, failure) : failure;
  }
  if (reason === "expired") {
    const { deadLetterExchange, deadLetterRoutingKey } = (await inspector.queue(diedIn)).settings;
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
