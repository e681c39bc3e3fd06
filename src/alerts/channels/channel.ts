import type { TopFailure } from "../../monitor/snapshot.js";
import type { Alert, AlertDelivery } from "../alert.js";

/** `retry`: it may work later. `refused`: the same request will never work. An error holds no secret. */
export type SendOutcome =
  { result: "sent" } | { result: "refused"; error: string } | { result: "retry"; error: string; afterMs: number };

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
  /** Whether the channel was sent this start before, and a snooze has ended since. */
  isRepeat: boolean;
  /** When it happened, as ISO. */
  time: string;
  alert: Alert;
  /** A link to the console. */
  link: string | null;
}

/** `earlier` is how many notices of the same event the channel has had. Each gets an id of its own. */
export function noticeOf(alert: Alert, event: Notice["event"], publicUrl: string | undefined, earlier = 0): Notice {
  const time = new Date(event === "firing" ? alert.startedAt : (alert.endedAt ?? alert.startedAt)).toISOString();
  const isRepeat = earlier > 0;
  const id = `${alert.id}-${event}${isRepeat ? `-${earlier + 1}` : ""}`;
  return { id, event, isRepeat, time, alert, link: publicUrl ? linkTo(alert, publicUrl) : null };
}

/** What a person reads of a notice: a title, and the lines below it. All of it is untrusted text. */
export function textOf({ event, isRepeat, alert }: Notice): { title: string; lines: string[] } {
  const failure = alert.failure ? [`Top failure: ${describeFailure(alert.failure)}`] : [];
  if (event === "resolved") return { title: `Resolved: ${alert.summary}`, lines: failure };
  const title = `${isRepeat ? "Still firing after a snooze" : "Alert"} (${alert.severity}): ${alert.summary}`;
  return { title, lines: [...failure, alert.advice] };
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
