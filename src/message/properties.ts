import { LazaretError } from "../errors.js";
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
type Slots = Partial<Record<Name, Buffer>>;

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
  #slots: Slots | undefined;
  #headers: FieldTable | undefined;

  constructor(bytes: Buffer) {
    this.bytes = bytes;
  }

  /** Empty when the message has none. */
  get headers(): FieldTable {
    if (!this.#headers) {
      const slot = this.#split().headers;
      this.#headers = slot ? FieldTable.read(slot.subarray(4)) : FieldTable.empty;
    }
    return this.#headers;
  }

  get<N extends keyof PropertyValues>(name: N): PropertyValues[N] {
    const slot = this.#split()[name];
    return (slot && decodeSlot(name, slot)) as PropertyValues[N];
  }

  /** The properties that are set. */
  values(): PropertyValues {
    const slots = this.#split();
    const values: Record<string, unknown> = {};
    for (const name of PROPERTY_NAMES) {
      const slot = slots[name];
      if (slot) values[name] = decodeSlot(name, slot);
    }
    return values;
  }

  /** With these properties set. `undefined` removes one. */
  with(values: PropertyValues & { headers?: FieldTable }): Properties {
    const slots = { ...this.#split() };
    for (const name of PROPERTY_NAMES) {
      if (name in values) slots[name] = values[name] === undefined ? undefined : encodeSlot(name, values[name]);
    }
    if (values.headers && (slots.headers || values.headers.fields.length > 0)) slots.headers = values.headers.toBytes();
    const changed = new Properties(joinSlots(slots));
    changed.#slots = slots;
    changed.#headers = values.headers ?? this.#headers;
    return changed;
  }

  #split(): Slots {
    this.#slots ??= splitSlots(this.bytes);
    return this.#slots;
  }
}

function splitSlots(bytes: Buffer): Slots {
  if (bytes.length < 2) throw malformed("their flags are missing");
  const flags = bytes.readUInt16BE(0);
  const slots: Slots = {};
  let at = 2;
  NAMES.forEach((name, index) => {
    if (!(flags & (0x8000 >> index))) return;
    const end = at + sizeOfSlot(name, bytes, at);
    if (end > bytes.length) throw malformed(`${name} is cut short`);
    slots[name] = bytes.subarray(at, end);
    at = end;
  });
  if (at < bytes.length) throw malformed("bytes follow the last one");
  return slots;
}

function joinSlots(slots: Slots): Buffer {
  const parts = [Properties.empty.bytes];
  let flags = 0;
  NAMES.forEach((name, index) => {
    const slot = slots[name];
    if (!slot) return;
    flags |= 0x8000 >> index;
    parts.push(slot);
  });
  const bytes = Buffer.concat(parts);
  bytes.writeUInt16BE(flags);
  return bytes;
}

function sizeOfSlot(name: Name, bytes: Buffer, at: number): number {
  if (name === "deliveryMode" || name === "priority") return 1;
  if (name === "timestamp") return 8;
  if (name === "headers") return 4 + (at + 4 <= bytes.length ? bytes.readUInt32BE(at) : 0);
  return 1 + (bytes[at] ?? 0);
}

function decodeSlot(name: keyof PropertyValues, slot: Buffer): string | number | Date | bigint {
  if (name === "deliveryMode" || name === "priority") return slot.readUInt8(0);
  return name === "timestamp" ? readTimestamp(slot, 0) : slot.toString("utf8", 1);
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
