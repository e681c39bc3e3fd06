import type { ExchangeType } from "../../topology/definition.js";
import type { PlannedBinding, PlannedQueue, QueueArguments, Topology } from "../../topology/plan.js";

interface PlainQueue {
  name: string;
  role: PlannedQueue["role"];
  arguments?: QueueArguments;
  binding?: Pick<PlannedBinding, "exchange" | "routingKey">;
}

/** Classic queues and their exchanges, as an application without Lazaret declares them. */
export function plainTopology(queues: PlainQueue[], exchanges: Record<string, ExchangeType> = {}): Topology {
  return {
    exchanges: Object.entries(exchanges).map(([name, type]) => ({
      name,
      type,
      role: "dead-letter",
      typeAssumed: false,
    })),
    queues: queues.map(({ name, role, arguments: more }) => ({
      name,
      role,
      arguments: { "x-queue-type": "classic", ...more },
    })),
    bindings: queues.flatMap(({ name, binding }) => (binding ? [{ ...binding, queue: name, arguments: {} }] : [])),
  };
}
