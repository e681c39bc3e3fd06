import type { Approval } from "../archive/approvals.js";
import type { Stop } from "../archive/attempts.js";
import type { RuleStatus } from "../jobs/rules/rules.js";
import type { Group } from "../message/group.js";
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

/** A failure group, and how many open dead letters are in it. */
export interface TopFailure extends Group {
  count: number;
  /** Where a look counted it: how many messages that read, from the head of the queue. */
  among?: number;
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
  /** When the oldest open dead letter failed. For messages in the broker, it is known only to be at least this old. */
  oldestAt: number | null;
  /** Unmasked if it comes from the archive. For a watched queue it comes from the last look, and is masked. */
  topFailure: TopFailure | null;
  /** Dead letters that arrived in the last `BrokerSnapshot.arrivalWindowMs`. */
  arrivals: number | null;
  /** For a queue of a replay rule: the same figures without the dead letters that a rule will still retry. */
  withoutRetries?: DlqFigures;
}

export type DlqFigures = Pick<WatchedDlq, "inBroker" | "inArchive" | "open" | "oldestAt" | "topFailure" | "arrivals">;

/** A failure group that the archive first saw a short while ago, with open dead letters that no rule will retry. */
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
  /** Null if no management API is expected: no URL was given, and the guessed one has never answered. */
  management: BrokerHealth | null;
  /** From the management API's last answer. Its counts are current only while `management.ok`. */
  model: Model | undefined;
  /** The archive could be read. */
  archiveRead: boolean;
  /** Fullest first. */
  dlqs: WatchedDlq[];
  arrivalWindowMs: number;
  newGroups: NewGroup[];
  /** The queues whose reading has stopped until an operator resumes it. */
  stops: Stop[];
  /** The changes that wait for a second person, unmasked. */
  approvals: Approval[];
  /** The vhost's replay rules, unmasked. Empty if the archive could not be read. */
  rules: RuleStatus[];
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

/** Copies only the fields of `Group`, since an alert sends its failure to the channels as it is. */
export function topFailureOf({ id, failedQueue, errorType, pattern, reason }: Group, count: number): TopFailure {
  return { id, failedQueue, errorType, pattern, reason, count };
}
