import { hasCode } from "../errors.js";
import { READER_TAG_PREFIX } from "../message/message.js";
import type { Settings } from "../topology/effective.js";
import { namedAsDlq, namedAsDlqBeyondDoubt } from "../topology/model/naming.js";
import type { Snapshot, SnapshotQueue } from "../topology/model/snapshot.js";
import type { Policy } from "../topology/policy.js";

export interface QueueAnswer {
  name: string;
  type: string;
  durable: boolean;
  auto_delete: boolean;
  exclusive?: boolean;
  arguments: Settings;
  policy?: string | null;
  operator_policy?: string | null;
  effective_policy_definition?: Settings;
  messages?: number;
  messages_ready?: number;
  messages_unacknowledged?: number;
  messages_dlx?: number;
  message_bytes_ready?: number;
  consumers?: number;
  message_stats?: Partial<Record<"ack_details" | "redeliver_details", { rate?: number }>> & { deliver_get?: number };
}

interface ExchangeAnswer {
  name: string;
  type: string;
  arguments: Settings;
  policy?: string;
}

interface BindingAnswer {
  source: string;
  destination: string;
  destination_type: "queue" | "exchange";
  routing_key: string;
  arguments: Settings;
}

interface ConsumerAnswer {
  ack_required: boolean;
  consumer_tag: string;
  queue: { name: string };
}

/** GETs `kind/<vhost>`, followed by `rest`, which is already encoded. */
export type VhostReader = (kind: string, rest?: string) => Promise<unknown>;

export interface SnapshotOptions {
  /** Whether to find out which consumers use auto-ack, which can take a request for each queue. Default: true. */
  ackModes?: boolean;
}

/** The most that the API allows. */
const PAGE_SIZE = 500;
const REQUESTS_AT_ONCE = 4;

/** Naming the columns keeps a page small, and makes newer brokers include `messages_dlx`. */
const COLUMNS = [
  "name",
  "type",
  "durable",
  "auto_delete",
  "exclusive",
  "arguments",
  "policy",
  "operator_policy",
  "effective_policy_definition",
  "messages",
  "messages_ready",
  "messages_unacknowledged",
  "messages_dlx",
  "consumers",
  "message_stats.deliver_get",
  "message_stats.ack_details.rate",
  "message_stats.redeliver_details.rate",
] satisfies (keyof QueueAnswer | `message_stats.${string}`)[];

const COLLECTOR_OFF =
  "The broker's metrics collector is off, so it does not report held dead letters or how consumers acknowledge.";

/** Reads a vhost with calls that the `management` tag allows. They are several, so the result is not of one instant. */
export async function readSnapshot(
  read: VhostReader,
  vhost: string,
  { version, collectorOff }: { version: string; collectorOff: boolean },
  { ackModes = true }: SnapshotOptions = {},
): Promise<Snapshot> {
  const queues = await readQueues(read);
  const [exchanges, bindings, policies, operatorPolicies] = (await Promise.all([
    read("exchanges", "?disable_stats=true"),
    read("bindings"),
    read("policies"),
    read("operator-policies"),
  ])) as [ExchangeAnswer[], BindingAnswer[], Policy[], Policy[]];

  // Deleting a queue between two pages shifts another queue onto a page that was already read. Every queue has a
  // binding to the default exchange, so the bindings reveal the ones that were missed.
  for (const { destination: name, source } of bindings) {
    if (source !== "" || queues.has(name)) continue;
    try {
      queues.set(name, (await read("queues", `/${encodeURIComponent(name)}`)) as QueueAnswer);
    } catch (error) {
      if (!hasCode(error, "NOT_FOUND")) throw error;
    }
  }

  const snapshot: Snapshot = {
    source: "broker",
    vhost,
    brokerVersion: version,
    queues: [...queues.values()].map(queueOf),
    exchanges: exchanges.map(({ name, type, arguments: args, policy }) => ({
      name,
      type,
      arguments: { ...args },
      reportedPolicy: policy || null,
    })),
    bindings: bindings
      .filter(({ source }) => source !== "")
      .map((binding) => ({
        source: binding.source,
        destination: binding.destination,
        destinationType: binding.destination_type,
        routingKey: binding.routing_key,
        // The API writes a void value, which matches any header of that name, as "undefined".
        arguments: Object.fromEntries(
          Object.entries(binding.arguments).map(([name, value]) => [name, value === "undefined" ? null : value]),
        ),
      })),
    policies,
    operatorPolicies,
    consumersHidden: collectorOff,
    notes: collectorOff ? [COLLECTOR_OFF] : [],
  };
  return collectorOff ? snapshot : withConsumers(read, snapshot, ackModes);
}

async function readQueues(read: VhostReader): Promise<Map<string, QueueAnswer>> {
  const readPage = async (page: number): Promise<{ items: QueueAnswer[]; page_count: number }> => {
    const query = `?page=${page}&page_size=${PAGE_SIZE}&enable_queue_totals=true&columns=${COLUMNS.join(",")}`;
    return (await read("queues", query)) as { items: QueueAnswer[]; page_count: number };
  };
  const queues = new Map<string, QueueAnswer>();
  for (let page = 1, pages = 1; page <= pages; page++) {
    const answer = await readPage(page).catch(async (error: unknown) => {
      // Asking for a page that has just ceased to exist is an error.
      if (page > 1 && (await readPage(1)).page_count < page) return { items: [], page_count: 0 };
      throw error;
    });
    for (const queue of answer.items) queues.set(queue.name, queue);
    pages = answer.page_count;
  }
  return queues;
}

function queueOf(answer: QueueAnswer): SnapshotQueue {
  const count = (value: unknown): number | undefined => (typeof value === "number" ? value : undefined);
  const reported = { policy: answer.policy || null, operatorPolicy: answer.operator_policy || null };
  return {
    name: answer.name,
    type: answer.type,
    durable: answer.durable,
    autoDelete: answer.auto_delete,
    exclusive: answer.exclusive === true,
    arguments: { ...answer.arguments },
    ...(answer.effective_policy_definition !== undefined && { reported }),
    counts: {
      messages: count(answer.messages),
      ready: count(answer.messages_ready),
      unacked: count(answer.messages_unacknowledged),
      held: count(answer.messages_dlx),
      consumers: count(answer.consumers),
      delivered: count(answer.message_stats?.deliver_get),
      ackRate: count(answer.message_stats?.ack_details?.rate),
      redeliverRate: count(answer.message_stats?.redeliver_details?.rate),
    },
  };
}

/**
 * Adds to each queue how many consumers are not Lazaret's, and how many use auto-ack. Without the `monitoring` tag, the
 * list of consumers holds only the user's own, but a queue's own page shows all of its consumers to anyone who may see
 * the queue. So where the list lacks some, that page is read: for every such queue with `ackModes`, and otherwise only
 * where the consumers decide whether the queue is a DLQ.
 */
async function withConsumers(read: VhostReader, snapshot: Snapshot, ackModes: boolean): Promise<Snapshot> {
  const byQueue = new Map<string, ConsumerAnswer[]>(snapshot.queues.map(({ name }) => [name, []]));
  for (const consumer of (await read("consumers", "?columns=ack_required,consumer_tag,queue")) as ConsumerAnswer[]) {
    byQueue.get(consumer.queue.name)?.push(consumer);
  }

  function mayLackSome({ name, counts: { consumers } }: SnapshotQueue): boolean {
    // The count lags, and a new queue has none. A work queue named like "dead-links" must not then be taken for a DLQ.
    if (namedAsDlq(name) && !namedAsDlqBeyondDoubt(name)) return consumers !== 0;
    return (consumers ?? 0) > (byQueue.get(name)?.length ?? 0);
  }
  const incomplete = new Set(snapshot.queues.filter(mayLackSome));
  const wanted = ackModes || incomplete.size === 0 ? undefined : await dlqsWithoutConsumers(snapshot);
  const toRead = [...incomplete].filter(({ name }) => wanted?.has(name) ?? true);
  async function readPages(): Promise<void> {
    for (let queue = toRead.pop(); queue; queue = toRead.pop()) {
      try {
        const answer = await read("queues", `/${encodeURIComponent(queue.name)}`);
        byQueue.set(queue.name, (answer as { consumer_details?: ConsumerAnswer[] }).consumer_details ?? []);
        incomplete.delete(queue);
      } catch (error) {
        if (hasCode(error, "NOT_FOUND")) continue;
        toRead.length = 0;
        throw error;
      }
    }
  }
  await Promise.all(Array.from({ length: REQUESTS_AT_ONCE }, readPages));

  const queues = snapshot.queues.map((queue): SnapshotQueue => {
    if (incomplete.has(queue)) return queue;
    const all = byQueue.get(queue.name) ?? [];
    const otherConsumers = all.filter((one) => !one.consumer_tag.startsWith(READER_TAG_PREFIX)).length;
    const autoAckConsumers = all.filter((one) => one.ack_required === false).length;
    return { ...queue, counts: { ...queue.counts, otherConsumers, autoAckConsumers } };
  });
  return { ...snapshot, queues };
}

/** The queues that would be DLQs if no queue had a consumer. */
async function dlqsWithoutConsumers(snapshot: Snapshot): Promise<Set<string>> {
  // Loaded late, because it brings a regular expression engine that most commands never need.
  const { Model } = await import("../topology/model/model.js");
  const model = new Model({ ...snapshot, queues: snapshot.queues.map((queue) => ({ ...queue, counts: {} })) });
  return new Set(model.withRole("dead-letter").map(({ name }) => name));
}
