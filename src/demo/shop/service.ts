import { isLosslessNumber, parse } from "lossless-json";
import type { PublishOptions } from "../../consumer/outgoing.js";
import type { ExchangeType } from "../../topology/arguments.js";
import type { PlannedBinding, PlannedQueue, QueueArguments, Topology } from "../../topology/plan.js";
import { isRecord } from "../../topology/validation.js";
import type { ShopConnections } from "./connections.js";

/** One service of the demo shop: its queues, its consumer and the messages that it is sent. */
export interface ShopService {
  topology: Topology;
  /** Where its failures end up, and whether the service drains that into the archive or only watches it. */
  dlq?: { name: string; archived: boolean };
  /** Starts its consumer. */
  open(connections: ShopConnections): Promise<unknown>;
  /** The failures that are there at the start. */
  backlog(): PublishOptions[];
  /** Builds its next message. `serial` counts from 1. */
  traffic(serial: number): PublishOptions;
}

/** What a service needs to name its queues and exchanges. */
export interface Naming {
  prefix: string;
  /** The shop's topic exchange. */
  exchange: string;
}

/** An exception of a simulated framework. */
export interface Fault {
  type: string;
  message: string;
}

/** An id past 2^53, which `JSON.parse` would round. */
export function longId(serial: number): bigint {
  return 7_310_442_918_004_736_001n + BigInt(serial) * 4_194_304n;
}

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

/**
 * The string or number at `path` in a JSON body, as text, so that a 64-bit id stays whole.
 * `undefined` for anything else, since the user can edit a body into any shape.
 */
export function jsonField(body: Buffer, ...path: string[]): string | undefined {
  try {
    const value = path.reduce((at, key) => (isRecord(at) ? at[key] : undefined), parse(body.toString()));
    return typeof value === "string" || isLosslessNumber(value) ? String(value) : undefined;
  } catch {
    return undefined;
  }
}
