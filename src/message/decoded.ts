import { type Death, type HeaderValues, isPlausibleTime, readDeaths, textOrNull } from "./deaths.js";
import type { Dialect, FrameworkRecord } from "./dialects/dialect.js";
import { attempt, Unreadable } from "./dialects/formats/unreadable.js";
import { nameOrNull } from "./dialects/formats/values.js";
import { DIALECTS } from "./dialects/list.js";
import { believedOwner, type Failure, readFailure, UNKNOWN_FAILURE } from "./failure.js";
import { type MessageFormats, NO_FORMATS } from "./formats.js";
import { HEADER, readCount } from "./headers.js";
import { arrivalKeyOf, type MessageView, REPLAY_EXCHANGE_PREFIX, type WireMessage } from "./message.js";

export type { MessageView };

/** What a message says about its own failure. It is safe for JSON, and what is unknown is `null`. */
export interface Decoded {
  deaths: Death[];
  failure: Failure;
  /** The framework whose message this is. */
  dialect: string | null;
  /** How often Lazaret has replayed it. */
  replayCount: number;
  /** Sentences that say what in `failure` is derived or uncertain. */
  notes: string[];
}

export function viewOfWire(message: WireMessage, queue: string | null): MessageView {
  const { properties, body, exchange } = message;
  const routingKey = arrivalKeyOf(message);
  return { headers: properties.headers.toObject(), properties: properties.values(), body, exchange, routingKey, queue };
}

/** Never throws, whatever the headers and the body hold. */
export function decodeMessage(view: MessageView, formats: MessageFormats = NO_FORMATS): Decoded {
  return decodedOf(lastFailureOf(view, formats));
}

export function decodedOf({ deaths, failure, dialect, notes, headers }: LastFailure): Decoded {
  const replayCount = readCount(headers[HEADER.replayCount]);
  const wrongTime = failureTimes({ deaths, failure }).find((time) => !isPlausibleTime(time));
  const doubts = wrongTime
    ? [`The time ${wrongTime} is implausible: a clock was wrong, or a shovel or client mixed seconds and milliseconds.`]
    : [];
  return { deaths, failure, dialect, replayCount, notes: [...notes, ...doubts] };
}

/** Every time at which the message is recorded to have failed, as ISO. */
export function failureTimes({ deaths, failure }: Pick<Decoded, "deaths" | "failure">): string[] {
  const times = failure.failedAt === null ? [] : [failure.failedAt];
  for (const { time } of deaths) if (time !== null) times.push(time);
  return times;
}

/** A message's most recent failure. Records that are left over from earlier failures are ignored. */
export interface LastFailure {
  /** Those of the outer message, where there is an envelope. */
  deaths: Death[];
  failure: Failure;
  /** `null` only where no dialect recognises the message. */
  dialect: string | null;
  notes: string[];
  /** The message's own headers, which may be inside an envelope. */
  headers: HeaderValues;
  /** What to do when no failing queue is known. */
  advice: string | undefined;
}

interface DialectRecord extends FrameworkRecord {
  dialect: Dialect;
}

/** An envelope can hold megabytes of error text, and callers keep many failures at once. */
const MAX_TEXT = 65_536;

/** Compares our headers, each framework's record and `x-death`, and takes the one that describes the last failure. */
export function lastFailureOf(view: MessageView, formats: MessageFormats = NO_FORMATS): LastFailure {
  const deaths = readDeaths(view.headers);
  const fromHeaders = readFailure(view.headers, deaths);
  // In a tie the config's dialects are believed, since a framework may use some of the same headers.
  const records: DialectRecord[] = [];
  for (const dialects of [formats.dialects, DIALECTS]) {
    for (const dialect of dialects) if (dialect.recognises(view)) records.push(readRecord(dialect, view));
  }
  const record = records.length > 1 ? records.sort(latestFirst)[0] : records[0];
  if (!record)
    return { deaths, failure: fromHeaders, dialect: null, notes: [], headers: view.headers, advice: undefined };

  const { name } = record.dialect;
  const headers = record.innerHeaders ?? view.headers;
  const death = finalDeath(deaths[0], view, record);
  const laterSource = isOursLater(view, fromHeaders, record)
    ? "a Lazaret consumer"
    : brokerIfLater(record, death, fromHeaders);
  if (laterSource !== null) {
    const notes = hasError(record) ? [`Its ${name} error is left over: ${laterSource} recorded a later failure.`] : [];
    return { deaths, failure: fromHeaders, dialect: name, notes, headers, advice: undefined };
  }

  const notes = [...(record.notes ?? [])];
  const isDeadLettered = record.ending === "reject" || (death !== undefined && !movedAfter(record, death));
  if (isDeadLettered && record.ending === "republish") {
    notes.push("The broker has also dead-lettered it from that queue, so the error may be of an earlier failure.");
  }
  const failure = withOrigin(overlay(isDeadLettered ? fromHeaders : UNKNOWN_FAILURE, record.failure), headers);
  return { deaths, failure, dialect: name, notes, headers, advice: record.advice };
}

function readRecord(dialect: Dialect, view: MessageView): DialectRecord {
  const record = attempt(() => dialect.read(view));
  if (!(record instanceof Unreadable)) return { ...record, dialect };
  const note = `Its ${dialect.name} record could not be read: ${record.message}.`;
  return { dialect, ending: "reject", failure: {}, notes: [note], advice: `${note} Use the option "to".` };
}

function hasError({ failure }: DialectRecord): boolean {
  return Boolean(failure.errorType ?? failure.errorMessage);
}

function latestFirst(a: DialectRecord, b: DialectRecord): number {
  const ahead = (test: (record: DialectRecord) => boolean): number => Number(test(b)) - Number(test(a));
  return (
    ahead(({ isLatest }) => isLatest === true) ||
    ahead(({ ending }) => ending === "republish") ||
    (b.failure.failedAt ?? "").localeCompare(a.failure.failedAt ?? "") ||
    ahead(hasError)
  );
}

/**
 * The latest `x-death` entry, if it shows that a consumer's failure may have sent the message here. An expiry does not
 * contradict a framework's record: it is a delay before the failure, or an error queue's TTL after it.
 */
function finalDeath(death: Death | undefined, { queue }: MessageView, { dialect }: DialectRecord): Death | undefined {
  if (!death?.queue || death.queue === queue || dialect.errorQueue?.test(death.queue)) return undefined;
  return death.reason === "rejected" || death.reason === "delivery_limit" ? death : undefined;
}

/** Whether the framework moved the message after this death. A death's time is in whole seconds. */
function movedAfter({ isLatest, failure: { failedAt } }: DialectRecord, { time }: Death): boolean {
  return isLatest === true || Boolean(failedAt && time && failedAt >= time);
}

function brokerIfLater(record: DialectRecord, death: Death | undefined, fromHeaders: Failure): string | null {
  const { failedQueue, failedAt } = record.failure;
  if (record.ending === "reject") {
    return failedQueue && fromHeaders.failedQueue && failedQueue !== fromHeaders.failedQueue ? "the broker" : null;
  }
  if (!death || movedAfter(record, death)) return null;
  return failedQueue !== death.queue || (failedAt && death.time) ? "the broker" : null;
}

function isOursLater({ headers, queue }: MessageView, ours: Failure, record: DialectRecord): boolean {
  // Only our own headers give `readFailure` an error.
  if (ours.errorType === null) return false;
  if (record.ending === "reject") return true;
  const { failedAt } = record.failure;
  if (failedAt && ours.failedAt) return ours.failedAt > failedAt;
  return queue === null ? !record.isLatest : headers[HEADER.parkedIn] === queue;
}

function overlay(base: Failure, found: Partial<Failure>): Failure {
  const failure: Record<keyof Failure, unknown> = { ...base };
  for (const key of Object.keys(found) as (keyof Failure)[]) {
    const value = found[key];
    if (value !== undefined) failure[key] = typeof value === "string" ? value.slice(0, MAX_TEXT) : value;
  }
  return failure as Failure;
}

/** After a replay, a framework records our route as the original one. Our headers still have the real one. */
function withOrigin(failure: Failure, headers: HeaderValues): Failure {
  const { originalExchange: exchange } = failure;
  const replayedTo = exchange?.startsWith(REPLAY_EXCHANGE_PREFIX)
    ? exchange.slice(REPLAY_EXCHANGE_PREFIX.length)
    : null;
  const failedQueue = failure.failedQueue ?? nameOrNull(replayedTo);
  const result = { ...failure, failedQueue, originalExchange: replayedTo === null ? exchange : null };
  if (failedQueue === null || believedOwner(headers) !== failedQueue) return result;
  return {
    ...result,
    originalExchange: textOrNull(headers[HEADER.exchange]),
    originalRoutingKey: textOrNull(headers[HEADER.routingKey]) ?? result.originalRoutingKey,
  };
}
