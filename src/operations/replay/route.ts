import type { Origin } from "../../message/copy.js";
import type { LastFailure } from "../../message/decoded.js";
import { type Reset, resetMessage } from "../../message/dialects/reset.js";
import { arrivalKeyOf, type WireMessage } from "../../message/message.js";
import { matchesPattern } from "../../name-pattern.js";
import type { Inspector } from "../../queue/inspector.js";
import type { Letter } from "../../queue/source.js";
import { namedAsWait, namedForFailures, sourceQueueOf } from "../../topology/model/naming.js";
import { deadLetterExchangeOf, suspectQueueOf } from "../../topology/names.js";
import type { Selected } from "../select.js";
import { type History, historyOf, isSameHistory } from "./history.js";
import type { Destination, SkipReason } from "./report.js";
import type { ReplayTo } from "./request.js";

/** Where one message goes. */
interface ReplayRoute {
  destination: Destination;
  routingKey: string;
  origin: Origin;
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

const MAX_HISTORIES = 32;
const NO_RESETS: readonly Reset[] = [];

/** Decides once for each history, which holds because the inspector looks at each queue only once. */
export class Router {
  readonly #context: RoutingContext;
  /** The latest first. */
  readonly #decided: { history: History; route: ReplayRoute | SkipReason }[] = [];

  constructor(context: RoutingContext) {
    this.#context = context;
  }

  /** Where a dead letter goes and in which form, or why it stays. Only a new history takes a promise. */
  route({ letter, examined }: Selected): RoutedMessage | SkipReason | Promise<RoutedMessage | SkipReason> {
    const { view, formats, lastFailure } = examined;
    const fresh =
      lastFailure.dialect === null
        ? { message: letter, resets: NO_RESETS }
        : resetMessage(letter, view, this.#context.editBody, formats);
    if ("obstacle" in fresh) return { reason: "wrapped", detail: fresh.obstacle };

    const history = historyOf(examined, arrivalKeyOf(letter));
    for (const known of this.#decided) {
      if (isSameHistory(known.history, history)) return this.#apply(known.route, letter, lastFailure, fresh);
    }
    return routeOf(history, this.#context).then((route) => {
      if (this.#decided.unshift({ history, route }) > MAX_HISTORIES) this.#decided.pop();
      return this.#apply(route, letter, lastFailure, fresh);
    });
  }

  #apply(
    route: ReplayRoute | SkipReason,
    letter: Letter,
    { failure, dialect, advice }: LastFailure,
    { message, resets }: { message: WireMessage; resets: readonly Reset[] },
  ): RoutedMessage | SkipReason {
    const { to, source } = this.#context;
    if ("reason" in route) {
      const isAdvised = advice !== undefined && to === "failed" && failure.failedQueue === null;
      return isAdvised ? { ...route, detail: advice } : route;
    }
    // A framework that addresses its error queue by name has lost the key, and addresses its work queues by name too.
    const isKeyLost = dialect !== null && failure.originalRoutingKey === null && route.routingKey === source;
    const { destination, origin, diesByKey } = route;
    const routingKey = (isKeyLost ? destination.queue : null) ?? route.routingKey;
    return { destination, routingKey, origin, diesByKey, letter, fresh: message, resets };
  }
}

/** Decides where a dead letter goes and with which key, or why it stays. */
async function routeOf(recorded: History, context: RoutingContext): Promise<ReplayRoute | SkipReason> {
  const history = await trueHistory(recorded, context);
  const { failedQueue, originalExchange, originalRoutingKey, arrivalKey } = history;
  const { to, source, allowedQueues } = context;
  const isForbidden = (name: string): boolean => allowedQueues?.some((each) => matchesPattern(each, name)) === false;
  if (typeof to !== "object" && failedQueue && isForbidden(failedQueue)) return FORBIDDEN_QUEUE;
  if (typeof to !== "object" && failedQueue && (await mayBeDelayed(history, failedQueue, context))) {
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
      return { destination, routingKey: originalRoutingKey, origin: history, diesByKey: false };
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

  const lastKey = history.diedIn === queue ? history.keyAtDeath : null;
  const { known, settings } = await context.inspector.queue(queue);
  const hasFixedKey = settings.deadLetterRoutingKey !== undefined;
  // Without a fixed key, the one key that the queue's DLX is known to route is the one that the message died with.
  const routingKey = (hasFixedKey ? originalRoutingKey : null) ?? lastKey ?? originalRoutingKey ?? arrivalKey;
  const hasExchange = settings.deadLetterExchange !== undefined;
  // Where a policy may be at work unseen, the key with which the message reached the DLQ tells more than the settings.
  const diesByKey = !hasFixedKey && (known === "everything" || lastKey === null ? hasExchange : lastKey === arrivalKey);
  return { destination: { exchange: null, queue }, routingKey, origin: history, diesByKey };
}

/**
 * Whether the message may be a healthy job that has only waited in `queue`, a delay queue, for its own `expiration`.
 * A copy has no expiration, so it would never leave that queue again. The same history is a failure where `queue` is
 * a work queue, which shows in its consumers or, while they are away, in the name of the queue that it expired into.
 */
async function mayBeDelayed(
  { diedIn, expiredItself }: History,
  queue: string,
  { source, inspector }: RoutingContext,
): Promise<boolean> {
  if (diedIn !== queue || !expiredItself) return false;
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

/** The history, where a death in a suspect queue or a wait queue counts as one in the work queue that it serves. */
async function trueHistory(history: History, { source, inspector }: RoutingContext): Promise<History> {
  const { failedQueue: diedIn, reason } = history;
  if (!diedIn || Buffer.byteLength(diedIn) > 255 || history.hasOwner) return history;

  const owner = diedIn.slice(0, diedIn.lastIndexOf("."));
  if (reason === "delivery_limit" && diedIn === suspectQueueOf(owner)) {
    const { known, settings } = await inspector.queue(diedIn);
    const isOurs = known === "nothing" || settings.deadLetterExchange === deadLetterExchangeOf(owner);
    return isOurs ? servedBy(owner, history) : history;
  }
  if (reason === "expired") {
    const { deadLetterExchange, deadLetterRoutingKey } = (await inspector.queue(diedIn)).settings;
    const next = deadLetterExchange === "" ? (deadLetterRoutingKey ?? history.keyAtDeath) : null;
    if (next && next !== source && next !== diedIn) return servedBy(next, history);
  }
  return history;
}

function servedBy(queue: string, history: History): History {
  // A route that only names the helper queue says nothing about where the message was first published.
  const isHop = history.originalExchange === "";
  return { ...history, failedQueue: queue, originalRoutingKey: isHop ? queue : history.originalRoutingKey };
}
