import {
  type BrokerHealth,
  type BrokerSnapshot,
  currentModel,
  type TopFailure,
  type WatchedDlq,
} from "../../monitor/snapshot.js";
import type { ModelQueue } from "../../topology/model/queue.js";
import type { AlertSubject } from "../alert.js";

/** A subject for which a rule's condition holds. */
export interface AlertFinding extends AlertSubject {
  summary: string;
  failure?: TopFailure | null;
  /** Delays the alert by one poll, because the next poll should know the top failure, or confirm the count. */
  early?: boolean;
  /** A lesser form of the condition. An alert that also saw the full one ends with the text of that. */
  lesser?: boolean;
  /** Replaces the rule's own advice. */
  advice?: string | null;
}

/** What a rule gets: the latest poll of one vhost, and the archive's health at that time. */
export interface AlertInput {
  snapshot: BrokerSnapshot;
  archive: BrokerHealth;
}

/** A pure function of one poll. The `Tracker` handles timing and storms, and the `Outbox` does the sending. */
export interface AlertRule<Settings> {
  /** Ends the sentence "Too many alerts to send one by one: 12 more for …". */
  about: string;
  advice: string;
  /** Its condition cannot come back, so the alert does not wait for `resolveAfter`. */
  endsAtOnce?: boolean;
  find(input: AlertInput, settings: Settings): AlertFinding[];
  /** Whether this poll could observe the subject. If not, the lack of a finding does not end its alert. */
  canObserve(input: AlertInput, subject: AlertSubject, settings: Settings): boolean;
}

export function inQueue({ vhost }: BrokerSnapshot, queue: string, what: string): AlertFinding {
  return { vhost, queue, group: null, summary: `"${queue}" in vhost "${vhost}" ${what}` };
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}

/** One poll can miscount such a queue while a rule replays from it and more letters arrive. */
export function hasReplayRule(dlq: WatchedDlq): boolean {
  return dlq.withoutRetries !== undefined;
}

const indexes = new WeakMap<BrokerSnapshot, Map<string | null, WatchedDlq>>();

export function dlqOf(snapshot: BrokerSnapshot, { queue }: AlertSubject): WatchedDlq | undefined {
  const index = indexes.get(snapshot) ?? new Map(snapshot.dlqs.map((dlq) => [dlq.name, dlq]));
  indexes.set(snapshot, index);
  return index.get(queue);
}

/** Whether the subject's DLQ passes `test` or, if it is no longer among the DLQs, is known to be deleted or empty. */
export function isGoneOr(snapshot: BrokerSnapshot, subject: AlertSubject, test: (dlq: WatchedDlq) => boolean): boolean {
  const dlq = dlqOf(snapshot, subject);
  if (dlq) return test(dlq);
  return snapshot.archiveRead && isDeletedOr(snapshot, subject, ({ counts }) => counts.messages === 0);
}

/** Whether the subject's queue is deleted or passes `test`. False if the management API did not answer. */
export function isDeletedOr(
  snapshot: BrokerSnapshot,
  subject: AlertSubject,
  test: (queue: ModelQueue) => boolean,
): boolean {
  const model = currentModel(snapshot);
  const queue = model?.queues.get(subject.queue ?? "");
  return model !== undefined && (queue === undefined || test(queue));
}
