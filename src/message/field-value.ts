import { isUtf8 } from "node:buffer";
import { LazaretError } from "../errors.js";
import { copyBytes, TextReader } from "./bytes.js";

/**
 * A header value as a program sees it. Integers past 2^53 are bigints, timestamps are Dates, and strings that are
 * not UTF-8 are Buffers, so that reading never rounds or replaces anything.
 */
export type FieldValue =
  string | number | bigint | boolean | null | Date | Buffer | FieldValue[] | { [name: string]: FieldValue };

/** Tables and arrays nested deeper than this are read as their bytes, and refused when written. */
export const MAX_NESTING = 64;

interface FixedType {
  size: number;
  /** `at` is where the content starts, after the tag. */
  read(bytes: Buffer, at: number): FieldValue;
}

/** The types of a fixed size, by tag. */
const FIXED_TYPES: Readonly<Record<string, FixedType>> = {
  V: { size: 0, read: () => null },
  t: { size: 1, read: (bytes, at) => bytes.readUInt8(at) !== 0 },
  b: { size: 1, read: (bytes, at) => bytes.readInt8(at) },
  B: { size: 1, read: (bytes, at) => bytes.readUInt8(at) },
  s: { size: 2, read: (bytes, at) => bytes.readInt16BE(at) },
  u: { size: 2, read: (bytes, at) => bytes.readUInt16BE(at) },
  I: { size: 4, read: (bytes, at) => bytes.readInt32BE(at) },
  i: { size: 4, read: (bytes, at) => bytes.readUInt32BE(at) },
  l: { size: 8, read: readLong },
  L: { size: 8, read: readLong },
  f: { size: 4, read: (bytes, at) => bytes.readFloatBE(at) },
  d: { size: 8, read: (bytes, at) => bytes.readDoubleBE(at) },
  D: { size: 5, read: (bytes, at) => Number(`${bytes.readUInt32BE(at + 1)}e-${bytes.readUInt8(at)}`) },
  T: { size: 8, read: readTimestamp },
};
const FIXED_BY_BYTE = Array.from({ length: 256 }, (_, byte) => FIXED_TYPES[String.fromCharCode(byte)]);

/** The tags `S`, `x`, `A` and `F`, whose values carry their length. */
const STRING_TAG = 0x53;
const BYTES_TAG = 0x78;
const ARRAY_TAG = 0x41;
const TABLE_TAG = 0x46;

/** Apart, so that values that never repeat do not push the names out. */
const names = new TextReader();
const texts = new TextReader();

/** The error for bytes that no broker would have sent. */
export function malformed(what: string): LazaretError {
  return new LazaretError("INVALID_INPUT", `The message's properties are damaged: ${what}.`);
}

/** Where the value that starts at `at`, with its type tag, ends. It may reach up to `limit`. */
export function endOfValue(bytes: Buffer, at: number, limit: number = bytes.length): number {
  if (at >= limit) throw malformed("a header has no value");
  const tag = bytes[at] as number;
  let size: number | undefined;
  if (tag === STRING_TAG || tag === TABLE_TAG || tag === ARRAY_TAG || tag === BYTES_TAG) {
    size = at + 5 <= limit ? 4 + bytes.readUInt32BE(at + 1) : 4;
  } else {
    size = FIXED_BY_BYTE[tag]?.size;
    if (size === undefined) throw malformed(`a header has the unknown type 0x${bytes.toString("hex", at, at + 1)}`);
  }
  if (at + 1 + size > limit) throw malformed("a header is cut short");
  return at + 1 + size;
}

/** A timestamp's seconds as a Date, or as they are where no Date can hold them. */
export function readTimestamp(bytes: Buffer, at: number): Date | bigint {
  const date = new Date((bytes.readUInt32BE(at) * 2 ** 32 + bytes.readUInt32BE(at + 4)) * 1000);
  return Number.isNaN(date.getTime()) ? bytes.readBigUInt64BE(at) : date;
}

/** The value in `bytes`, which hold exactly one type tag and its content. */
export function decodeValue(bytes: Buffer, depth = 0): FieldValue {
  return decodeAt(bytes, 0, bytes.length, depth);
}

function decodeAt(bytes: Buffer, at: number, end: number, depth: number): FieldValue {
  const tag = bytes[at] as number;
  const start = at + 5;
  if (tag === STRING_TAG) {
    const text = texts.read(bytes, start, end);
    if (!text.includes("\ufffd") || isUtf8(bytes.subarray(start, end))) return text;
  }
  const type = FIXED_BY_BYTE[tag];
  if (type) return type.read(bytes, at + 1);
  if (tag === TABLE_TAG && depth < MAX_NESTING) return objectOf(splitFields(bytes, start, end), depth + 1);
  if (tag !== ARRAY_TAG || depth >= MAX_NESTING) return Buffer.from(bytes.subarray(start, end));
  const items: FieldValue[] = [];
  for (let itemAt = start; itemAt < end; ) {
    const itemEnd = endOfValue(bytes, itemAt, end);
    items.push(decodeAt(bytes, itemAt, itemEnd, depth + 1));
    itemAt = itemEnd;
  }
  return items;
}

function readLong(bytes: Buffer, at: number): number | bigint {
  const value = bytes.readInt32BE(at) * 2 ** 32 + bytes.readUInt32BE(at + 4);
  return Number.isSafeInteger(value) ? value : bytes.readBigInt64BE(at);
}

/** The items of an array, given without its length. */
export function splitArray(bytes: Buffer): Buffer[] {
  const items: Buffer[] = [];
  for (let at = 0; at < bytes.length; ) {
    const end = endOfValue(bytes, at);
    items.push(bytes.subarray(at, end));
    at = end;
  }
  return items;
}

/** One entry of a table. It points into the table's bytes, since a Buffer for each costs more than reading them. */
export class Field {
  readonly name: string;
  readonly #table: Buffer;
  readonly #at: number;
  readonly #end: number;

  constructor(name: string, table: Buffer, at: number, end: number) {
    this.name = name;
    this.#table = table;
    this.#at = at;
    this.#end = end;
  }

  /** The entry as on the wire. */
  get bytes(): Buffer {
    return this.#table.subarray(this.#at, this.#end);
  }

  /** The part of `bytes` after the name. */
  get value(): Buffer {
    return this.#table.subarray(this.#valueAt, this.#end);
  }

  /** The length of `bytes`. */
  get size(): number {
    return this.#end - this.#at;
  }

  /** Writes `bytes` to `target`, and gives the position after them. */
  copyTo(target: Buffer, at: number): number {
    return copyBytes(this.#table, this.#at, this.#end, target, at);
  }

  /** `Buffer.compare` of the two fields' `bytes`. Most differ in their first byte, the length of their name. */
  compare(other: Field): number {
    for (let at = 0; at < this.size && at < other.size; at++) {
      const difference = (this.#table[this.#at + at] as number) - (other.#table[other.#at + at] as number);
      if (difference !== 0) return difference;
    }
    return this.size - other.size;
  }

  decode(depth = 0): FieldValue {
    return decodeAt(this.#table, this.#valueAt, this.#end, depth);
  }

  get #valueAt(): number {
    return this.#at + 1 + (this.#table[this.#at] as number);
  }
}

/** The entries of a table, which is given without its length and lies between `start` and `limit`. */
export function splitFields(bytes: Buffer, start = 0, limit: number = bytes.length): Field[] {
  const fields: Field[] = [];
  for (let at = start; at < limit; ) {
    const valueAt = at + 1 + (bytes[at] as number);
    const end = endOfValue(bytes, valueAt, limit);
    fields.push(new Field(names.read(bytes, at + 1, valueAt), bytes, at, end));
    at = end;
  }
  return fields;
}

export function objectOf(fields: readonly Field[], depth = 0): Record<string, FieldValue> {
  const object: Record<string, FieldValue> = {};
  for (const field of fields) {
    // Assigning this name would set the prototype. `fromEntries` is safe, and several times slower.
    if (field.name === "__proto__") return Object.fromEntries(fields.map((each) => [each.name, each.decode(depth)]));
    object[field.name] = field.decode(depth);
  }
  return object;
}

/** Fails if `text` is too long for a one-byte length. `what` names it in the error. */
export function checkShortString(text: string, what: string): void {
  // A character takes at most three bytes.
  const length = text.length <= 85 ? 0 : Buffer.byteLength(text);
  if (length > 255) throw new LazaretError("INVALID_INPUT", `${what} is ${length} bytes long; AMQP allows 255.`);
}

/** `text` with its one-byte length. Fails as `checkShortString` does. */
export function encodeShortString(text: string, what: string): Buffer {
  checkShortString(text, what);
  const length = Buffer.byteLength(text);
  const bytes = Buffer.allocUnsafe(1 + length);
  bytes.writeUInt8(length);
  bytes.write(text, 1);
  return bytes;
}

/** The eight bytes of a timestamp. `what` names it in the error. */
export function encodeTimestamp(time: Date | bigint, what: string): Buffer {
  if (time instanceof Date ? !(time.getTime() >= 0) : typeof time !== "bigint" || BigInt.asUintN(64, time) !== time) {
    throw new LazaretError("INVALID_INPUT", `${what} must be a Date from 1970 on.`);
  }
  const bytes = Buffer.allocUnsafe(8);
  bytes.writeBigUInt64BE(time instanceof Date ? BigInt(Math.floor(time.getTime() / 1000)) : time);
  return bytes;
}

/** A table entry for a program's value. */
export function encodeField(name: string, value: unknown, depth = 0): Field {
  const nameSize = Buffer.byteLength(name);
  const bytes =
    typeof value === "string" && nameSize <= 255
      ? textEntry(name, nameSize, value)
      : Buffer.concat([encodeShortString(name, "A header's name"), encodeValue(value, name, depth)]);
  return new Field(name, bytes, 0, bytes.length);
}

/** In one allocation, since every move writes several. */
function textEntry(name: string, nameSize: number, text: string): Buffer {
  const size = Buffer.byteLength(text);
  const bytes = Buffer.allocUnsafe(nameSize + 6 + size);
  bytes[0] = nameSize;
  bytes.write(name, 1);
  bytes[nameSize + 1] = STRING_TAG;
  bytes.write(text, bytes.writeUInt32BE(size, nameSize + 2));
  return bytes;
}

/** A program's value with its type tag. `name` is the header to name in an error. */
export function encodeValue(value: unknown, name = "", depth = 0): Buffer {
  const refuse = (why: string): never => {
    throw new LazaretError("INVALID_INPUT", `The header ${JSON.stringify(name)} ${why}.`);
  };
  if (typeof value === "string") return sizedValue("S", Buffer.from(value));
  if (typeof value === "boolean") return Buffer.from(value ? "t\x01" : "t\x00");
  if (value === null || value === undefined) return Buffer.from("V");
  if (typeof value === "number") {
    if (!Number.isFinite(value)) refuse(`is ${value}, which RabbitMQ cannot hold`);
    if (!Number.isSafeInteger(value)) return floatValue("d", value);
    if ((value | 0) === value) return fixed("I", 4, (bytes) => bytes.writeInt32BE(value, 1));
    return encodeValue(BigInt(value), name, depth);
  }
  if (typeof value === "bigint") return integerValue("l", value) ?? refuse("does not fit in 64 bits");
  if (value instanceof Date) return Buffer.concat([Buffer.from("T"), encodeTimestamp(value, `The header "${name}"`)]);
  if (value instanceof Uint8Array) return sizedValue("x", value);
  if (depth >= MAX_NESTING) refuse(`is nested more than ${MAX_NESTING} deep`);
  if (Array.isArray(value))
    return sizedValue("A", Buffer.concat(Array.from(value, (v) => encodeValue(v, name, depth + 1))));
  if (Object.prototype.toString.call(value) !== "[object Object]") refuse("has a type that AMQP cannot carry");
  const entries = Object.entries(value).filter(([, item]) => item !== undefined);
  return sizedValue("F", Buffer.concat(entries.map(([key, item]) => encodeField(key, item, depth + 1).bytes)));
}

function fixed(tag: string, size: number, write: (bytes: Buffer) => void): Buffer {
  const bytes = Buffer.allocUnsafe(1 + size);
  bytes.write(tag);
  write(bytes);
  return bytes;
}

/** The size and signedness of the integer type `tag`, or `undefined` if it is another type. */
export function integerType(tag: string): { bits: number; isSigned: boolean } | undefined {
  const type = /^[bBsuIilLT]$/.test(tag) ? FIXED_TYPES[tag] : undefined;
  return type && { bits: 8 * type.size, isSigned: "bsIlL".includes(tag) };
}

/** `integer` as a value of the type `tag`, or `undefined` if it does not fit. */
export function integerValue(tag: string, integer: bigint): Buffer | undefined {
  const type = integerType(tag);
  if (!type || (type.isSigned ? BigInt.asIntN : BigInt.asUintN)(type.bits, integer) !== integer) return undefined;
  const wide = Buffer.alloc(8);
  wide.writeBigUInt64BE(BigInt.asUintN(64, integer));
  return fixed(tag, type.bits / 8, (bytes) => wide.copy(bytes, 1, 8 - type.bits / 8));
}

export function floatValue(tag: "f" | "d", number: number): Buffer {
  return tag === "f"
    ? fixed(tag, 4, (bytes) => bytes.writeFloatBE(number, 1))
    : fixed(tag, 8, (bytes) => bytes.writeDoubleBE(number, 1));
}

/** A value of one of the types that carry their length: `S`, `x`, `A` or `F`. */
export function sizedValue(tag: string, content: Uint8Array): Buffer {
  return fixed(tag, 4 + content.length, (bytes) => {
    bytes.writeUInt32BE(content.length, 1);
    bytes.set(content, 5);
  });
}
