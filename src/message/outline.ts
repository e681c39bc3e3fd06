import { DIALECTS } from "./dialects/list.js";
import { endOfValue } from "./field-value.js";
import type { MessageFormats } from "./formats.js";
import { HEADER } from "./headers.js";
import type { MessageView, WireMessage } from "./message.js";
import { Properties } from "./properties.js";

/** A message's exchange, routing key, properties and the start of its body, which follow each other in `bytes`. */
export interface Outline {
  bytes: Buffer;
  at: number;
  keyAt: number;
  propertiesAt: number;
  bodyAt: number;
  end: number;
}

/** How many bytes of a body an outline has. */
export const BODY_START = 64;

/** The message, with only the start of its body. */
export function messageOfOutline({ bytes, at, keyAt, propertiesAt, bodyAt, end }: Outline): WireMessage {
  return {
    exchange: bytes.toString("utf8", at, keyAt),
    routingKey: bytes.toString("utf8", keyAt, propertiesAt),
    properties: new Properties(bytes.subarray(propertiesAt, bodyAt)),
    body: bytes.subarray(bodyAt, end),
  };
}

export function isOfFramework(view: MessageView, { dialects }: MessageFormats): boolean {
  return [...DIALECTS, ...dialects].some((dialect) => dialect.recognises(view));
}

type Use = "whole" | "error" | "time" | "deaths";

/** The headers whose values count. Of any other, only the name and the type do. */
const USES: Record<string, Use> = {
  [HEADER.queue]: "whole",
  [HEADER.exchange]: "whole",
  [HEADER.routingKey]: "whole",
  [HEADER.parkedIn]: "whole",
  [HEADER.arrivalKey]: "whole",
  [HEADER.reason]: "whole",
  [HEADER.errorType]: "whole",
  [HEADER.errorMessage]: "error",
  [HEADER.failedAt]: "time",
  "x-death": "deaths",
  "x-first-death-queue": "whole",
  "x-first-death-reason": "whole",
  // Dialects recognise a message by these values.
  task: "whole",
  laravel: "whole",
  retry_info: "whole",
};
const BY_LENGTH = Array.from({ length: 256 }, (_, length) =>
  Object.entries(USES).flatMap(([name, use], index) =>
    name.length === length ? { name: Buffer.from(name), use, code: 128 + index } : [],
  ),
);
/** Dialects recognise a message by these: the first two after a JSON object's brace, the others at the very start. */
const FIRST_NAMES = ['"pattern"', '"queue_name"'].map((text) => Buffer.from(text));
const OPENINGS = ["O:36:", "TzozNj"].map((text) => Buffer.from(text));
const TIME = Buffer.from("\x04time");
const ISO_TIME = /^2\d{3}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:?\d\d)$/;
const [STRING, ARRAY, TABLE, TIMESTAMP, BRACE, QUOTE, SPACE, ZERO] = [83, 65, 70, 84, 123, 34, 32, 48];
/** After the headers, in wire order: a property's size, or 0 for a short string. */
const SIZES = [1, 1, 0, 0, 0, 0, 8, 0, 0, 0, 0];
const [MESSAGE_ID, TYPE] = [5, 7];
const MAX_TIMES = 12;

const key = Buffer.allocUnsafe(2048);
const keyWords = wordsOf(key);
let size = 0;
/** The bytes of the latest outline, which many share, to read four at a time. */
let source: Buffer = key;
let words = keyWords;

/**
 * A text that two messages of one queue share only if they have the same history. Then either both are of a framework
 * or neither is, and if neither is, they have the same failure group, declared charset and route. It leaves out ids,
 * the numbers in an error, and all of a time but its order among the others. `undefined` where that cannot be told.
 */
export function historyKeyOf(outline: Outline): string | undefined {
  if (mayBeOfFramework(outline)) return undefined;
  size = 0;
  if (outline.bytes !== source) [source, words] = [outline.bytes, wordsOf(outline.bytes)];
  try {
    return addProperties(outline) && size <= key.length ? key.toString("latin1", 0, size) : undefined;
  } catch {
    // Too long a history, or damaged properties. Whoever reads the message whole reports those.
    return undefined;
  }
}

function wordsOf({ buffer, byteOffset, length }: Buffer): DataView {
  return new DataView(buffer, byteOffset, length);
}

function mayBeOfFramework({ bytes, bodyAt, end }: Outline): boolean {
  if (bytes[bodyAt] !== BRACE) return OPENINGS.some((opening) => isAt(bytes, bodyAt, opening));
  let at = bodyAt;
  while (at < end && bytes[at] !== QUOTE) at++;
  return FIRST_NAMES.some((name) => isAt(bytes, at, name));
}

function addProperties({ bytes, at: start, keyAt, propertiesAt, bodyAt }: Outline): boolean {
  size = key.writeUInt16BE(propertiesAt - keyAt, key.writeUInt16BE(keyAt - start));
  add(bytes, start, propertiesAt + 2);
  const flags = bytes.readUInt16BE(propertiesAt);
  let at = propertiesAt + 2;
  if (flags & 0x8000) at = add(bytes, at, at + 1 + bytes.readUInt8(at));
  if (flags & 0x4000) at = add(bytes, at, at + 1 + bytes.readUInt8(at));
  const headersAt = at + 4;
  if (flags & 0x2000) at = headersAt + bytes.readUInt32BE(at);
  const headersEnd = at;
  for (let index = 0; index < SIZES.length; index++) {
    if (!(flags & (0x1000 >> index))) continue;
    const end = at + (SIZES[index] || 1 + bytes.readUInt8(at));
    if (index === TYPE) add(bytes, at, end);
    // The archive and a plan store an id with a NUL differently.
    if (index === MESSAGE_ID) for (let each = at + 1; each < end; each++) if (bytes[each] === 0) return false;
    at = end;
  }
  return at === bodyAt && addHeaders(bytes, headersAt, headersEnd);
}

function addHeaders(bytes: Buffer, start: number, tableEnd: number): boolean {
  const times: number[] = [];
  let failedAt = 0;
  for (let at = start; at < tableEnd; ) {
    const valueAt = at + 1 + (bytes[at] as number);
    const end = endOf(bytes, valueAt, tableEnd);
    const known = knownAt(bytes, at);
    const use = known?.use;
    // An empty name and a code that is no type's tag stand for a known name, which keeps the text short.
    if (known) size = key.writeUInt16BE(known.code, size);
    add(bytes, known ? valueAt : at, valueAt + 1);
    if (use === "time") {
      if (bytes[valueAt] !== STRING || failedAt > 0) return false;
      failedAt = valueAt;
    } else if (use === "deaths" && bytes[valueAt] === ARRAY) {
      if (!addDeaths(bytes, valueAt, end, times)) return false;
    } else if (use === "error" && bytes[valueAt] === STRING) addError(bytes, valueAt + 5, end);
    else if (use) add(bytes, valueAt + 1, end);
    at = end;
  }
  if (failedAt > 0 && times.length > 0) {
    const text = bytes.toString("latin1", failedAt + 5, endOf(bytes, failedAt, tableEnd));
    if (!ISO_TIME.test(text) || Number.isNaN(times[times.push(Date.parse(text)) - 1])) return false;
  }
  if (times.length > MAX_TIMES) return false;
  for (const time of times) key[size++] = times.reduce((rank, other) => rank + Number(other < time), 0);
  key[size++] = times.length;
  return true;
}

/** Adds `x-death` without its times, and collects those. */
function addDeaths(bytes: Buffer, valueAt: number, arrayEnd: number, times: number[]): boolean {
  for (let at = add(bytes, valueAt + 1, valueAt + 5); at < arrayEnd; ) {
    if (bytes[at] !== TABLE) return false;
    const entryEnd = endOf(bytes, at, arrayEnd);
    for (at = add(bytes, at, at + 5); at < entryEnd; ) {
      const fieldAt = at + 1 + (bytes[at] as number);
      const end = endOf(bytes, fieldAt, entryEnd);
      if (!isAt(bytes, at, TIME)) add(bytes, at, end);
      else if (bytes[fieldAt] !== TIMESTAMP || bytes.readUInt32BE(fieldAt + 1) !== 0) return false;
      else times.push(1000 * bytes.readUInt32BE(add(bytes, at, fieldAt + 5)));
      at = end;
    }
  }
  return true;
}

/** Adds an error's text with 0 for each word that has a digit, wherever grouping is sure to take that word for an id. */
function addError(bytes: Buffer, start: number, end: number): void {
  const from = size + 2;
  size = from;
  // Grouping reads the first 1,000 characters of a text, and the first 100 of a token.
  let isSure = end - start <= 1000;
  let spaceAt = start;
  for (let at = start; at < end && isSure; ) {
    const wordAt = at;
    const before = size;
    let hasDigit = false;
    for (; at < end; at++) {
      const byte = bytes[at] as number;
      if (byte >= ZERO && byte <= ZERO + 9) hasDigit = true;
      else if ((byte | 32) < 97 || (byte | 32) > 122) break;
      key[size++] = byte;
    }
    if (hasDigit) {
      isSure = at - spaceAt < 100;
      size = before;
      key[size++] = ZERO;
    }
    if (at > wordAt) continue;
    if (bytes[at] === SPACE) spaceAt = at;
    key[size++] = bytes[at++] as number;
  }
  if (!isSure) {
    size = from;
    add(bytes, start, end);
  }
  key[from - 2] = ((size - from) >> 8) | (isSure ? 128 : 0);
  key[from - 1] = size - from;
}

function knownAt(bytes: Buffer, at: number): { use: Use; code: number } | undefined {
  for (const known of BY_LENGTH[bytes[at] as number] ?? []) if (isAt(bytes, at + 1, known.name)) return known;
  return undefined;
}

function endOf(bytes: Buffer, valueAt: number, limit: number): number {
  const end = bytes[valueAt] === STRING ? valueAt + 5 + bytes.readUInt32BE(valueAt + 1) : endOfValue(bytes, valueAt);
  if (end > limit) throw new RangeError("A value runs past the end of its table.");
  return end;
}

function isAt(bytes: Buffer, at: number, wanted: Buffer): boolean {
  for (let index = wanted.length - 1; index >= 0; index--) if (bytes[at + index] !== wanted[index]) return false;
  return true;
}

/** Gives `end`. For so few bytes, a loop is faster than `copy`. What does not fit throws, or shows in `size`. */
function add(bytes: Buffer, start: number, end: number): number {
  let to = size;
  let at = start;
  for (; at + 4 <= end; at += 4, to += 4) keyWords.setInt32(to, words.getInt32(at, true), true);
  for (; at < end; at++) key[to++] = bytes[at] as number;
  size = to;
  return end;
}
