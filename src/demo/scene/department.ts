import type { PublishOptions } from "../../consumer/outgoing.js";
import type { Topology } from "../../topology/plan.js";
import type { Crew } from "./crew.js";

/** One part of the live shop: its queues, its consumer and what it is sent. */
export interface Department {
  topology: Topology;
  /** Where its failures end up, and whether the service drains that into the archive or only watches it. */
  dlq?: { name: string; archived: boolean };
  /** Starts its consumer. */
  open(crew: Crew): Promise<unknown>;
  /** The failures that are there at the start. */
  backlog(): PublishOptions[];
  /** Its message number `serial`, counted from 1. */
  traffic(serial: number): PublishOptions;
}

/** What a department needs to name its objects. */
export interface Naming {
  prefix: string;
  /** The shop's topic exchange. */
  exchange: string;
}

/** An id past 2^53, which `JSON.parse` would round. */
export function longId(serial: number): bigint {
  return 7_310_442_918_004_736_001n + BigInt(serial) * 4_194_304n;
}
