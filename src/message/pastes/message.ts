import { isUtf8 } from "node:buffer";
import { decodeMessage, type MessageView } from "../decoded.js";
import { DIALECTS } from "../dialects/list.js";
import type { FieldValue } from "../field-value.js";
import { type MessageFormats, NO_FORMATS } from "../formats.js";
import { isDeathHeader, isOwnHeader } from "../headers.js";
import { PROPERTY_NAMES, type PropertyValues } from "../properties.js";
import { readTime } from "./time.js";
import { bytesOf, CUT_OFF, Missing, Notes, REST, type Table, type Value, wholeNumberOf } from "./value.js";

/** A message found in a paste. `notes` are sentences on what the paste elides or leaves ambiguous. */
export interface PastedMessage {
  view: MessageView;
  notes: string[];
}

/** Names that tell an AMQP message from anything else that has headers, such as an HTTP request in the same log. */
const AMQP_NAMES = [
  "deliverymode",
  "routingkey",
  "receivedroutingkey",
  "deliverytag",
  "payloadbytes",
  "payloadencoding",
];

/** The message that `value` is: a whole one, its properties, its headers, its `x-death` or one entry of that. */
export function messageOf(value: Table | Value[], formats: MessageFormats = NO_FORMATS): PastedMessage | null {
  const header = headerHolding(Array.isArray(value) ? value[0] : value);
  if (header) return fromHeaders(new Map([[header, value]]));
  if (Array.isArray(value)) return value.some(isDeathEntry) ? fromHeaders(new Map([["x-death", value]])) : null;
  const fields = fieldsOf(value);
  const headers = fields.get("headers") ?? fields.get("applicationheaders");
  // Headers inside a string are read when that string is.
  if (typeof headers === "string" && /[[{]./.test(headers)) return null;
  const hasParts = ["headers", "applicationheaders", "properties"].some((name) => fields.has(name));
  if (hasParts && !wrapsHeaders(headers)) {
    const message = fromHeaders(headers, fields);
    if (AMQP_NAMES.some((name) => fields.has(name)) || showsFailure(message.view, formats)) return message;
  }
  if (isDeathEntry(value)) return fromHeaders(new Map([["x-death", [value]]]));
  const message = fromHeaders(value);
  return value.has("x-death") || showsFailure(message.view, formats) ? message : null;
}

/** The framework's header whose value this table is, where it was pasted without the header's name. */
function headerHolding(value: Value | undefined): string | null {
  if (!(value instanceof Map)) return null;
  if (value.has("num_attempts") && value.has("failed_at")) return "retry_info";
  return value.has("originalQueue") && (value.has("recovery") || value.has("originalRoutingKey")) ? "rascal" : null;
}

/** Adds the headers by which a framework is known, where the paste shows only others of its headers. */
function completed(headers: Fields): Fields {
  const names = Object.keys(headers);
  const implied = DIALECTS.flatMap(({ part }) =>
    part && names.filter((name) => part.names.test(name)).length >= (part.atLeast ?? 1)
      ? Object.entries(part.implied)
      : [],
  );
  return { ...Object.fromEntries(implied), ...headers };
}

/** The headers that hold JSON text, which a person or a logger may have printed as a value. */
const JSON_HEADER = /^(retry_info$|X-Message-Stamp-)/;

function jsonText(field: FieldValue): FieldValue {
  if (field === null || typeof field !== "object" || Buffer.isBuffer(field)) return field;
  return JSON.stringify(field, (_, value) => (typeof value === "bigint" ? String(value) : value));
}

/** Whether the headers are only a client's object around the real ones. */
function wrapsHeaders(headers: Value | undefined): boolean {
  if (!(headers instanceof Map) || headers.has("x-death")) return false;
  return [...headers.values()].some((inner) => inner instanceof Map && inner.has("x-death"));
}

function showsFailure(view: MessageView, formats: MessageFormats): boolean {
  const names = Object.keys(view.headers);
  if (names.some((name) => isDeathHeader(name) || isOwnHeader(name))) return true;
  return (names.length > 0 || view.body !== null) && decodeMessage(view, formats).dialect !== null;
}

/** Flattens a message and the tables that clients split it into. Keys are lower-cased and lose their separators. */
function fieldsOf(message: Table): Table {
  const folded = (table: Value | undefined): [string, Value][] =>
    table instanceof Map ? [...table].map(([key, value]) => [key.toLowerCase().replace(/[_@-]/g, ""), value]) : [];
  const own = new Map(folded(message));
  const properties = own.get("properties") ?? own.get("basicproperties") ?? own.get("messageproperties");
  const parts = [own.get("fields"), own.get("deliveryinfo"), properties].flatMap(folded);
  return new Map([...own, ...parts, ...(properties === undefined ? [] : [["properties", properties] as const])]);
}

/** `fields` are the other parts of the message, where the paste shows any. */
function fromHeaders(headers: Value | undefined, fields: Table = new Map()): PastedMessage {
  const notes = new Notes();
  if (headers instanceof Missing) notes.lacks("the headers", headers);
  if (fields.has(REST)) notes.lacks("the rest of the message", CUT_OFF);
  const view: MessageView = {
    headers: headers instanceof Map ? completed(headersOf(headers, notes)) : {},
    properties: propertiesOf(fields),
    body: bodyOf(fields, notes),
    exchange: textOf(fields.get("exchange") ?? fields.get("receivedexchange")),
    routingKey: textOf(fields.get("routingkey") ?? fields.get("receivedroutingkey")),
    queue: textOf(fields.get("queue") ?? fields.get("consumerqueue")),
  };
  return { view, notes: notes.sentences() };
}

function propertiesOf(fields: Table): PropertyValues {
  const entries = PROPERTY_NAMES.map((name) => {
    const value = fields.get(name.toLowerCase()) ?? null;
    if (value === null) return [name, null];
    if (name === "timestamp") return [name, readTime(value).time];
    return [name, name === "deliveryMode" || name === "priority" ? wholeNumberOf(value) : textOf(value) || null];
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== null));
}

function bodyOf(fields: Table, notes: Notes): Buffer | null {
  const pasted = fields.get("payload") ?? fields.get("content") ?? fields.get("body");
  if (pasted instanceof Missing) notes.lacks("the body", pasted);
  const encoding = (fields.get("payloadencoding") ?? fields.get("bodyencoding")) === "base64" ? "base64" : "utf8";
  const body = typeof pasted === "string" ? Buffer.from(pasted, encoding) : bytesOf(pasted);
  const size = wholeNumberOf(fields.get("payloadbytes"));
  if (body && size !== null && body.length < size) {
    notes.add(`The body is cut off: the paste has ${body.length} of its ${size} bytes.`);
  }
  return body;
}

type Fields = Record<string, FieldValue>;

const REASONS = ["rejected", "expired", "maxlen", "delivery_limit"];

/** .NET's client holds strings as bytes, which its JSON writers print in base64. */
const BASE64_REASONS = REASONS.map((reason) => Buffer.from(reason).toString("base64"));

/** Whether a table, found without the name `x-death` before it, can only be one of its entries. */
function isDeathEntry(value: Value): boolean {
  if (!(value instanceof Map) || !value.has("queue")) return false;
  const reason = textOf(value.get("reason")) ?? "";
  return value.has("routing-keys") || (value.has("count") && [...REASONS, ...BASE64_REASONS].includes(reason));
}

/** Pasted headers with the types that they have on the wire. What the paste lacks is null, and noted. */
function headersOf(table: Table, notes: Notes): Fields {
  const pasted = table.get("x-death");
  const entries = Array.isArray(pasted) ? pasted : pasted === undefined || pasted === null ? [] : [pasted];
  const reasons = [
    table.get("x-first-death-reason"),
    ...entries.map((entry) => entry instanceof Map && entry.get("reason")),
  ];
  const inBase64 = reasons.some((reason) => typeof reason === "string" && BASE64_REASONS.includes(reason));
  if (inBase64) notes.add("The broker's and Lazaret's headers were in base64, as .NET prints bytes, and are decoded.");
  const name = (value: Value | undefined): string | null => {
    const text = textOf(value);
    return inBase64 && text !== null ? Buffer.from(text, "base64").toString() : text;
  };

  const headers: Fields = Object.fromEntries(
    [...table].flatMap(([key, value]) => {
      if (key === "x-death") return [];
      const field = fieldOf(value, key === REST ? "any later headers" : key, notes);
      if (JSON_HEADER.test(key)) return [[key, jsonText(field)]];
      const isText = isOwnHeader(key) || /^x-(first|last)-death-/.test(key);
      return key === REST ? [] : [[key, isText ? name(value) : field]];
    }),
  );
  const deaths = entries.flatMap((entry) => {
    if (entry instanceof Map && (entry.has("queue") || entry.has("reason"))) return [deathOf(entry, name, notes)];
    const why = entry instanceof Map ? entry.get(REST) : entry;
    notes.lacks("entries of x-death", why instanceof Missing ? why : CUT_OFF);
    return [];
  });
  if (deaths.length === 0) deaths.push(...summarised(headers, notes));
  return deaths.length > 0 ? { ...headers, "x-death": deaths } : headers;
}

/** A name: printed as a string, as bytes, or as the number that its digits happen to spell. */
function textOf(value: Value | undefined): string | null {
  if (typeof value === "string" || typeof value === "number" || typeof value === "bigint") return String(value);
  return bytesOf(value)?.toString() ?? null;
}

function deathOf(entry: Table, name: (value: Value | undefined) => string | null, notes: Notes): Fields {
  for (const [key, value] of entry) fieldOf(value, key === REST ? "the end of an x-death entry" : key, notes);
  const pastedTime = entry.get("time") ?? null;
  const { time, doubt } = readTime(pastedTime instanceof Missing ? null : pastedTime);
  if (doubt) notes.add(doubt);

  const pastedCount = entry.get("count");
  const count = wholeNumberOf(pastedCount);
  if (count === null && pastedCount !== undefined && !(pastedCount instanceof Missing)) {
    notes.add(`A count is unknown, because it is not a whole number below 2^53: ${textOf(pastedCount)?.slice(0, 40)}.`);
  }

  const pastedKeys = entry.get("routing-keys");
  const keys = Array.isArray(pastedKeys) ? pastedKeys.map(name) : null;
  if (keys?.length === 0)
    notes.add("An empty list of routing keys can be one empty key: Go and Java print both alike.");
  return {
    queue: name(entry.get("queue")),
    reason: name(entry.get("reason")),
    count,
    exchange: name(entry.get("exchange")),
    "routing-keys": keys?.includes(null) ? null : keys,
    time,
    "original-expiration": name(entry.get("original-expiration")),
  };
}

/** The deaths that `x-last-death-*` and `x-first-death-*` name, for a paste that shows no entry of `x-death`. */
function summarised(headers: Fields, notes: Notes): Fields[] {
  const [last, first] = ["last", "first"].map((end): Fields | undefined => {
    const [queue = null, reason = null, exchange = null] = ["queue", "reason", "exchange"].map(
      (field) => headers[`x-${end}-death-${field}`],
    );
    return queue === null ? undefined : { queue, reason, exchange };
  });
  const same = last?.queue === first?.queue && (last?.reason === first?.reason || last?.reason === null);
  const deaths = (same ? [first] : [last, first]).filter((death) => death !== undefined);
  if (deaths.length > 0) {
    const source = [first && "x-first-death-*", last && "x-last-death-*"].filter(Boolean).join(" and ");
    notes.add(`The deaths shown come from ${source} alone, without counts, times or keys. There may be others.`);
  }
  return deaths;
}

function fieldOf(value: Value, name: string, notes: Notes): FieldValue {
  if (value instanceof Missing) {
    notes.lacks(name, value);
    return null;
  }
  if (Array.isArray(value)) return value.map((item) => fieldOf(item, name, notes));
  const bytes = bytesOf(value);
  if (bytes) return isUtf8(bytes) ? bytes.toString() : bytes;
  if (!(value instanceof Map)) return value;
  if (value.get("!") === "timestamp" && wholeNumberOf(value.get("value")) !== null) return readTime(value).time;
  const fields = [...value].map(([key, item]): [string, FieldValue] => [key, fieldOf(item, name, notes)]);
  return Object.fromEntries(fields.filter(([key]) => key !== REST));
}
