import { hasCode } from "../errors.js";
import type { Settings } from "../topology/effective.js";
import type { Snapshot, SnapshotQueue } from "../topology/model/snapshot.js";
import type { Policy } from "../topology/policy.js";
import { withConsumers } from "./consumers.js";
import type { VhostReader } from "./request.js";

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

export interface SnapshotOptions {
  /** Whether to find out which consumers use auto-ack, which can take a request for each queue. Default: true. */
  ackModes?: boolean;
}

/** The most that the API allows. */
const PAGE_SIZE = 500;

/** Naming them keeps a page small, and makes newer brokers include `messages_dlx`. */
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

  // A queue that is deleted between two pages shifts another out of sight. Every queue has a default binding.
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
