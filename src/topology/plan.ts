import { isDeepStrictEqual } from "node:util";
import { parseDuration } from "../duration.js";
import type { DeclareArguments, ExchangeType } from "./arguments.js";
import { type BindingArguments, HIGHEST_DELIVERY_LIMIT, type QueueDefinition } from "./definition.js";
import { deadLetterExchangeOf, deadLetterQueueOf, suspectQueueOf, waitQueuesOf } from "./names.js";
import { refuse } from "./validation.js";

export type QueueArguments = Record<string, string | number | boolean>;

export interface PlannedExchange {
  name: string;
  /** A `dead-letter` exchange is ours and must match. A `source` is the user's: if it exists, it is left alone. */
  role: "dead-letter" | "source";
  type: ExchangeType;
  /** No definition states the type, so one that does may overrule it. */
  typeAssumed: boolean;
  arguments?: DeclareArguments;
}

export interface PlannedQueue {
  name: string;
  role: "work" | "dead-letter" | "wait" | "suspect";
  arguments: QueueArguments;
  /** Present on the work queue and the wait queue of a reject loop. */
  loop?: true;
}

export interface PlannedBinding {
  exchange: string;
  queue: string;
  routingKey: string;
  arguments: BindingArguments;
}

/** What must exist in the broker, as plain data. Everything is durable, and nothing is listed twice. */
export interface Topology {
  exchanges: PlannedExchange[];
  queues: PlannedQueue[];
  bindings: PlannedBinding[];
}

/** Without `reject-publish`, the broker accepts the strategy and quietly dead-letters at most once. */
const AT_LEAST_ONCE = { "x-dead-letter-strategy": "at-least-once", "x-overflow": "reject-publish" };

/**
 * The objects behind a definition. Their arguments are a stored format: the broker refuses to declare an existing
 * queue with other ones, so a change here stops every user's consumer at its next start.
 */
export function planTopology(definition: QueueDefinition): Topology {
  const { name, retry, deadLetter, bindings } = definition;
  if (deadLetter.trustExchange) {
    refuse(
      `Queue "${name}": deadLetter.trustExchange describes queues that somebody else declared, so there is nothing ` +
        'to declare. Consume with topology: "existing", or remove it.',
    );
  }
  if (retry.waitQueue !== undefined && retry.delay === undefined) {
    refuse(
      `Queue "${name}": retry.waitQueue cannot be declared without its TTL. Add retry.delay, such as "30s". ` +
        'If somebody else declared the loop, consume with topology: "existing".',
    );
  }
  const dlx = deadLetterExchangeOf(name);
  const dlq = deadLetterQueueOf(definition);
  const toDlq = { "x-dead-letter-exchange": dlx, "x-dead-letter-routing-key": name };
  const toQueue = (queue: string): QueueArguments => ({
    "x-dead-letter-exchange": "",
    "x-dead-letter-routing-key": queue,
  });
  const quorum = (queue: string, role: PlannedQueue["role"], more: QueueArguments): PlannedQueue => ({
    name: queue,
    role,
    arguments: { "x-queue-type": "quorum", ...more },
  });
  const work = (route: QueueArguments, deliveryLimit: number | undefined): PlannedQueue => ({
    name,
    role: "work",
    arguments: {
      "x-queue-type": definition.type,
      ...route,
      ...limitsOf(definition, deliveryLimit),
      ...featuresOf(definition),
    },
  });
  const wait = (queue: string, ms: number): PlannedQueue =>
    quorum(queue, "wait", { "x-message-ttl": ms, ...toQueue(name), ...AT_LEAST_ONCE });
  // Left unset, the limit is 20 on RabbitMQ 4, and a message that passes it in a loop is dropped as a cycle.
  const noLimit = definition.type === "quorum" ? HIGHEST_DELIVERY_LIMIT : undefined;
  const workAndWaits: PlannedQueue[] =
    retry.waitQueue === undefined
      ? [work(toDlq, definition.deliveryLimit), ...waitQueuesOf(definition).map(({ queue, ms }) => wait(queue, ms))]
      : [
          { ...work(toQueue(retry.waitQueue), noLimit), loop: true },
          { ...wait(retry.waitQueue, parseDuration(retry.delay, "retry.delay")), loop: true },
        ];
  const sources = bindings.map(({ exchange, type, exchangeArguments }): PlannedExchange => {
    return {
      name: exchange,
      role: "source",
      type: type ?? "topic",
      typeAssumed: type === undefined,
      ...(exchangeArguments && { arguments: exchangeArguments }),
    };
  });
  return mergeTopologies([
    {
      exchanges: [{ name: dlx, role: "dead-letter", type: "direct", typeAssumed: false }, ...sources],
      queues: [
        quorum(dlq, "dead-letter", { "x-delivery-limit": HIGHEST_DELIVERY_LIMIT }),
        ...workAndWaits,
        ...(definition.crashIsolation
          ? [quorum(suspectQueueOf(name), "suspect", { "x-delivery-limit": 1, ...toDlq, ...AT_LEAST_ONCE })]
          : []),
      ],
      bindings: [
        { exchange: dlx, queue: dlq, routingKey: name, arguments: {} },
        ...bindings.map(({ exchange, type = "topic", routingKey, arguments: headers }) => ({
          exchange,
          queue: name,
          routingKey: routingKey ?? (type === "topic" ? "#" : ""),
          arguments: { ...headers },
        })),
      ],
    },
  ]);
}

function limitsOf(
  { type, ttl, maxLength, maxBytes, overflow }: QueueDefinition,
  deliveryLimit: number | undefined,
): QueueArguments {
  return {
    ...(type === "quorum" && overflow !== "dead-letter" && AT_LEAST_ONCE),
    ...(overflow !== undefined && { "x-overflow": overflow === "refuse" ? "reject-publish" : "drop-head" }),
    ...(deliveryLimit !== undefined && { "x-delivery-limit": deliveryLimit }),
    ...(ttl !== undefined && { "x-message-ttl": parseDuration(ttl, "ttl") }),
    ...(maxLength !== undefined && { "x-max-length": maxLength }),
    ...(maxBytes !== undefined && { "x-max-length-bytes": maxBytes }),
  };
}

function featuresOf({ singleActiveConsumer, maxPriority, arguments: further }: QueueDefinition): QueueArguments {
  return {
    ...(singleActiveConsumer && { "x-single-active-consumer": true }),
    ...(maxPriority !== undefined && { "x-max-priority": maxPriority }),
    ...further,
  };
}

/** One topology for several. What they share appears once; where they contradict each other, it throws INVALID_INPUT. */
export function mergeTopologies(topologies: readonly Topology[]): Topology {
  const exchanges = new Map<string, PlannedExchange>();
  const queues = new Map<string, PlannedQueue>();
  const bindings = new Map<string, PlannedBinding>();
  for (const topology of topologies) {
    for (const exchange of topology.exchanges) {
      exchanges.set(exchange.name, mergeExchanges(exchanges.get(exchange.name) ?? exchange, exchange));
    }
    for (const queue of topology.queues) queues.set(queue.name, mergeQueues(queues.get(queue.name) ?? queue, queue));
    for (const binding of topology.bindings) {
      const { exchange, queue, routingKey, arguments: headers } = binding;
      bindings.set(JSON.stringify([exchange, queue, routingKey, Object.entries(headers).sort()]), binding);
    }
  }
  const merged = { exchanges: [...exchanges.values()], queues: [...queues.values()], bindings: [...bindings.values()] };
  checkOneDlqEach(merged);
  return merged;
}

function checkOneDlqEach(topology: Topology): void {
  const seen = new Set<string>();
  const dlqs = new Set(topology.queues.filter(({ role }) => role === "dead-letter").map(({ name }) => name));
  for (const { queue, routingKey: source } of topology.bindings) {
    if (!dlqs.has(queue)) continue;
    if (seen.has(source)) refuse(`Queue "${source}" is defined twice, with different DLQs. Keep one definition.`);
    seen.add(source);
  }
}

function mergeExchanges(a: PlannedExchange, b: PlannedExchange): PlannedExchange {
  if (a.typeAssumed) return b;
  if (b.typeAssumed) return a;
  if (a.type !== b.type) refuse(`Exchange "${a.name}" is given two types, ${a.type} and ${b.type}. Make them agree.`);
  if (a.arguments && b.arguments && !isDeepStrictEqual(a.arguments, b.arguments)) {
    refuse(`Exchange "${a.name}" is given two different sets of exchangeArguments. Make them agree.`);
  }
  if (b.role === "dead-letter") return b;
  return a.role === "dead-letter" || a.arguments ? a : b;
}

function mergeQueues(a: PlannedQueue, b: PlannedQueue): PlannedQueue {
  if (a.role !== b.role) {
    refuse(`Queue "${a.name}" would be both a ${a.role} queue and a ${b.role} queue. Rename one of them.`);
  }
  if (!isDeepStrictEqual(a.arguments, b.arguments)) {
    const keys = Object.keys({ ...a.arguments, ...b.arguments }).filter((key) => a.arguments[key] !== b.arguments[key]);
    refuse(`Queue "${a.name}" is defined twice, with different ${keys.join(", ")}. Keep one definition.`);
  }
  return a;
}
