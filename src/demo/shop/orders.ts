import type { QueueDefinition } from "../../topology/definition.js";
import { deadLetterQueueOf } from "../../topology/names.js";
import { mergeTopologies } from "../../topology/plan.js";
import { sampleOrders } from "../story.js";
import type { Naming, ShopService } from "./service.js";

/** The story's queue, which is already declared and consumed. Its malformed orders stay in the broker. */
export function orders({ exchange }: Naming, queue: QueueDefinition): ShopService {
  // The story keeps every id that it sees in memory, so the same ids are reused.
  const samples = sampleOrders();
  return {
    topology: mergeTopologies([]),
    dlq: { name: deadLetterQueueOf(queue), archived: false },
    open: async () => {},
    backlog: () => [],
    traffic(serial) {
      const { id, json } = samples[(serial - 1) % samples.length] as (typeof samples)[number];
      const properties = { contentType: "application/json" };
      return { exchange, routingKey: "order.created", messageId: id, body: json, properties };
    },
  };
}
