import { MONTHS } from "./time.js";
import { bytesOf, CUT_OFF, OPAQUE, SHORTENED, type Table, type Value, wholeNumberOf } from "./value.js";

/** Text without quotes, in a form that would have quoted a string. An integer past 2^53 is a bigint. */
export function literalOf(text: string): Value {
  if (/^(null|NULL|nil|None|:?undefined|<nil>)$/.test(text)) return null;
  if (/^([tT]rue|[fF]alse)$/.test(text)) return text.toLowerCase() === "true";
  const digits = /^(-?\d{1,40}|0x[\da-f]{1,16})[Ln]?$/.exec(text)?.[1];
  if (digits) return Number.isSafeInteger(Number(digits)) ? Number(digits) : BigInt(digits);
  if (/^-?\d{1,40}(\.\d{1,40})?(e[+-]?\d{1,3})?$/i.test(text)) return Number(text);
  if (/^(\.\.\.|…|\*RECURSION\*)/.test(text)) return SHORTENED;
  const buffer = /^<Buffer ([\da-f ]*)(\.\.\.)?/.exec(text);
  if (buffer) return buffer[2] ? SHORTENED : Buffer.from((buffer[1] ?? "").replaceAll(" ", ""), "hex");
  return wordOf(text.replace(/^:(?=\w+$)/, ""));
}

/** Text in a form that quotes nothing. */
export function wordOf(text: string): Value {
  if (text === "<nil>") return null;
  if (/^(\[B@[\da-f]+|System\.Byte\[\]|System\.Collections\.\S+)$/.test(text)) return OPAQUE;
  // Go's %s, given something that is not a string.
  return /^%!s\(\w+=(.*)\)$/.exec(text)?.[1] ?? text;
}

/** What `name(...)` or `name{...}` stands for. Unnamed arguments are in `items`, and named ones in `named`. */
export function callOf(name: string, items: Value[], named: Table): Value {
  if (/^(datetime\.)?datetime$/.test(name)) {
    const zone = named.get("tzinfo");
    return timeText(items.slice(0, 6), zone === undefined ? "" : zoneOf(zone));
  }
  if (name === "time.struct_time") return timeText([...named.values()].slice(0, 6), "");
  if (name === "time.Date") {
    const month = MONTHS.indexOf(String(items[1]).replace("time.", "").slice(0, 3)) + 1;
    return timeText([items[0] ?? null, month || (items[1] ?? null), ...items.slice(2, 6)], zoneOf(items[7] ?? null));
  }
  if (name === "datetime.timedelta") {
    return Number(named.get("days") ?? items[0] ?? 0) * 86_400 + Number(named.get("seconds") ?? items[1] ?? 0);
  }
  if (name === "datetime.timezone") return items[0] ?? null;
  // The length that var_dump prints, without the value that should follow it.
  if (name === "string" || name === "array") return CUT_OFF;
  if (name === "tzutc") return "UTC";
  if (/^\[\](uint8|byte)$/.test(name)) return bytesOf(items) ?? SHORTENED;
  if (named.size > 0) return named;
  return items.length === 1 && !name.startsWith("[]") ? (items[0] ?? null) : items;
}

/** A zone as `readTime` takes it, from its name or its offset in seconds. */
function zoneOf(zone: Value): string {
  if (typeof zone === "number" && Math.abs(zone) < 86_400) {
    return `${zone < 0 ? "-" : "+"}${new Date(Math.abs(zone) * 1000).toISOString().slice(11, 16)}`;
  }
  if (typeof zone !== "string") return "unknown";
  return /\butc\b/i.test(zone) ? "UTC" : zone.replace(/^time\./, "");
}

function timeText(parts: Value[], zone: string): Value {
  const numbers = parts.map(wholeNumberOf);
  if (numbers.length < 3 || numbers.includes(null)) return SHORTENED;
  const part = (index: number): string => String(numbers[index] ?? 0).padStart(index === 0 ? 4 : 2, "0");
  return `${part(0)}-${part(1)}-${part(2)} ${part(3)}:${part(4)}:${part(5)} ${zone}`.trim();
}
