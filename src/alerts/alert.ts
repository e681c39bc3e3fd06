import type { TopFailure } from "../monitor/snapshot.js";
import type { AlertSeverity, RuleName } from "./config.js";

/** What an alert is about. A part that does not apply is null. */
export interface AlertSubject {
  vhost: string | null;
  queue: string | null;
  /** A failure group's id. */
  group: string | null;
}

/** One period during which a rule's condition held. It contains no secret and no message body. Times are epoch ms. */
export interface Alert extends AlertSubject {
  id: string;
  rule: RuleName | "test";
  severity: AlertSeverity;
  /**
   * - `single`: sent by itself.
   * - `folded`: part of a storm, so not sent.
   * - `storm`: sent in place of the folded alerts that have its rule, its severity and its `audience`.
   */
  kind: "single" | "folded" | "storm";
  /** What is wrong, as last seen. Untrusted text, since it names queues. */
  summary: string;
  /** What to do about it. */
  advice: string;
  /** Already masked. */
  failure: TopFailure | null;
  startedAt: number;
  /** Null while it fires. */
  endedAt: number | null;
  deliveries: AlertDelivery[];
  /** Of a storm: the channels with a scope that take all of its folded alerts. Default: none. */
  audience?: string[];
  /** Set if channels have scopes, and none of them took it. */
  unrouted?: boolean;
}

/** The start or the end of an alert, on its way to one channel. */
export interface AlertDelivery {
  /** The channel's name. */
  channel: string;
  event: "firing" | "resolved";
  state: "pending" | "sent" | "failed";
  attempts: number;
  /** When it was queued. */
  queuedAt: number;
  /** While pending, it is not tried before this time. */
  dueAt: number;
  /** Why the last attempt failed. */
  error: string | null;
}

export function isPending({ deliveries }: Alert): boolean {
  return deliveries.some(({ state }) => state === "pending");
}

/** Parses an alert as the archive stores it. */
export function parseAlert(content: string): Alert {
  return JSON.parse(content) as Alert;
}
