import type { TopFailure } from "../alerts/alert.js";
import type { Stop } from "../archive/attempts.js";
import type { Model } from "../topology/model/model.js";

// Times are epoch ms. A count that is null is unknown, not zero.

/** Whether something answered when last asked. */
export interface BrokerHealth {
  ok: boolean;
  /** When `ok` last changed. */
  since: number;
  /** What happened and what to do, without a password. */
  error: string | null;
}

/** A DLQ: found in the topology, named in the config, or with dead letters in the archive. */
export interface WatchedDlq {
  vhost: string;
  name: string;
  /** Null without the management API. */
  type: string | null;
  /** The queues whose failures arrive here. */
  sources: string[];
  /** The service drains it into the archive. */
  archived: boolean;
  /** The broker says that it has no such queue. */
  missing: boolean;
  consumers: number | null;
  inBroker: number | null;
  /** Open or being replayed. */
  inArchive: number | null;
  /** `inBroker` and `inArchive` together. */
  open: number | null;
  /** Of the oldest open dead letter. For those in the broker it is a bound: the oldest is at least this old. */
  oldestAt: number | null;
  /** From the archive, and then not masked; or, masked, from the last look at a queue that is only watched. */
  topFailure: TopFailure | null;
  /** Dead letters that came in the last `Picture.arrivalWindowMs`. */
  arrivals: number | null;
}

/** A failure group with open dead letters that the archive first saw a short while ago. */
export interface NewGroup {
  queue: string;
  id: string;
  failure: TopFailure | null;
}

/** What one poll saw of a vhost. */
export interface BrokerSnapshot {
  vhost: string;
  at: number;
  /** Over AMQP. */
  broker: BrokerHealth;
  /** Null where there is none to expect: no URL was given, and nothing ever answered at the guessed one. */
  management: BrokerHealth | null;
  /** The last that the management API gave. Its counts are current only while `management.ok`. */
  model: Model | undefined;
  /** The archive could be read. */
  archiveRead: boolean;
  /** Fullest first. */
  dlqs: WatchedDlq[];
  arrivalWindowMs: number;
  newGroups: NewGroup[];
  /** The readers that wait for an operator. */
  stops: Stop[];
  /** What cannot be seen, in sentences. */
  notes: string[];
}

/** `previous` brought up to date by an attempt at time `at`, which failed if there is an `error`. */
export function healthAfter(
  previous: BrokerHealth | null | undefined,
  error: string | undefined,
  at: number,
): BrokerHealth {
  const ok = error === undefined;
  return { ok, since: previous?.ok === ok ? previous.since : at, error: error ?? null };
}

/** The model, if its counts are from this poll. */
export function currentModel({ management, model }: Pick<BrokerSnapshot, "management" | "model">): Model | undefined {
  return management?.ok ? model : undefined;
}
