import { isUtf8 } from "node:buffer";
import { LazaretError } from "../errors.js";

/**
 * A header value as a program sees it. Integers past 2^53 are bigints, timestamps are Dates, and strings that are
 * not UTF-8 are Buffers, so that reading never rounds or replaces anything.
 */
export type FieldValue =
  string | number | bigint | boolean | null | Date | Buffer | FieldValue[] | { [name: string]: FieldValue };

/** Tables and arrays nested deeper than this are read as their bytes, and refused when written. */
export const MAX_NESTING = 64;

/** The types of a fixed size, by tag. `read` is given a whole value, whose content starts at index 1. */
const FIXED_TYPES: Readonly<Record<string, { size: number; read(bytes: Buffer): FieldValue }>> = {
  V: { size: 0, read: () => null },
  t: { size: 1, read: (bytes) => bytes.readUInt8(1) !== 0 },
  b: { size: 1, read: (bytes) => bytes.readInt8(1) },
  B: { size: 1, read: (bytes) => bytes.readUInt8(1) },
  s: { size: 2, read: (bytes) => bytes.readInt16BE(1) },
  u: { size: 2, read: (bytes) => bytes.readUInt16BE(1) },
  I: { size: 4, read: (bytes) => bytes.readInt32BE(1) },
  i: { size: 4, read: (bytes) => bytes.readUInt32BE(1) },
  l: { size: 8, read: readLong },
  L: { size: 8, read: readLong },
  f: { size: 4, read: (bytes) => bytes.readFloatBE(1) },
  d: { size: 8, read: (bytes) => bytes.readDoubleBE(1) },
  D: { size: 5, read: (bytes) => Number(`${bytes.readUInt32BE(2)}e-${bytes.readUInt8(1)}`) },
  T: { size: 8, read: (bytes) => readTimestamp(bytes, 1) },
};

const STRING_TAG = 0x53;

/** The error for bytes that no broker would have sent. */
export function malformed(what: string): LazaretError {
  return new LazaretError("INVALID_INPUT", `The message's properties are damaged: ${what}.`);
}

/** Where the value that starts at `at`, with its type tag, ends. */
export function endOfValue(bytes: Buffer, at: number): number {
  if (at >= bytes.length) throw malformed("a header has no value");
  const tag = String.fromCharCode(bytes.readUInt8(at));
  let size = FIXED_TYPES[tag]?.size;
  if (size === undefined) {
    if (!"SxAF".includes(tag)) throw malformed(`a header has the unknown type 0x${bytes.toString("hex", at, at + 1)}`);
    size = at + 5 <= bytes.length ? 4 + bytes.readUInt32BE(at + 1) : Number.POSITIVE_INFINITY;
  }
  if (at + 1 + size > bytes.length) throw malformed("a header is cut short");
  return at + 1 + size;
}

/** A timestamp's seconds as a Date, or as they are where no Date can hold them. */
export function readTimestamp(bytes: Buffer, at: number): Date | bigint {
  const seconds = bytes.readBigUInt64BE(at);
  const date = new Date(Number(seconds) * 1000);
  return Number.isNaN(date.getTime()) ? seconds : date;
}

/** The value in `bytes`, which hold exactly one type tag and its content. */
export function decodeValue(bytes: Buffer, depth = 0): FieldValue {
  const tag = String.fromCharCode(bytes.readUInt8(0));
  const type = FIXED_TYPES[tag];
  if (type) return type.read(bytes);
  const content = bytes.subarray(5);
  if (tag === "S" && isUtf8(content)) return content.toString();
  if (tag === "A" && depth < MAX_NESTING) return splitArray(content).map((item) => decodeValue(item, depth + 1));
  if (tag === "F" && depth < MAX_NESTING) return objectOf(splitFields(content), depth + 1);
  return Buffer.from(content);
}

function readLong(bytes: Buffer): number | bigint {
  const value = bytes.readBigInt64BE(1);
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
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

  get isString(): boolean {
    return this.#table[this.#valueAt] === STRING_TAG;
  }

  decode(depth = 0): FieldValue {
    const at = this.#valueAt;
    const text = this.#table[at] === STRING_TAG ? this.#table.toString("utf8", at + 5, this.#end) : undefined;
    return text === undefined || text.includes("\ufffd") ? decodeValue(this.value, depth) : text;
  }

  get #valueAt(): number {
    return this.#at + 1 + this.#table.readUInt8(this.#at);
  }
}

/** The entries of a table, given without its length. */
export function splitFields(bytes: Buffer): Field[] {
  const fields: Field[] = [];
  for (let at = 0; at < bytes.length; ) {
    const valueAt = at + 1 + bytes.readUInt8(at);
    const end = endOfValue(bytes, valueAt);
    fields.push(new Field(bytes.toString("utf8", at + 1, valueAt), bytes, at, end));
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

/** `text` with its one-byte length. `what` names it in the error when it is too long. */
export function encodeShortString(text: string, what: string): Buffer {
  const length = Buffer.byteLength(text);
  if (length > 255) throw new LazaretError("INVALID_INPUT", `${what} is ${length} bytes long; AMQP allows 255.`);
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
