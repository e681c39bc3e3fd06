/** One entry of `x-death`: all the deaths of a message in one queue for one reason. What is unknown is `null`. */
export interface Death {
  queue: string | null;
  /** `rejected`, `expired`, `maxlen` or `delivery_limit`. */
  reason: string | null;
  count: number | null;
  /** The route and the time are those of the first of these deaths. */
  exchange: string | null;
  routingKeys: string[] | null;
  time: string | null;
  originalExpiration: string | null;
}

/** Decoded headers, from the wire or from a paste. Any value can have any type. */
export type HeaderValues = Readonly<Record<string, unknown>>;

export function textOrNull(value: unknown): string | null {
  return typeof value === "string" ? value : null;
}

export function isTable(value: unknown): value is HeaderValues {
  return Object.prototype.toString.call(value) === "[object Object]";
}

const DAY = /(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31/;
/** A time that `toISOString` would give back unchanged, apart from those on 29 February. */
const NORMAL_TIME = new RegExp(`^\\d{4}-(?:${DAY.source})T(?:[01]\\d|2[0-3]):[0-5]\\d:[0-5]\\d\\.\\d{3}Z$`);

/** A Date, epoch seconds or an ISO time, as ISO with milliseconds. */
export function timeOrNull(value: unknown): string | null {
  if (typeof value === "string" && NORMAL_TIME.test(value)) return value;
  const isIso = typeof value === "string" && /^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:?\d\d)$/.test(value);
  const time = typeof value === "number" ? new Date(value * 1000) : isIso ? new Date(value) : value;
  return time instanceof Date && !Number.isNaN(time.getTime()) ? time.toISOString() : null;
}

const EARLIEST = Date.UTC(2000, 0);
const YEAR_MS = 365 * 86_400_000;

/** Whether an ISO time can be that of a failure. Seconds that were taken for milliseconds, or the reverse, cannot. */
export function isPlausibleTime(time: string): boolean {
  const ms = Date.parse(time);
  return ms >= EARLIEST && ms <= Date.now() + YEAR_MS;
}

/** The entries of `x-death`, in its order: the latest death first. */
export function readDeaths(headers: HeaderValues): Death[] {
  const entries = headers["x-death"];
  if (!Array.isArray(entries)) return [];
  return entries.filter(isTable).map((entry) => {
    const keys = entry["routing-keys"];
    return {
      queue: textOrNull(entry.queue),
      reason: textOrNull(entry.reason),
      count: typeof entry.count === "number" ? entry.count : null,
      exchange: textOrNull(entry.exchange),
      routingKeys: Array.isArray(keys) ? keys.filter((key) => typeof key === "string") : null,
      time: timeOrNull(entry.time),
      originalExpiration: textOrNull(entry["original-expiration"]),
    };
  });
}

/** The entry of the message's very first death. */
export function firstDeath(deaths: readonly Death[], headers: HeaderValues): Death | undefined {
  const { "x-first-death-queue": queue, "x-first-death-reason": reason } = headers;
  return deaths.find((death) => death.queue === queue && death.reason === reason);
}

/**
 * The death that says where the message failed: the newest that a consumer caused, or else the latest of all.
 * No fixed index is right, since a retry loop puts its wait queue first or last.
 */
export function failingDeath(deaths: readonly Death[], headers: HeaderValues): Death | undefined {
  if (deaths.length < 2) return deaths[0]?.queue === null ? undefined : deaths[0];
  const named = deaths.filter((death) => death.queue !== null);
  const failures = named.filter((death) => death.reason === "rejected" || death.reason === "delivery_limit");
  if (failures.length === 0 || failures[0] === named[0]) return named[0];
  // Past index 0, RabbitMQ 3.10 keeps no order. Times are whole seconds, so in a tie the first death is the older.
  const first = firstDeath(deaths, headers);
  const newestFirst = (a: Death, b: Death): number =>
    (b.time ?? "").localeCompare(a.time ?? "") || Number(a === first) - Number(b === first);
  return failures.toSorted(newestFirst)[0];
}
