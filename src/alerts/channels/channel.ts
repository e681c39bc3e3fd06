import type { TopFailure } from "../../monitor/snapshot.js";
import type { Alert, AlertDelivery } from "../alert.js";

/** A POST of JSON to the channel's URL. */
interface Post {
  body: string;
  headers?: Record<string, string>;
}

/** How one kind of receiver wants a notice. It only builds the request. */
export interface AlertChannel<Settings> {
  /** The least time between two requests. */
  spacingMs: number;
  /** `now` is the time of this attempt. */
  render(notice: Notice, settings: Settings, now: number): Post;
}

/** The start or the end of an alert, as every channel gets it. */
export interface Notice {
  /** The same for every attempt. */
  id: string;
  event: AlertDelivery["event"];
  /** When it happened, as ISO. */
  time: string;
  alert: Alert;
  /** A link to the console. */
  link: string | null;
}

export function noticeOf(alert: Alert, event: Notice["event"], publicUrl: string | undefined): Notice {
  const time = new Date(event === "firing" ? alert.startedAt : (alert.endedAt ?? alert.startedAt)).toISOString();
  return { id: `${alert.id}-${event}`, event, time, alert, link: publicUrl ? linkTo(alert, publicUrl) : null };
}

const ABOUT_DLQS: Alert["rule"][] = ["open", "rate", "age", "newGroup"];

/** The console's page for an alert: its queue's failures where it is about a DLQ, and else the overview. */
function linkTo({ rule, vhost, queue, group }: Alert, publicUrl: string): string {
  const home = `${publicUrl.replace(/\/+$/, "")}/#/`;
  if (vhost === null || queue === null || !ABOUT_DLQS.includes(rule)) return home;
  const query = new URLSearchParams({ vhost, queue, ...(group !== null && { group }) });
  return `${home}failures?${query.toString().replaceAll("+", "%20")}`;
}

/** Such as `TypeError: order # has no total (in "orders")`. */
export function describeFailure({ errorType, pattern, reason, failedQueue, among }: TopFailure): string {
  const what = [errorType, pattern].filter((part) => part).join(": ") || (reason ?? "no failure is recorded");
  const failure = failedQueue === null ? what : `${what} (in "${failedQueue}")`;
  return among === undefined ? failure : `${failure}, among the first ${among.toLocaleString("en-US")}`;
}

/** Untrusted text as one line of at most `most` characters, with nothing in it that reorders text. */
export function oneLine(text: string, most: number): string {
  const line = text.replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]+/gu, " ");
  return (line.length > most ? `${line.slice(0, most - 1)}…` : line).toWellFormed();
}
