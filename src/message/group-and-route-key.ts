import { DIALECTS } from "./dialects/list.js";
import { endOfValue } from "./field-value.js";
import type { MessageFormats } from "./formats.js";
import { HEADER } from "./headers.js";
import type { MessageView } from "./message.js";
import type { PartialMessage } from "./partial-message.js";

/** Whether any dialect recognises the message. Its failure can then be recorded anywhere in it. */
export function isOfFramework(view: MessageView, { dialects }: MessageFormats): boolean {
  return [...DIALECTS, ...dialects].some((dialect) => dialect.recognises(view));
}

/** How much of a header's value goes into the key: all, an error without its ids, or only the order of its times. */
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
/** The names of `USES` by their length, each with the number that stands for it in a key. */
const BY_LENGTH = Array.from({ length: 256 }, (_, length) =>
  Object.entries(USES).flatMap(([name, use], index) =>
    name.length === length ? { words: wordsOfName(name), use, code: 128 + index } : [],
  ),
);
/** Dialects recognise a message by these: the first two after a JSON object's brace, the others at the very start. */
const FIRST_NAMES = ['"pattern"', '"queue_name"'].map((text) => Buffer.from(text));
const OPENINGS = ["O:36:", "TzozNj"].map((text) => Buffer.from(text));
const TIME = wordsOfName("time");
const ISO_TIME = /^2\d{3}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:?\d\d)$/;
const [STRING, ARRAY, TABLE, TIMESTAMP, BRACE, QUOTE, SPACE, ZERO] = [83, 65, 70, 84, 123, 34, 32, 48];
/** After the headers, in wire order: a property's size, or 0 for a short string. */
const SIZES = [1, 1, 0, 0, 0, 0, 8, 0, 0, 0, 0];
const [MESSAGE_ID, TYPE] = [5, 7];
const MAX_TIMES = 12;

/** The key that is being built, and how many bytes it has so far. */
const key = Buffer.alloc(2048);
const keyView = viewOf(key);
const keyWords = new Int32Array(key.buffer, key.byteOffset, key.length / 4);
let size = 0;
/** The buffer of the latest message, which many share, and a view that reads four of its bytes at a time. */
let source: Buffer = key;
let view = keyView;
/** Recent keys, by a hash. To compare with one costs less than to make a new string, which a Map then has to hash. */
const recent = new Array<{ words: Int32Array; text: string } | undefined>(1024).fill(undefined);

/**
 * A key for caching what is known about messages of one queue, built from their bytes without decoding them. Where two
 * have the same key, a dialect recognises either both or neither. If neither, they have the same failure group,
 * declared charset and replay route. The key leaves out ids, the numbers in an error, and all of a time but its order
 * among the others. `undefined` for a message that has to be decoded to tell.
 */
export function groupAndRouteKeyOf(message: PartialMessage): string | undefined {
  if (mayBeOfFramework(message)) return undefined;
  size = 0;
  if (message.bytes !== source) {
    source = message.bytes;
    view = viewOf(source);
  }
  try {
    return addProperties(message) && size <= key.length ? keyAsText() : undefined;
  } catch {
    // Too long a key, or damaged properties. Whoever reads the message whole reports those.
    return undefined;
  }
}

function keyAsText(): string {
  for (let at = size; at % 4 !== 0; at++) key[at] = 0;
  const count = (size + 3) >> 2;
  let hash = size;
  for (let index = 0; index < count; index++)
    hash = Math.imul(hash ^ (hash >>> 15) ^ (keyWords[index] as number), 0x9e3779b1);
  const slot = hash >>> 22;
  const earlier = recent[slot];
  if (earlier?.text.length === size) {
    const { words, text } = earlier;
    let same = 0;
    while (same < count && words[same] === keyWords[same]) same++;
    if (same === count) return text;
  }
  const text = key.toString("latin1", 0, size);
  recent[slot] = { words: keyWords.slice(0, count), text };
  return text;
}

function viewOf({ buffer, byteOffset, length }: Buffer): DataView {
  return new DataView(buffer, byteOffset, length);
}

function mayBeOfFramework({ bytes, bodyAt, end }: PartialMessage): boolean {
  if (bytes[bodyAt] !== BRACE) return isAnyAt(bytes, bodyAt, OPENINGS);
  let at = bodyAt;
  while (at < end && bytes[at] !== QUOTE) at++;
  return isAnyAt(bytes, at, FIRST_NAMES);
}

/** This and the other `add` functions append to `key`. False where the message can have none. */
function addProperties({ bytes, at: start, keyAt, propertiesAt, bodyAt }: PartialMessage): boolean {
  addUint16(keyAt - start);
  addUint16(propertiesAt - keyAt);
  add(bytes, start, propertiesAt + 2);
  const flags = view.getUint16(propertiesAt);
  let at = propertiesAt + 2;
  if (flags & 0x8000) at = add(bytes, at, at + 1 + view.getUint8(at));
  if (flags & 0x4000) at = add(bytes, at, at + 1 + view.getUint8(at));
  const headersAt = at + 4;
  if (flags & 0x2000) at = headersAt + view.getUint32(at);
  const headersEnd = at;
  for (let index = 0; index < SIZES.length; index++) {
    if (!(flags & (0x1000 >> index))) continue;
    const end = at + (SIZES[index] || 1 + view.getUint8(at));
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
    if (known) addUint16(known.code);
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
  if (times.length > 1) for (const time of times) key[size++] = times.filter((other) => other < time).length;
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
      if (bytes[at] !== 4 || !isNameAt(at, TIME)) add(bytes, at, end);
      else if (bytes[fieldAt] !== TIMESTAMP || view.getUint32(fieldAt + 1) !== 0) return false;
      else times.push(1000 * view.getUint32(add(bytes, at, fieldAt + 5)));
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
  for (const known of BY_LENGTH[bytes[at] as number] ?? []) if (isNameAt(at, known.words)) return known;
  return undefined;
}

/** A name of four bytes or more, as numbers of four bytes each. The last can overlap the one before it. */
function wordsOfName(name: string): number[] {
  const bytes = Buffer.from(name);
  return Array.from({ length: Math.ceil(bytes.length / 4) }, (_, index) =>
    bytes.readInt32LE(Math.min(4 * index, bytes.length - 4)),
  );
}

/** Whether the field at `at` has this name. The caller has compared their lengths. */
function isNameAt(at: number, words: readonly number[]): boolean {
  const last = view.getUint8(at) - 4;
  for (let index = words.length - 1; index >= 0; index--) {
    if (view.getInt32(at + 1 + Math.min(4 * index, last), true) !== words[index]) return false;
  }
  return true;
}

function endOf(bytes: Buffer, valueAt: number, limit: number): number {
  const end = bytes[valueAt] === STRING ? valueAt + 5 + view.getUint32(valueAt + 1) : endOfValue(bytes, valueAt);
  if (end > limit) throw new RangeError("A value runs past the end of its table.");
  return end;
}

function isAnyAt(bytes: Buffer, at: number, texts: readonly Buffer[]): boolean {
  for (const text of texts) {
    let same = 0;
    while (same < text.length && bytes[at + same] === text[same]) same++;
    if (same === text.length) return true;
  }
  return false;
}

function addUint16(value: number): void {
  keyView.setUint16(size, value);
  size += 2;
}

/** Gives `end`. For so few bytes, a loop is faster than `copy`. What does not fit throws, or shows in `size`. */
function add(bytes: Buffer, start: number, end: number): number {
  let to = size;
  let at = start;
  for (; at + 4 <= end; at += 4, to += 4) keyView.setInt32(to, view.getInt32(at, true), true);
  for (; at < end; at++) key[to++] = bytes[at] as number;
  size = to;
  return end;
}
