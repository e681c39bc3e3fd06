import { hasCode } from "../../../errors.js";
import { FieldTable } from "../../field-table.js";
import { encodeValue, floatValue, sizedValue } from "../../field-value.js";
import { isOwnHeader } from "../../headers.js";
import { PROPERTY_NAMES, Properties, type PropertyValues } from "../../properties.js";
import type { Json } from "./json.js";
import { tableOf, tableValue } from "./tables.js";
import { Unreadable } from "./unreadable.js";

const MAX_DEPTH = 16;
const MAX_HEADER_BYTES = 2 ** 20;

/** Turns one header, as an envelope wrote it in JSON, back into its type tag and content. */
export type HeaderEncoder = (json: Json, depth: number) => Buffer;

/** How an envelope writes the properties of the message inside it. */
export interface EnvelopeForm {
  property(name: keyof PropertyValues): Json | undefined;
  headers: Json | undefined;
  header: HeaderEncoder;
}

/** The properties of the message inside an envelope. It fails rather than leave one out. */
export function innerProperties({ property, headers, header }: EnvelopeForm): Properties {
  if (headers && headers.end - headers.start > MAX_HEADER_BYTES) throw new Unreadable("its headers exceed 1 MiB");
  const values = PROPERTY_NAMES.flatMap((name) => {
    const json = property(name);
    return json && json.source !== "null" ? [[name, propertyValue(name, json)]] : [];
  });
  try {
    const table = headers?.isObject ? encodeTable(headers, header, 0) : FieldTable.empty;
    return Properties.empty.with({ ...Object.fromEntries(values), headers: table });
  } catch (error) {
    throw hasCode(error, "INVALID_INPUT") ? new Unreadable("it holds a property that AMQP cannot carry") : error;
  }
}

/** Adds to the wrapped message's properties the headers that other programs have put on the envelope since. */
export function withOuterHeaders(inner: Properties, outer: FieldTable): Properties {
  const taken = new Set(inner.headers.fields.map(({ name }) => name));
  const fields = [...inner.headers.fields, ...outer.without((name) => isOwnHeader(name) || taken.has(name)).fields];
  return inner.with({ headers: FieldTable.read(Buffer.concat(fields.map(({ bytes }) => bytes))) });
}

/** An object as a table, or an array as an array. */
export function encodeNested(json: Json, header: HeaderEncoder, depth: number): Buffer {
  if (depth >= MAX_DEPTH) throw new Unreadable(`its headers are nested more than ${MAX_DEPTH} deep`);
  if (json.isObject) return tableValue(encodeTable(json, header, depth + 1));
  return sizedValue("A", Buffer.concat(json.members.map(({ value }) => header(value, depth + 1))));
}

/** For JSON that does not say which wire type a value had. A whole number becomes a 64-bit integer. */
export function plainHeader(json: Json, depth: number): Buffer {
  if (json.isObject || json.isArray) return encodeNested(json, plainHeader, depth);
  const value = json.text ?? json.integer;
  if (value !== null) return encodeValue(value);
  if (["true", "false", "null"].includes(json.source)) return encodeValue(JSON.parse(json.source));
  return floatHeader("d", json);
}

export function floatHeader(tag: "f" | "d", json: Json): Buffer {
  const number = tag === "f" ? Math.fround(Number(json.source)) : Number(json.source);
  if (!Number.isFinite(number)) throw wrongHeader();
  return floatValue(tag, number);
}

export function wrongHeader(): Unreadable {
  return new Unreadable("it holds a header of an unknown form");
}

function encodeTable(json: Json, header: HeaderEncoder, depth: number): FieldTable {
  return tableOf(json.members.map(({ name, value }) => [name, header(value, depth)]));
}

function propertyValue(name: keyof PropertyValues, json: Json): string | number | bigint | Date {
  const { text, integer } = json;
  if (name === "deliveryMode" || name === "priority") {
    if (integer !== null && integer >= 0n && integer < 256n) return Number(integer);
  } else if (name === "timestamp") {
    if (integer !== null) return integer;
    // Ruby's Time#to_json, or ISO 8601. Without a zone it would be read in this machine's.
    if (text !== null && /^\d{4}-\d\d-\d\d[T ][\d:.]{8,18} ?(Z|UTC|[+-]\d\d:?\d\d)$/.test(text)) return new Date(text);
  } else if (text !== null) {
    return name === "expiration" ? milliseconds(text) : text;
  }
  throw new Unreadable(`its ${name} is of an unknown form`);
}

/** An expiration is already in milliseconds, unless it was written as a .NET TimeSpan. */
function milliseconds(text: string): string {
  const span = /^(?:(\d{1,8})\.)?(\d\d):(\d\d):(\d\d(?:\.\d{1,7})?)$/.exec(text);
  if (!span) return text;
  const minutes = (Number(span[1] ?? 0) * 24 + Number(span[2])) * 60 + Number(span[3]);
  return String(Math.round((minutes * 60 + Number(span[4])) * 1000));
}
