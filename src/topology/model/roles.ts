import { REPLAY_EXCHANGE_PREFIX } from "../../message/message.js";
import { deadLetterExchangeOf, suspectQueueOf, waitQueueOf } from "../names.js";
import {
  frameworksNaming,
  namedAsDlq,
  namedAsDlqBeyondDoubt,
  namedAsFailureQueue,
  namedAsTemporary,
  namedAsWait,
  namedForFailures,
  sourceQueueOf,
} from "./naming.js";
import type { ModelQueue } from "./queue.js";
import type { Routing } from "./router.js";
import type { DeadLetterRoutes } from "./routes.js";

/** What a queue is for. `temporary` is an exclusive or reply queue. A stream that takes dead letters is a DLQ. */
export type QueueRole = "work" | "dead-letter" | "wait" | "suspect" | "stream" | "temporary";

/** The broker does not know what a queue is for, so this goes by routes, settings and consumers, and then by names. */
export function assignRoles(topology: DeadLetterRoutes): Map<string, QueueRole> {
  const queues = [...topology.queues.values()];
  const routes = new Set(queues.flatMap(({ name }) => topology.exits(name).map(({ route }) => route)));
  const deadLetterExchanges = new Set([...routes].flatMap((route) => route.exchanges));
  const isPublishedTo = ({ name }: ModelQueue): boolean =>
    topology.inbound(name).some(({ source }) => !deadLetterExchanges.has(source));
  const waits = findWaitQueues(topology, isPublishedTo);
  const isWait = (queue: ModelQueue): boolean => waits.has(queue);
  const deadEnds = new Set(
    queues
      .filter((queue) => !isWait(queue))
      .flatMap(({ name }) => topology.exits(name))
      .flatMap(({ exchange, route }) => (route.delivered === "no" ? [exchange] : [])),
  );
  const senders = memoize((from: ModelQueue[]) => ({
    waiting: from.some(isWait),
    failing: from.filter((queue) => !isWait(queue)),
  }));

  /** A name like a DLQ's makes it one, unless it may have consumers and no dead-letter route reaches it. */
  function isDlqByName(queue: ModelQueue, isTarget: boolean): boolean {
    const { name } = queue;
    if (!namedAsDlq(name)) return false;
    if (isTarget || namedAsDlqBeyondDoubt(name)) return true;
    const consumers = consumersOf(queue);
    return consumers === undefined && topology.snapshot.consumersHidden ? namedForFailures(name) : !consumers;
  }

  function takesDeadLetters(queue: ModelQueue): boolean {
    const { name, settings } = queue;
    const incoming = topology.incoming(name).map(({ from }) => senders(from));
    const isTarget = incoming.some(({ failing }) => failing.some((other) => other !== queue));
    if (isDlqByName(queue, isTarget)) return true;
    const publishedTo = isPublishedTo(queue);
    if (frameworksNaming(name).length > 0) {
      // "payment.failed" is as likely to be an event that somebody subscribes to.
      const subscriber = name.endsWith(".failed") && publishedTo && !topology.queues.has(sourceQueueOf(name) ?? name);
      return isTarget || !(subscriber || "x-dead-letter-exchange" in queue.arguments);
    }
    // A queue that is consumed, or that is set up for rejections of its own, is worked on whatever its name.
    const isWorkedOn = consumersOf(queue) || "x-dead-letter-exchange" in queue.arguments;
    if (!isWorkedOn && namedAsFailureQueue(name, (source) => topology.queues.has(source))) return true;
    if (settings.deadLetterExchange === undefined) {
      // A DLQ that is bound with the wrong key gets nothing, and is a DLQ all the same.
      const inbound = topology.inbound(name);
      return (
        isTarget || (incoming.length === 0 && inbound.length > 0 && inbound.every(({ source }) => deadEnds.has(source)))
      );
    }
    if (!isTarget) return false;
    return !(publishedTo || consumersOf(queue) || incoming.some(({ waiting }) => waiting));
  }

  function roleOf(queue: ModelQueue): QueueRole {
    const { name, type, durable, autoDelete, exclusive } = queue;
    if (suspectedFor(topology, queue) !== undefined) return "suspect";
    // A queue's lock is named after that queue, which can be a DLQ.
    if (name.startsWith(REPLAY_EXCHANGE_PREFIX)) return "temporary";
    if (plannedAsWork(queue)) return "work";
    if (waits.has(queue)) return "wait";
    if (takesDeadLetters(queue)) return "dead-letter";
    if (type === "stream") return "stream";
    return exclusive || (autoDelete && !durable) || namedAsTemporary(name) ? "temporary" : "work";
  }

  return new Map(queues.map((queue) => [queue.name, roleOf(queue)]));
}

/** Lazaret's own scans and archiver say nothing about what a queue is for. Undefined where the number is not known. */
function consumersOf({ counts }: ModelQueue): number | undefined {
  return counts.otherConsumers ?? counts.consumers;
}

/** It has the route that Lazaret gives a work queue, which says more than a name such as "dead-links". */
function plannedAsWork({ name, arguments: args }: ModelQueue): boolean {
  return args["x-dead-letter-exchange"] === deadLetterExchangeOf(name) && args["x-dead-letter-routing-key"] === name;
}

/** Whether it has the name and the route that Lazaret gives a wait queue. */
function plannedAsWait({ name, settings }: ModelQueue): boolean {
  const { deadLetterExchange, deadLetterRoutingKey: owner } = settings;
  return deadLetterExchange === "" && owner !== undefined && name.startsWith(waitQueueOf(owner, ""));
}

/** The work queue whose suspects `queue` holds, if it is one of Lazaret's suspect queues. */
export function suspectedFor(topology: DeadLetterRoutes, { name, arguments: args }: ModelQueue): string | undefined {
  const owner = name.slice(0, name.lastIndexOf("."));
  const ours = name === suspectQueueOf(owner) && args["x-delivery-limit"] === 1 && "x-dead-letter-exchange" in args;
  return ours && topology.queues.has(owner) ? owner : undefined;
}

/**
 * A wait queue has no consumer, and lets messages expire towards a queue that works on them. A work queue with a TTL
 * looks the same from its own settings, so the difference lies in where it leads.
 */
function findWaitQueues(topology: DeadLetterRoutes, isPublishedTo: (queue: ModelQueue) => boolean): Set<ModelQueue> {
  const namedForDeadLetters = (name: string): boolean => namedAsDlq(name) || frameworksNaming(name).length > 0;
  const namedForWaiting = (queue: ModelQueue): boolean =>
    queue.settings.messageTtlMs !== undefined &&
    (plannedAsWait(queue) || (!namedAsDlq(queue.name) && namedAsWait(queue.name)));
  const ahead = memoize((route: Routing) => {
    const reached = [...route.queues, ...route.maybe]
      .flatMap((name) => topology.queues.get(name) ?? [])
      .filter((target) => !namedForWaiting(target));
    const targets = reached.filter(({ name }) => !namedForDeadLetters(name));
    const workers = targets.filter((target) => "x-dead-letter-exchange" in target.arguments || passesOn(target));
    // A name such as "dead-links" does not speak against a queue that is consumed.
    const candidates = reached.filter(
      (target) => !namedForFailures(target.name) && (consumersOf(target) || !namedAsDlq(target.name)),
    );
    return {
      consumed: targets.some(consumersOf),
      longestTtl: workers.reduce((most, { settings }) => Math.max(most, settings.messageTtlMs ?? Infinity), -1),
      mayBeWorkQueue: candidates.length > 0,
      looksLikeWorkQueue: !route.exchanges.some(namedAsDlq) && candidates.some(looksLikeWorkQueue),
    };
  });
  const hasBusySender = memoize((from: ModelQueue[]) => from.some((sender) => !looksUnused(sender)));

  /** It is consumed, published to or set up for rejections, and no queue in use dead-letters into it. */
  function looksLikeWorkQueue(queue: ModelQueue): boolean {
    const catchesRejections = "x-dead-letter-exchange" in queue.arguments && queue.settings.messageTtlMs === undefined;
    const isUsed = Boolean(consumersOf(queue)) || isPublishedTo(queue) || catchesRejections;
    return isUsed && !topology.incoming(queue.name).some(({ from }) => hasBusySender(from));
  }

  /** A catch-all policy gives a DLQ a dead-letter exchange too, but one that leads back to itself. */
  function passesOn({ name }: ModelQueue): boolean {
    const exits = topology.exits(name);
    return (
      exits.length > 0 && topology.incoming(name).every(({ route }) => exits.every((exit) => exit.route !== route))
    );
  }

  function waits(queue: ModelQueue): boolean {
    const { name, settings } = queue;
    const ttl = settings.messageTtlMs;
    const routes = topology.exits(name).map(({ route }) => route);
    if (routes.length === 0 || consumersOf(queue) || plannedAsWork(queue)) return false;
    if (namedForWaiting(queue)) return true;
    const namedAsDelay = namedAsWait(name) && !namedForFailures(name);
    if (namedAsDelay && routes.some((route) => ahead(route).mayBeWorkQueue)) return true;
    const isTarget = topology.incoming(name).length > 0;
    if (ttl === undefined) {
      if (namedAsWait(name)) return routes.some((route) => ahead(route).longestTtl >= 0);
      // It can still delay messages that carry a TTL. Dead letters carry none, and a delay queue delivers to nobody.
      const mayDelay = !isTarget && !namedForDeadLetters(name) && looksUnused(queue);
      return mayDelay && routes.some((route) => ahead(route).looksLikeWorkQueue);
    }
    if (namedForDeadLetters(name)) return routes.some((route) => ahead(route).longestTtl >= 0);
    return routes.some((route) => {
      const { consumed, longestTtl } = ahead(route);
      const leadsToNoKnownQueue = route.queues.length + route.maybe.length === 0;
      if (leadsToNoKnownQueue) return isTarget || (route.delivered === "unknown" && settings.deadLetterExchange === "");
      // Of two queues that expire into each other, the one with the shorter TTL is the wait queue.
      return longestTtl > ttl || (consumed && consumersOf(queue) === 0);
    });
  }

  return new Set([...topology.queues.values()].filter(waits));
}

/** It has no consumer and has never delivered a message. A work queue whose consumer is only away has delivered. */
function looksUnused(queue: ModelQueue): boolean {
  return consumersOf(queue) === 0 && !queue.counts.delivered;
}

/** Caches each result, since thousands of queues can share one route. */
function memoize<Input, Result>(work: (input: Input) => Result): (input: Input) => Result {
  const cache = new Map<Input, Result>();
  return (input) => {
    const result = cache.get(input) ?? work(input);
    cache.set(input, result);
    return result;
  };
}
