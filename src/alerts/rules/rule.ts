import { type BrokerHealth, type BrokerSnapshot, currentModel, type WatchedDlq } from "../../monitor/snapshot.js";
import type { ModelQueue } from "../../topology/model/queue.js";
import type { AlertSubject, TopFailure } from "../alert.js";

/** A subject for which a rule's condition holds. */
export interface AlertFinding extends AlertSubject {
  summary: string;
  failure?: TopFailure | null;
  /** The next poll should know its top failure, so its alert does not start at the first sight of it. */
  early?: boolean;
  /** In place of the rule's own. */
  advice?: string | null;
}

/** What the rules judge: the latest poll of one vhost, and the archive's health at that time. */
export interface AlertInput {
  picture: BrokerSnapshot;
  archive: BrokerHealth;
}

/** A pure judgement of one poll. Timing, storms and sending are not its concern. */
export interface AlertRule<Settings> {
  /** Ends the sentence "Too many alerts to send one by one: 12 more for …". */
  about: string;
  advice: string;
  find(evidence: AlertInput, settings: Settings): AlertFinding[];
  /** Whether no finding for this subject means that all is well, and not that something could not be seen. */
  sees(evidence: AlertInput, subject: AlertSubject, settings: Settings): boolean;
}

export function inQueue({ vhost }: BrokerSnapshot, queue: string, what: string): AlertFinding {
  return { vhost, queue, group: null, summary: `"${queue}" in vhost "${vhost}" ${what}` };
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}

const indexes = new WeakMap<BrokerSnapshot, Map<string | null, WatchedDlq>>();

export function dlqOf(picture: BrokerSnapshot, { queue }: AlertSubject): WatchedDlq | undefined {
  const index = indexes.get(picture) ?? new Map(picture.dlqs.map((dlq) => [dlq.name, dlq]));
  indexes.set(picture, index);
  return index.get(queue);
}

/** Whether a queue that is no longer among the DLQs is known to be deleted or empty. */
export function isGone(picture: BrokerSnapshot, subject: AlertSubject): boolean {
  return picture.archiveRead && isDeletedOr(picture, subject, ({ counts }) => counts.messages === 0);
}

/** False whenever the management API did not answer. */
export function isDeletedOr(
  picture: BrokerSnapshot,
  subject: AlertSubject,
  test: (queue: ModelQueue) => boolean,
): boolean {
  const model = currentModel(picture);
  const queue = model?.queues.get(subject.queue ?? "");
  return model !== undefined && (queue === undefined || test(queue));
}
