import { formatDuration } from "../duration.js";
import type { Death } from "./deaths.js";
import type { Decoded } from "./decoded.js";
import type { Failure } from "./failure.js";
import { shellWord } from "./shell-word.js";

/** A message's failure in plain words. Every string holds untrusted text: escape it for where it is shown. */
export interface Explanation {
  /** What happened, and in which queue. */
  summary: string;
  /** Short facts, such as the error and the original route. */
  facts: { label: string; text: string }[];
  /** The first lines of the error's stack. */
  stack: string[];
  /** A sentence for each entry of `x-death`, by the time of its first death where that is known. */
  path: string[];
  /** What is missing, derived or easily misread. */
  notes: string[];
  advice: Advice[];
}

const STACK_LINES = 8;

/** The broker's reasons, each as what it did to the message. */
const DEATHS: ReadonlyMap<string | null, string> = new Map([
  ["rejected", "was rejected by a consumer"],
  ["expired", "expired"],
  ["maxlen", "was pushed out by the length limit"],
  ["delivery_limit", "passed the delivery limit"],
]);

const MEANINGS: ReadonlyMap<string | null, string> = new Map([
  ["rejected", "a consumer rejected or nacked it without requeueing"],
  ["expired", "its time to live ran out while it waited, which is no handler's failure"],
  ["maxlen", "the queue was at its length limit, which is no handler's failure"],
  ["delivery_limit", "it went back to the queue too often, by a requeue, a crash, a lost connection or a peek"],
  ["permanent", "the handler's error was permanent, so it got no further retry"],
  ["exhausted", "it used up its retries"],
  ["undecodable", "its body could not be parsed, so the handler did not run"],
  ["invalid", "its body did not fit the queue's schema, so the handler did not run"],
  ["unmatched", "the consumer has no route for its routing key and type, so no handler ran"],
  ["crash", "the consumer's process died again and again while it held the message"],
]);

/** `queue` is where the message sits, if that is known. */
export function explain(decoded: Decoded, queue: string | null = null): Explanation {
  const { deaths, failure } = decoded;
  const stack = failure.errorStack?.trimEnd().split(/\r?\n/) ?? [];
  const more = stack.length > STACK_LINES ? [`(${stack.length - STACK_LINES} more lines)`] : [];
  return {
    summary: summaryOf(decoded),
    facts: factsOf(decoded),
    stack: [...stack.slice(0, STACK_LINES), ...more].map((line) => line.replaceAll("\t", "  ")),
    path: inOrder(deaths).map(stepOf),
    notes: [...decoded.notes, ...caveatsOf(deaths)],
    advice: adviceFor(decoded, queue),
  };
}

function summaryOf({ deaths, failure, dialect, notes }: Decoded): string {
  const { failedQueue, reason } = failure;
  const where = failedQueue === null ? "in a queue that it does not name" : `in queue ${quoted(failedQueue)}`;
  const death = DEATHS.get(reason);
  if (death) return `This message ${death} ${where}.`;
  if (errorOf(failure) !== null || failedQueue !== null) return `This message failed ${where}.`;
  if (deaths.length > 0) return `This message was dead-lettered ${where}.`;
  if (dialect !== null || notes.length > 0) return "What can be seen of this message does not say how it failed.";
  return "This message has no failure headers: it never failed, or a client copied it here without them.";
}

function factsOf({ deaths, failure, dialect, replayCount }: Decoded): Explanation["facts"] {
  const { reason, failedAt, originalExchange, originalRoutingKey } = failure;
  const meaning = MEANINGS.get(reason);
  const hasRoute = originalExchange !== null || originalRoutingKey !== null;
  // The broker's time and count have their own meaning, which the path gives.
  const fromBroker = errorOf(failure) === null && DEATHS.has(reason);
  const facts = {
    Error: errorOf(failure),
    Reason: meaning ? `${reason}: ${meaning}` : reason,
    "Failing queue": failure.failedQueue,
    "Original route": hasRoute
      ? routeOf(originalExchange, originalRoutingKey === null ? null : [originalRoutingKey])
      : null,
    Rounds: roundsOf(deaths, failure),
    Attempts: fromBroker ? null : failure.attempts,
    "Failed at": deaths.some((death) => death.time === failedAt) && DEATHS.has(reason) ? null : failedAt,
    Host: failure.host,
    Framework: dialect,
    Replayed: replayCount > 0 ? times(replayCount) : null,
  };
  return Object.entries(facts).flatMap(([label, text]) => (text === null ? [] : [{ label, text: String(text) }]));
}

function errorOf({ errorType, errorMessage }: Failure): string | null {
  return [errorType, errorMessage].filter(Boolean).join(": ") || null;
}

/** One expiry beside one rejection may be a delayed first delivery, so only a repeated rejection shows a loop. */
function roundsOf(deaths: readonly Death[], { failedQueue }: Failure): string | null {
  const count = deaths.find(({ queue, reason }) => queue === failedQueue && reason === "rejected")?.count ?? 0;
  if (count < 2) return null;
  const waits = deaths.flatMap(({ queue, reason }) =>
    reason === "expired" && queue && queue !== failedQueue ? [quoted(queue)] : [],
  );
  return waits.length > 0 ? `${count}, in a retry loop through ${waits.join(" and ")}` : `${count}, put back each time`;
}

/** The header's order is that of the latest deaths, and on RabbitMQ 3.10 holds only for the first entry. */
export function inOrder(deaths: readonly Death[]): Death[] {
  const oldestFirst = deaths.toReversed();
  if (deaths.some(({ time }) => time === null)) return oldestFirst;
  // Times are whole seconds. In a tie, a loop has gone most often through the queue where it began.
  return oldestFirst.toSorted((a, b) => (a.time ?? "").localeCompare(b.time ?? "") || (b.count ?? 0) - (a.count ?? 0));
}

function stepOf({ queue, reason, count, exchange, routingKeys, time, originalExpiration }: Death): string {
  const what = DEATHS.get(reason) ?? `was dead-lettered${reason === null ? "" : ` (${reason})`}`;
  const often = count === null ? "" : ` ${times(count)}`;
  const when = time === null ? "" : `${count === 1 ? "" : ", first"} at ${time}`;
  const route = exchange === null && routingKeys === null ? "" : ` It came by ${routeOf(exchange, routingKeys)}.`;
  const ttl = /^\d{1,15}$/.test(originalExpiration ?? "")
    ? formatDuration(Number(originalExpiration))
    : originalExpiration;
  const lived = ttl === null ? "" : ` Its own time to live was ${ttl}.`;
  return `In ${queue === null ? "an unknown queue" : quoted(queue)} it ${what}${often}${when}.${route}${lived}`;
}

function routeOf(exchange: string | null, keys: readonly string[] | null): string {
  const named = exchange ? `exchange ${quoted(exchange)}` : "the default exchange";
  const by = exchange === null ? "an unknown exchange" : named;
  const [key, ...copies] = keys ?? [];
  const cc = copies.length > 0 ? ` (CC ${copies.map(quoted).join(", ")})` : "";
  return `${by} with ${key === undefined ? "an unknown key" : `key ${quoted(key)}`}${cc}`;
}

function caveatsOf(deaths: readonly Death[]): string[] {
  const [latest] = deaths;
  const times = deaths.map(({ time }) => time);
  const unordered = times.includes(null) || new Set(times).size < times.length;
  const looped = deaths.some(({ count }) => count !== 1);
  return [
    deaths.length > 1 && latest?.queue && `Its latest death was in ${quoted(latest.queue)}.`,
    deaths.length > 1 &&
      unordered &&
      (looped || deaths.length > 2) &&
      "The order of the path is not certain: the times do not settle it, and x-death does not keep it in a loop or on RabbitMQ 3.10.",
    deaths.some(({ count, time }) => count !== 1 && time !== null) &&
      "The broker keeps only the time of the first death in each queue, so the last one may be much later.",
    deaths.length > 0 &&
      "From RabbitMQ 4.0 on, this history starts afresh when a client republishes the message and it dies again.",
  ].filter((caveat): caveat is string => typeof caveat === "string" && caveat !== "");
}

function times(count: number): string {
  return count === 1 ? "once" : count === 2 ? "twice" : `${count} times`;
}

function quoted(name: string): string {
  return `"${name}"`;
}

/** One thing to try. `command` is for a POSIX shell, with names quoted; words in capitals are for the person to fill in. */
export interface Advice {
  text: string;
  command: string | null;
}

const BY_REASON: ReadonlyMap<string | null, string> = new Map([
  [
    "expired",
    "Check that the queue has consumers and that they keep up, or raise the time to live. If it is a wait queue, expiry is normal, and its dead-letter route should lead back to the work queue.",
  ],
  [
    "maxlen",
    "Add consumers or raise the length limit. Let the queue drain first, or a replay pushes out other messages.",
  ],
  [
    "delivery_limit",
    "Look for a consumer that crashes, times out or requeues. A crash counts against every prefetched message, so this one may be innocent.",
  ],
  ["undecodable", "Fix the publisher, or the consumer's body format. Unchanged, the message fails again."],
  ["invalid", "Fix the publisher, or the consumer's schema. Unchanged, the message fails again."],
  ["unmatched", "Add a route to the consumer, or remove the binding. Until then, the message fails again."],
  [
    "crash",
    "Find what kills the process, such as running out of memory. Until that is fixed, a replay kills it again.",
  ],
]);

/** What to try, in order. `queue` is where the message sits, if that is known. */
function adviceFor({ failure, deaths }: Decoded, queue: string | null): Advice[] {
  const { failedQueue, reason, errorType, errorMessage } = failure;
  const hasError = errorType !== null || errorMessage !== null;
  if (!hasError && failedQueue === null && deaths.length === 0) {
    return [{ text: "Look for the message's id in the logs of the program that put it there.", command: null }];
  }
  const cause =
    BY_REASON.get(reason) ??
    (hasError
      ? "Fix what the error names, or wait for it to pass."
      : "The message does not say what went wrong: look in the logs of the queue's consumer.");

  const finding =
    queue === null
      ? [{ text: "Find the dead-letter queue that holds it, and put its name for DLQ below.", command: "lazaret ls" }]
      : [];
  const to = failedQueue === null ? ["--to", "queue:NAME"] : [];
  return [
    { text: cause, command: null },
    ...finding,
    { text: "See how many others failed in the same way.", command: commandOn(queue, "peek", []) },
    {
      text:
        failedQueue === null
          ? "Then plan a replay to the queue that it failed in. Its original exchange would feed other queues too."
          : "Then plan a replay, which goes to the failing queue alone. Without --dry-run it asks, and sends.",
      command: commandOn(queue, "replay", [...to, "--dry-run"]),
    },
  ];
}

/** A name that begins with a dash goes after `--`, or it would be taken for an option. */
function commandOn(queue: string | null, name: string, options: string[]): string {
  const words = queue?.startsWith("-") ? [...options, "--", queue] : [queue ?? "DLQ", ...options];
  return ["lazaret", name, ...words].map(shellWord).join(" ");
}
