import { LazaretError } from "../errors.js";
import { copyBytes, TextReader } from "./bytes.js";
import { FieldTable } from "./field-table.js";
import { encodeShortString, encodeTimestamp, malformed, readTimestamp } from "./field-value.js";

/** A message's AMQP properties, other than its headers. */
export interface PropertyValues {
  contentType?: string;
  contentEncoding?: string;
  /** 2 is persistent. */
  deliveryMode?: number;
  priority?: number;
  correlationId?: string;
  replyTo?: string;
  /** The message's own time to live, in milliseconds. */
  expiration?: string;
  messageId?: string;
  /** In whole seconds. A bigint holds the seconds of a time too far off for a Date. */
  timestamp?: Date | bigint;
  type?: string;
  userId?: string;
  appId?: string;
  clusterId?: string;
}

/** In wire order: the first has the highest bit of the flags. */
const NAMES = [
  "contentType",
  "contentEncoding",
  "headers",
  "deliveryMode",
  "priority",
  "correlationId",
  "replyTo",
  "expiration",
  "messageId",
  "timestamp",
  "type",
  "userId",
  "appId",
  "clusterId",
] as const;
type Name = (typeof NAMES)[number];
const INDEXES: ReadonlyMap<string, number> = new Map(NAMES.map((name, index) => [name, index]));
const HEADERS = NAMES.indexOf("headers");
const NO_BYTES = Buffer.alloc(0);
const contentTypes = new TextReader();

/** The names of {@link PropertyValues}. */
export const PROPERTY_NAMES: readonly (keyof PropertyValues)[] = NAMES.filter((name) => name !== "headers");

/**
 * The property bytes of a message, exactly as the broker delivered them. They are read on demand, and a change
 * rewrites only what it names: decoding and encoding again would narrow number types and round large integers.
 */
export class Properties {
  static readonly empty: Properties = new Properties(Buffer.alloc(2));

  /** The flags and the values, as in a content header frame. */
  readonly bytes: Buffer;
  /** Where each of `NAMES` starts, and then where the last ends. One that is not set takes no bytes. */
  #offsets: number[] | undefined;
  #headers: FieldTable | undefined;

  constructor(bytes: Buffer) {
    this.bytes = bytes;
  }

  /** Empty when the message has none. */
  get headers(): FieldTable {
    if (!this.#headers) {
      const start = this.#startOf(HEADERS);
      const end = this.#startOf(HEADERS + 1);
      this.#headers = start < end ? FieldTable.read(this.bytes, start + 4, end) : FieldTable.empty;
    }
    return this.#headers;
  }

  get<N extends keyof PropertyValues>(name: N): PropertyValues[N] {
    const index = INDEXES.get(name);
    return (index === undefined ? undefined : this.#valueAt(index)) as PropertyValues[N];
  }

  /** The properties that are set. */
  values(): PropertyValues {
    const values: Record<string, unknown> = {};
    for (let index = 0; index < NAMES.length; index++) {
      const value = index === HEADERS ? undefined : this.#valueAt(index);
      if (value !== undefined) values[NAMES[index] as Name] = value;
    }
    return values;
  }

  /** With these properties set. `undefined` removes one. */
  with(values: PropertyValues & { headers?: FieldTable }): Properties {
    const { headers } = values;
    const replacements: (Buffer | FieldTable | undefined)[] = new Array(NAMES.length);
    for (let index = 0; index < NAMES.length; index++) {
      const name = NAMES[index] as Name;
      if (name === "headers" || !(name in values)) continue;
      const value = values[name];
      replacements[index] = value === undefined ? NO_BYTES : encodeSlot(name, value);
    }
    const hasTable = this.#startOf(HEADERS) < this.#startOf(HEADERS + 1);
    if (headers && (hasTable || headers.fields.length > 0)) replacements[HEADERS] = headers;

    const offsets: number[] = new Array(NAMES.length + 1);
    let size = 2;
    let flags = 0;
    for (let index = 0; index < NAMES.length; index++) {
      const part = replacements[index];
      offsets[index] = size;
      if (!part) size += this.#startOf(index + 1) - this.#startOf(index);
      else size += part instanceof FieldTable ? part.size : part.length;
      if (size !== offsets[index]) flags |= 0x8000 >> index;
    }
    offsets[NAMES.length] = size;

    const bytes = Buffer.allocUnsafe(size);
    let at = bytes.writeUInt16BE(flags);
    for (let index = 0; index < NAMES.length; index++) {
      const part = replacements[index];
      if (!part) at = copyBytes(this.bytes, this.#startOf(index), this.#startOf(index + 1), bytes, at);
      else at = part instanceof FieldTable ? part.copyTo(bytes, at) : copyBytes(part, 0, part.length, bytes, at);
    }
    const changed = new Properties(bytes);
    changed.#offsets = offsets;
    changed.#headers = headers ?? this.#headers;
    return changed;
  }

  #startOf(index: number): number {
    this.#offsets ??= offsetsIn(this.bytes);
    return this.#offsets[index] as number;
  }

  #valueAt(index: number): string | number | Date | bigint | undefined {
    const start = this.#startOf(index);
    const end = this.#startOf(index + 1);
    if (start === end) return undefined;
    const name = NAMES[index];
    if (name === "deliveryMode" || name === "priority") return this.bytes[start];
    if (name === "timestamp") return readTimestamp(this.bytes, start);
    if (name === "contentType") return contentTypes.read(this.bytes, start + 1, end);
    return this.bytes.toString("utf8", start + 1, end);
  }
}

function offsetsIn(bytes: Buffer): number[] {
  if (bytes.length < 2) throw malformed("their flags are missing");
  const flags = bytes.readUInt16BE(0);
  const offsets: number[] = new Array(NAMES.length + 1);
  let at = 2;
  for (let index = 0; index < NAMES.length; index++) {
    offsets[index] = at;
    if (!(flags & (0x8000 >> index))) continue;
    const name = NAMES[index] as Name;
    at += sizeOfSlot(name, bytes, at);
    if (at > bytes.length) throw malformed(`${name} is cut short`);
  }
  if (at < bytes.length) throw malformed("bytes follow the last one");
  offsets[NAMES.length] = at;
  return offsets;
}

function sizeOfSlot(name: Name, bytes: Buffer, at: number): number {
  if (name === "deliveryMode" || name === "priority") return 1;
  if (name === "timestamp") return 8;
  if (name === "headers") return 4 + (at + 4 <= bytes.length ? bytes.readUInt32BE(at) : 0);
  return 1 + (bytes[at] ?? 0);
}

function encodeSlot(name: keyof PropertyValues, value: string | number | Date | bigint): Buffer {
  if (name === "timestamp") return encodeTimestamp(value as Date | bigint, "timestamp");
  if (name === "deliveryMode" || name === "priority") {
    if (typeof value === "number" && (value & 0xff) === value) return Buffer.of(value);
    throw new LazaretError("INVALID_INPUT", `${name} must be a whole number from 0 to 255.`);
  }
  if (typeof value !== "string") throw new LazaretError("INVALID_INPUT", `${name} must be a string.`);
  return encodeShortString(value, name);
}
