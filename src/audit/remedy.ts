import { HIGHEST_DELIVERY_LIMIT } from "../topology/definition.js";
import type { SettingKey } from "../topology/effective.js";
import type { Model } from "../topology/model/model.js";
import type { ModelQueue } from "../topology/model/queue.js";
import { deadLetterQueueOf } from "../topology/names.js";
import type { QueueArguments } from "../topology/plan.js";

/** New values by policy key. Null takes a setting away. */
export type Changes = Partial<Record<SettingKey, string | number | null>>;

/** What would put a problem right. `checkFixes` tries it on the model, and adds what it lacks. */
export interface Remedy {
  /** Becomes a shell comment, so it never holds a name or anything else that came from the broker. */
  advice?: string;
  exchanges?: { name: string; type: string }[];
  queues?: { name: string; arguments: QueueArguments }[];
  bindings?: { exchange: string; queue: string; routingKey: string }[];
  settings?: { queue: ModelQueue; changes: Changes };
  /** A Lazaret command to run on the queue. */
  command?: "peek" | "probe";
}

export const AT_LEAST_ONCE: Changes = { "dead-letter-strategy": "at-least-once", overflow: "reject-publish" };

/** Declares a DLQ like Lazaret's own, unless the queue exists. */
export function declareDlq(model: Model, name: string): Remedy {
  const args = { "x-queue-type": "quorum", "x-delivery-limit": HIGHEST_DELIVERY_LIMIT };
  return model.queues.has(name) ? {} : { queues: [{ name, arguments: args }] };
}

/** The DLQ that is named after `queue`, or else the name for a new one. */
export function dlqNameFor(model: Model, queue: string): string {
  return model.dlqNamedAfter(queue) ?? deadLetterQueueOf({ name: queue, deadLetter: {} });
}

/** Sends the queue's dead letters to a DLQ of its own, through the default exchange, which needs no binding. */
export function ownDlq(model: Model, queue: ModelQueue): Remedy {
  const dlq = dlqNameFor(model, queue.name);
  const changes = { "dead-letter-exchange": "", "dead-letter-routing-key": dlq };
  return { ...declareDlq(model, dlq), settings: { queue, changes } };
}
