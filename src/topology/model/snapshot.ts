import type { Settings } from "../effective.js";
import type { Policy } from "../policy.js";

/** One vhost as plain data, from the management API or from a definitions file. */
export interface Snapshot {
  source: "broker" | "file";
  vhost: string;
  /** Such as "4.2.5". */
  brokerVersion: string;
  queues: SnapshotQueue[];
  /** The built-in exchanges need not be listed. */
  exchanges: SnapshotExchange[];
  /** Without those of the default exchange. In a file, either end may be undeclared. */
  bindings: SnapshotBinding[];
  policies: Policy[];
  operatorPolicies: Policy[];
  /** In files: the policies that a later, different one of the same name replaces. */
  replacedPolicies?: ReplacedPolicy[];
  /** The broker's metrics collector is off, so any queue may have consumers that are not reported. */
  consumersHidden?: boolean;
  /** What the source could not tell, in sentences. */
  notes: string[];
}

/** Where a file declares something. */
export interface Location {
  file: string;
  line: number;
}

export interface ReplacedPolicy {
  policy: Policy;
  isOperatorPolicy: boolean;
  location: Location;
  replacedAt: Location;
}

export interface SnapshotQueue {
  name: string;
  /** "classic", "quorum", "stream", or a plugin's own. */
  type: string;
  durable: boolean;
  autoDelete: boolean;
  exclusive: boolean;
  arguments: Settings;
  /** The names of the policies that the broker last said apply; null for none. Absent when it has not said. */
  reported?: { policy: string | null; operatorPolicy: string | null };
  counts: Counts;
  location?: Location;
}

/** The broker's counts lag by up to ten seconds. One that is absent is unknown, not zero. */
export interface Counts {
  /** Ready, unacked and held together. */
  messages?: number;
  ready?: number;
  unacked?: number;
  /** Dead letters that at-least-once dead-lettering has not delivered yet: the API's `messages_dlx`. */
  held?: number;
  consumers?: number;
  /** The consumers other than Lazaret's own scans and archiver. Where it is absent, all of `consumers` count. */
  otherConsumers?: number;
  autoAckConsumers?: number;
  /** Deliveries to any client, since the broker's statistics began. Absent also where there were none. */
  delivered?: number;
  /** Messages a second. Absent also for a queue with no recent traffic. */
  ackRate?: number;
  redeliverRate?: number;
}

interface SnapshotExchange {
  name: string;
  type: string;
  arguments: Settings;
  /** The name of the policy that the broker says applies; null for none. Absent in a file. */
  reportedPolicy?: string | null;
  location?: Location;
}

export interface SnapshotBinding {
  source: string;
  destination: string;
  destinationType: "queue" | "exchange";
  routingKey: string;
  arguments: Settings;
  location?: Location;
}
