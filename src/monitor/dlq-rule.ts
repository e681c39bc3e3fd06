import type { Model } from "../topology/model/model.js";
import {
  frameworksNaming,
  namedAsDlq,
  namedAsWait,
  namedForFailures,
  sourceQueueOf,
} from "../topology/model/naming.js";
import { type ModelQueue, routeDoubtOf } from "../topology/model/queue.js";
import type { QueueRole } from "../topology/model/roles.js";

// A queue's role in the model is a best guess, which is enough for a list. Emptying a queue takes more, so here every
// doubt counts against it. Each function gives its reason as a clause, or `undefined` if it has no objection.

/** The queues that have been seen with a consumer other than Lazaret, now or earlier. */
export type Consumed = Pick<ReadonlySet<string>, "has">;

const OTHER_ROLES: Record<Exclude<QueueRole, "dead-letter">, string> = {
  work: "it looks like a work queue",
  wait: "it is a wait queue, whose messages are on their way to another queue",
  suspect: "it is one of Lazaret's own queues",
  stream: "it is a stream",
  temporary: "it is a temporary queue",
};

/** The exchanges through which frameworks fill their error queues, besides one that has the queue's own name. */
const ERROR_EXCHANGE = /^(?:ErrorExchange_|RebusDirect$)/;

function endsInDlq(name: string): boolean {
  return /dlq$/i.test(name);
}

/** Why a queue that the config does not name exactly may not be treated as a DLQ. */
export function whyNotDlq(model: Model, name: string, consumed: Consumed): string | undefined {
  const queue = model.queues.get(name);
  const role = model.role(name);
  if (!queue || !role) return "the management API does not list it";
  if (name.startsWith("lazaret.")) return OTHER_ROLES.suspect;
  if (role !== "dead-letter") return OTHER_ROLES[role];
  if (endsInDlq(name)) return undefined;

  const feeds = model.incoming(name);
  const senders = feeds.flatMap(({ from }) => from).filter((sender) => sender !== queue);
  const isRouted = feeds.some(({ sure, from }) => sure && from.some((sender) => sender !== queue));
  const saysDeadLetters = namedAsDlq(name) && namedForFailures(name);
  const isFrameworks = frameworksNaming(name).length > 0;
  if (!isRouted && !isFrameworks) {
    return 'no dead-letter route is sure to reach it, and its name neither ends in "dlq" nor is that of a framework\'s error queue';
  }
  const namesake = sourceQueueOf(name);
  if (
    !isRouted &&
    !saysDeadLetters &&
    namesake !== undefined &&
    !hasErrorQueueOfAll(name) &&
    !model.queues.has(namesake)
  ) {
    return "it is named like the error queue of a queue that does not exist";
  }
  if (!saysDeadLetters && consumed.has(name)) return "it has had a consumer, so it may be a work queue";
  const expiresOnward = queue.settings.messageTtlMs !== undefined && queue.settings.deadLetterExchange !== undefined;
  if (!saysDeadLetters && (expiresOnward || "x-dead-letter-exchange" in queue.arguments)) {
    return "it has a dead-letter route of its own, as a work queue or a wait queue does";
  }
  if (isPublishedTo(model, name)) return "it is bound to an exchange that carries no dead letters, as a work queue is";
  const mayReturnWork = (sender: ModelQueue): boolean =>
    model.role(sender.name) === "wait" ||
    (!saysDeadLetters && model.ownerOf(sender) !== namesake && mayPassOnWork(model, sender, consumed));
  if (senders.some(mayReturnWork)) {
    return "a queue that dead-letters into it may be a wait, delay or overflow queue, so it may be a work queue";
  }
  if (!saysDeadLetters && [...model.queues.values()].some((other) => routeDoubtOf(other) !== undefined)) {
    return "a policy leaves it open which queues dead-letter into it";
  }
  return undefined;
}

/** Why a pattern may not drain a queue into the archive. */
export function whyNotDrained(model: Model, name: string, consumed: Consumed): string | undefined {
  const reason = whyNotDlq(model, name, consumed);
  if (reason !== undefined) return reason;
  const { type, exclusive, autoDelete, settings, doubt, counts } = model.queue(name);
  if (type === "stream") return OTHER_ROLES.stream;
  if (type !== "classic" && type !== "quorum") return "it is neither a classic nor a quorum queue";
  if (exclusive || autoDelete) return "it is exclusive or auto-delete, so it belongs to another client";
  if (doubt) return "it is not known which policy applies to it";
  const movesOn = model.exits(name).some(({ route }) => {
    const others = [...route.queues, ...route.maybe].filter((other) => other !== name);
    if (settings.messageTtlMs !== undefined) return others.length > 0 || route.delivered !== "yes";
    return others.some((other) => model.role(other) !== "dead-letter");
  });
  if (movesOn) return "it passes its messages on to another queue, as a step of a retry loop does";
  if (model.snapshot.consumersHidden || counts.otherConsumers === undefined) {
    return "the management API does not tell who consumes it";
  }
  return counts.otherConsumers > 0 ? "somebody else consumes it" : undefined;
}

/** EasyNetQ has one error queue for all queues, whose name only looks as if it were derived from another. */
function hasErrorQueueOfAll(name: string): boolean {
  return frameworksNaming(name).includes("easynetq");
}

/**
 * Whether what `sender` dead-letters may be ordinary work. Messages can carry a TTL of their own, so a queue that nobody
 * was seen to consume can be a delay queue, whatever its settings.
 */
function mayPassOnWork(model: Model, sender: ModelQueue, consumed: Consumed): boolean {
  if (model.role(sender.name) === "suspect") return false;
  const { messageTtlMs, maxLength, maxBytes } = sender.settings;
  const hasLimit = [messageTtlMs, maxLength, maxBytes].some((limit) => limit !== undefined);
  return hasLimit || namedAsWait(sender.name) || !consumed.has(sender.name);
}

/** Whether a binding brings it anything but failures. */
function isPublishedTo(model: Model, name: string): boolean {
  const onRoutes = new Set(model.incoming(name).flatMap(({ route }) => route.exchanges));
  const isForFailures = (exchange: string): boolean =>
    onRoutes.has(exchange) || namedForFailures(exchange) || ERROR_EXCHANGE.test(exchange);
  // MassTransit and NServiceBus subscribe a queue through an exchange of its own name.
  const subscriptions = model.snapshot.bindings.filter(
    ({ destination, destinationType }) => destinationType === "exchange" && destination === name,
  );
  return [...model.inbound(name), ...subscriptions].some(({ source }) => source !== name && !isForFailures(source));
}
