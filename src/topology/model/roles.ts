import { REPLAY_EXCHANGE_PREFIX } from "../../message/message.js";
import { deadLetterExchangeOf, suspectQueueOf, waitQueueOf } from "../names.js";
import {
  frameworksNaming,
  namedAsDlq,
  namedAsDlqBeyondDoubt,
  namedAsTemporary,
  namedAsWait,
  namedForFailures,
  namesakeOf,
} from "./naming.js";
import type { ModelQueue } from "./queue.js";
import type { Routing } from "./router.js";
import type { Wiring } from "./wiring.js";

/** What a queue is for. `temporary` is an exclusive or reply queue. A stream that takes dead letters is a DLQ. */
export type QueueRole = "work" | "dead-letter" | "wait" | "suspect" | "stream" | "temporary";

/** The broker does not know what a queue is for, so this goes by routes, settings and consumers, and then by names. */
export function assignRoles(wiring: Wiring): Map<string, QueueRole> {
  const queues = [...wiring.queues.values()];
  const routes = new Set(queues.flatMap(({ name }) => wiring.exits(name).map(({ route }) => route)));
  const deadLetterExchanges = new Set([...routes].flatMap((route) => route.exchanges));
  const isPublishedTo = ({ name }: ModelQueue): boolean =>
    wiring.inbound(name).some(({ source }) => !deadLetterExchanges.has(source));
  const waits = findWaitQueues(wiring, isPublishedTo);
  const isWait = (queue: ModelQueue): boolean => waits.has(queue);
  const deadEnds = new Set(
    queues
      .filter((queue) => !isWait(queue))
      .flatMap(({ name }) => wiring.exits(name))
      .flatMap(({ exchange, route }) => (route.delivered === "no" ? [exchange] : [])),
  );
  const senders = remember((from: ModelQueue[]) => ({
    waiting: from.some(isWait),
    failing: from.filter((queue) => !isWait(queue)),
  }));

  /** Its name decides, unless it may be consumed and no dead-letter route reaches it. */
  function isDlqByName(queue: ModelQueue, fed: boolean): boolean {
    const { name } = queue;
    if (!namedAsDlq(name)) return false;
    if (fed || namedAsDlqBeyondDoubt(name)) return true;
    const consumers = consumersOf(queue);
    return consumers === undefined && wiring.snapshot.consumersHidden ? namedForFailures(name) : !consumers;
  }

  function takesDeadLetters(queue: ModelQueue): boolean {
    const { name, settings } = queue;
    const feeds = wiring.feeds(name).map(({ from }) => senders(from));
    const fed = feeds.some(({ failing }) => failing.some((other) => other !== queue));
    if (isDlqByName(queue, fed)) return true;
    const publishedTo = isPublishedTo(queue);
    if (frameworksNaming(name).length > 0) {
      // "payment.failed" is as likely to be an event that somebody subscribes to.
      const subscriber = name.endsWith(".failed") && publishedTo && !wiring.queues.has(namesakeOf(name) ?? name);
      return fed || !(subscriber || "x-dead-letter-exchange" in queue.arguments);
    }
    if (settings.deadLetterExchange === undefined) {
      // A DLQ that is bound with the wrong key gets nothing, and is a DLQ all the same.
      const inbound = wiring.inbound(name);
      return fed || (feeds.length === 0 && inbound.length > 0 && inbound.every(({ source }) => deadEnds.has(source)));
    }
    if (!fed) return false;
    return !(publishedTo || consumersOf(queue) || feeds.some(({ waiting }) => waiting));
  }

  function roleOf(queue: ModelQueue): QueueRole {
    const { name, type, durable, autoDelete, exclusive } = queue;
    if (suspectedFor(wiring, queue) !== undefined) return "suspect";
    // The lock that a replay takes on its target is named after that queue, which can be a DLQ.
    if (exclusive && name.startsWith(REPLAY_EXCHANGE_PREFIX)) return "temporary";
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

/** Likewise for one of Lazaret's wait queues. */
function plannedAsWait({ name, settings }: ModelQueue): boolean {
  const { deadLetterExchange, deadLetterRoutingKey: owner } = settings;
  return deadLetterExchange === "" && owner !== undefined && name.startsWith(waitQueueOf(owner, ""));
}

/** The work queue whose suspects `queue` holds, if it is one of Lazaret's suspect queues. */
export function suspectedFor(wiring: Wiring, { name, arguments: args }: ModelQueue): string | undefined {
  const owner = name.slice(0, name.lastIndexOf("."));
  const ours = name === suspectQueueOf(owner) && args["x-delivery-limit"] === 1 && "x-dead-letter-exchange" in args;
  return ours && wiring.queues.has(owner) ? owner : undefined;
}

/**
 * A wait queue has no consumer, and lets messages expire towards a queue that works on them. A work queue with a TTL
 * looks the same from its own settings, so the difference lies in where it leads.
 */
function findWaitQueues(wiring: Wiring, isPublishedTo: (queue: ModelQueue) => boolean): Set<ModelQueue> {
  const namedForDeadLetters = (name: string): boolean => namedAsDlq(name) || frameworksNaming(name).length > 0;
  const namedForWaiting = (queue: ModelQueue): boolean =>
    queue.settings.messageTtlMs !== undefined &&
    (plannedAsWait(queue) || (!namedAsDlq(queue.name) && namedAsWait(queue.name)));
  const ahead = remember((route: Routing) => {
    const reached = [...route.queues, ...route.maybe]
      .flatMap((name) => wiring.queues.get(name) ?? [])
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
  const hasBusySender = remember((from: ModelQueue[]) => from.some((sender) => !looksUnused(sender)));

  /** It is consumed, published to or set up for rejections, and no queue in use dead-letters into it. */
  function looksLikeWorkQueue(queue: ModelQueue): boolean {
    const catchesRejections = "x-dead-letter-exchange" in queue.arguments && queue.settings.messageTtlMs === undefined;
    const isUsed = Boolean(consumersOf(queue)) || isPublishedTo(queue) || catchesRejections;
    return isUsed && !wiring.feeds(queue.name).some(({ from }) => hasBusySender(from));
  }

  /** A catch-all policy gives a DLQ a dead-letter exchange too, but one that leads back to itself. */
  function passesOn({ name }: ModelQueue): boolean {
    const exits = wiring.exits(name);
    return exits.length > 0 && wiring.feeds(name).every(({ route }) => exits.every((exit) => exit.route !== route));
  }

  function waits(queue: ModelQueue): boolean {
    const { name, settings } = queue;
    const ttl = settings.messageTtlMs;
    const routes = wiring.exits(name).map(({ route }) => route);
    if (routes.length === 0 || consumersOf(queue) || plannedAsWork(queue)) return false;
    if (namedForWaiting(queue)) return true;
    const namedAsDelay = namedAsWait(name) && !namedForFailures(name);
    if (namedAsDelay && routes.some((route) => ahead(route).mayBeWorkQueue)) return true;
    const fed = wiring.feeds(name).length > 0;
    if (ttl === undefined) {
      if (namedAsWait(name)) return routes.some((route) => ahead(route).longestTtl >= 0);
      // It can still delay messages that carry a TTL. Dead letters carry none, and a delay queue delivers to nobody.
      const mayDelay = !fed && !namedForDeadLetters(name) && looksUnused(queue);
      return mayDelay && routes.some((route) => ahead(route).looksLikeWorkQueue);
    }
    if (namedForDeadLetters(name)) return routes.some((route) => ahead(route).longestTtl >= 0);
    return routes.some((route) => {
      const { consumed, longestTtl } = ahead(route);
      const leadsToNoKnownQueue = route.queues.length + route.maybe.length === 0;
      if (leadsToNoKnownQueue) return fed || (route.delivered === "unknown" && settings.deadLetterExchange === "");
      // Of two queues that expire into each other, the one with the shorter TTL is the wait queue.
      return longestTtl > ttl || (consumed && consumersOf(queue) === 0);
    });
  }

  return new Set([...wiring.queues.values()].filter(waits));
}

/** It has no consumer, and has delivered nothing. A work queue whose consumer is only away has. */
function looksUnused(queue: ModelQueue): boolean {
  return consumersOf(queue) === 0 && !queue.counts.delivered;
}

/** Works out each answer once, since thousands of queues can share one route. */
function remember<Question, Answer>(work: (question: Question) => Answer): (question: Question) => Answer {
  const answers = new Map<Question, Answer>();
  return (question) => {
    const answer = answers.get(question) ?? work(question);
    answers.set(question, answer);
    return answer;
  };
}
