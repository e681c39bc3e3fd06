import { parseDuration } from "../../duration.js";
import { LazaretError } from "../../errors.js";

const TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:?\d\d)?)?$/i;

/** The epoch milliseconds of a duration before `now`, or of an ISO time, which without a zone is local. */
export function parseSince(text: string, now: number): number {
  if (/^[\d.]+ ?[a-z]*$/i.test(text.trim())) return now - parseDuration(text, "since");
  const [, date, clock = "00:00", zone = ""] = TIME.exec(text.trim()) ?? [];
  const time = Date.parse(`${date}T${clock}${zone.toUpperCase()}`);
  // Date.parse takes 30 February as a day in March.
  if (date && !Number.isNaN(time) && new Date(date).toISOString().startsWith(date)) return time;
  throw new LazaretError(
    "INVALID_INPUT",
    `since must be a duration such as "2h", or a time such as "2026-01-31T08:00Z", not ${JSON.stringify(text)}.`,
  );
}
