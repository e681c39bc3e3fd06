import { type Value, wholeNumberOf } from "./value.js";

export const MONTHS: readonly string[] = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

/** The unambiguous zone names, by their offset in hours. CST, IST, BST, PST and AST each stand for several offsets. */
const ZONES: ReadonlyMap<number, readonly string[]> = new Map([
  [-10, ["HST"]],
  [-7, ["PDT"]],
  [-6, ["MDT"]],
  [-5, ["EST"]],
  [-4, ["EDT"]],
  [-3, ["BRT", "ART"]],
  [0, ["Z", "UTC", "GMT", "WET"]],
  [1, ["WEST", "CET", "WAT"]],
  [2, ["CEST", "EET", "SAST"]],
  [3, ["EEST", "MSK", "TRT", "EAT"]],
  [5, ["PKT"]],
  [7, ["ICT", "WIB"]],
  [8, ["SGT", "HKT", "AWST"]],
  [9, ["JST", "KST"]],
  [10, ["AEST"]],
  [11, ["AEDT"]],
  [12, ["NZST"]],
  [13, ["NZDT"]],
]);

const NUMERIC = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(\.\d{1,9})? ?(.{0,60})$/;
const JAVA = /^\w{3} (\w{3}) (\d\d) (\d\d:\d\d:\d\d) (\S{1,20}) (\d{4})$/;

/** The last second of the year 9999. A larger number is not a time in seconds. */
const LATEST = 253_402_300_799;

/** An instant, or null where the text does not fix one. `doubt` is a sentence for the reader. */
export interface PastedTime {
  time: Date | null;
  doubt?: string;
}

/** Reads a time from epoch seconds, from a language's text for one, or from a client's object around either. */
export function readTime(value: Value): PastedTime {
  if (value instanceof Map) {
    const date = value.get("date");
    const zone = value.get("timezone");
    if (typeof date === "string" && typeof zone === "string") return readTime(`${date} ${zone}`);
    const inner = ["value", "timestamp", "UnixTime", "unixTime"].find((key) => value.has(key));
    return readTime(inner ? (value.get(inner) ?? null) : "an object");
  }
  const seconds = wholeNumberOf(value);
  if (seconds !== null && seconds <= LATEST) return { time: new Date(seconds * 1000) };
  // Jackson writes a Date as milliseconds, and an AMQP timestamp has whole seconds.
  if (seconds !== null && seconds % 1000 === 0 && seconds / 1000 <= LATEST) return { time: new Date(seconds) };
  if (value === null) return { time: null };
  const text = typeof value === "object" ? "an object" : String(value).replace(/\s+/g, " ");
  const java = JAVA.exec(text);
  const month = String(MONTHS.indexOf(java?.[1] ?? "") + 1).padStart(2, "0");
  const [, day, clock, fraction = "", zone = ""] =
    NUMERIC.exec(java ? `${java[5]}-${month}-${java[2]} ${java[3]} ${java[4]}` : text) ?? [];
  const wall = new Date(`${day}T${clock}${fraction.slice(0, 4)}Z`);
  // Date would take 30 February for a day in March.
  if (Number.isNaN(wall.getTime()) || !wall.toISOString().startsWith(`${day}T`)) {
    return { time: null, doubt: `A time is unknown, because its form is not understood: ${text.slice(0, 60)}.` };
  }
  if (zone === "") return { time: wall, doubt: "The times have no zone. They are read as UTC, which pika uses." };
  const minutes = offsetOf(zone);
  if (minutes !== null) return { time: new Date(wall.getTime() - minutes * 60_000) };
  return {
    time: null,
    doubt: `The time ${day} ${clock} ${zone} is uncertain, and left unknown: the zone "${zone}" is ambiguous. Print it in UTC.`,
  };
}

function offsetOf(zone: string): number | null {
  const [, sign, hours, minutes = "0"] = /^(?:GMT|UTC)?([+-])([01]\d):?([0-5]\d)?(?: |$)/.exec(zone) ?? [];
  if (sign) return (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes));
  for (const [offset, names] of ZONES) if (names.includes(zone)) return offset * 60;
  return null;
}
