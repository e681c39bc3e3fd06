import { checkSize, Unreadable } from "./unreadable.js";

const MAX_MEMBERS = 10_000;
const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const COMMA = 0x2c;
const COLON = 0x3a;
const OPEN_OBJECT = 0x7b;
const OPEN_ARRAY = 0x5b;

/** A member of an object, or an item of an array, whose name is then empty. */
interface JsonMember {
  name: string;
  start: number;
  value: Json;
}

/**
 * A JSON value as a span of its document's bytes. Only the levels that are asked for are read and checked, without
 * recursion, and an edit cuts bytes out. So numbers, escapes, spacing and key order stay as they were written.
 */
export class Json {
  readonly #document: Buffer;
  readonly start: number;
  readonly end: number;
  #members: JsonMember[] | undefined;

  private constructor(document: Buffer, start: number, end: number) {
    this.#document = document;
    this.start = start;
    this.end = end;
  }

  static read(source: Buffer | string): Json {
    const document = typeof source === "string" ? Buffer.from(source) : source;
    checkSize(document);
    const start = skipSpace(document, 0);
    const end = endOfValue(document, start);
    if (skipSpace(document, end) < document.length) throw notJson();
    return new Json(document, start, end);
  }

  get isObject(): boolean {
    return this.#document[this.start] === OPEN_OBJECT;
  }

  get isArray(): boolean {
    return this.#document[this.start] === OPEN_ARRAY;
  }

  /** As written, which for a number is exact. */
  get source(): string {
    return this.#document.toString("utf8", this.start, this.end);
  }

  /** `null` unless it is a string. */
  get text(): string | null {
    if (this.#document[this.start] !== QUOTE) return null;
    try {
      return JSON.parse(this.source);
    } catch {
      throw notJson();
    }
  }

  /** `null` unless it is a whole number, which is then exact. */
  get integer(): bigint | null {
    return this.end - this.start <= 21 && /^-?\d+$/.test(this.source) ? BigInt(this.source) : null;
  }

  /** Empty unless it is an object or an array. */
  get members(): readonly JsonMember[] {
    this.#members ??= this.isObject || this.isArray ? this.#split() : [];
    return this.#members;
  }

  get(name: string): Json | undefined {
    return this.members.findLast((member) => member.name === name)?.value;
  }

  /** The whole document without these members of this object, or `null` if it has none of them. */
  documentWithout(names: readonly string[]): Buffer | null {
    const { members } = this;
    const kept = members.flatMap((member, index) =>
      names.includes(member.name) ? [] : [{ ...member, next: members[index + 1] }],
    );
    if (kept.length === members.length) return null;
    return Buffer.concat([
      this.#document.subarray(0, members[0]?.start),
      ...kept.map(({ start, value, next }, index) =>
        this.#document.subarray(start, index === kept.length - 1 ? value.end : next?.start),
      ),
      this.#document.subarray(members.at(-1)?.value.end),
    ]);
  }

  #split(): JsonMember[] {
    const document = this.#document;
    const last = this.end - 1;
    if (document[last] !== (this.isObject ? 0x7d : 0x5d)) throw notJson();
    const members: JsonMember[] = [];
    let at = skipSpace(document, this.start + 1);
    while (at < last) {
      if (members.length === MAX_MEMBERS) throw new Unreadable("its JSON has more than 10,000 members on one level");
      if (members.length > 0) at = after(document, at, COMMA);
      const start = at;
      let name: string | null = "";
      if (this.isObject) {
        const key = new Json(document, at, endOfValue(document, at));
        name = key.text;
        at = after(document, skipSpace(document, key.end), COLON);
      }
      if (name === null) throw notJson();
      const value = new Json(document, at, endOfValue(document, at));
      members.push({ name, start, value });
      at = skipSpace(document, value.end);
    }
    return members;
  }
}

/** Whether `body` starts like a JSON object whose first member is `name`. */
export function opensWith(body: Buffer | null, name: string): boolean {
  if (body?.[0] !== OPEN_OBJECT) return false;
  // Asked of every message, and two bytes rule out most.
  if (body[1] === QUOTE && body[2] !== name.charCodeAt(0)) return false;
  return body.toString("latin1", 1, 64).trimStart().startsWith(`"${name}"`);
}

function notJson(): Unreadable {
  return new Unreadable("its JSON is damaged");
}

function isSpace(byte: number | undefined): boolean {
  return byte === 0x20 || byte === 0x0a || byte === 0x0d || byte === 0x09;
}

function isClosing(byte: number | undefined): boolean {
  return byte === 0x7d || byte === 0x5d;
}

function skipSpace(document: Buffer, from: number): number {
  let at = from;
  while (isSpace(document[at])) at++;
  return at;
}

function after(document: Buffer, at: number, expected: number): number {
  if (document[at] !== expected) throw notJson();
  return skipSpace(document, at + 1);
}

function endOfString(document: Buffer, start: number): number {
  for (let at = start + 1; at < document.length; at++) {
    if (document[at] === QUOTE) return at + 1;
    if (document[at] === BACKSLASH) at++;
  }
  throw notJson();
}

function endOfValue(document: Buffer, start: number): number {
  const first = document[start];
  if (first === QUOTE) return endOfString(document, start);
  let at = start;
  if (first !== OPEN_OBJECT && first !== OPEN_ARRAY) {
    while (at < document.length && document[at] !== COMMA && !isClosing(document[at]) && !isSpace(document[at])) at++;
    if (at === start) throw notJson();
    return at;
  }
  for (let depth = 0; at < document.length; at++) {
    const byte = document[at];
    if (byte === QUOTE) at = endOfString(document, at) - 1;
    else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) depth++;
    else if (isClosing(byte) && --depth === 0) return at + 1;
  }
  throw notJson();
}
