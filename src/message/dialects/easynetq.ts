import { timeOrNull } from "../deaths.js";
import { integerValue, sizedValue } from "../field-value.js";
import type { Properties } from "../properties.js";
import type { Dialect } from "./dialect.js";
import {
  encodeNested,
  floatHeader,
  innerProperties,
  plainHeader,
  withOuterHeaders,
  wrongHeader,
} from "./formats/envelope.js";
import { dotNetError } from "./formats/exceptions.js";
import { Json } from "./formats/json.js";
import { attempt, Unreadable } from "./formats/unreadable.js";
import { nameOrNull } from "./formats/values.js";

/** The wire type for each of EasyNetQ's numbers for an integer header. */
const INTEGER_TAGS: Readonly<Record<number, string>> = { 3: "B", 4: "b", 5: "s", 6: "I", 7: "i", 8: "l", 12: "T" };
const TYPE = { null: 1, bool: 2, single: 9, double: 10, decimal: 11, string: 13, bytes: 14, list: 15, table: 16 };
const BINARY_TYPE = 17;

/** EasyNetQ's default error strategy, which wraps the whole message in a new JSON body. */
export const easyNetQ: Dialect = {
  name: "easynetq",
  errorQueue: /^EasyNetQ_Default_Error_Queue$/,
  recognises: ({ properties: { type } }) => typeof type === "string" && /^EasyNetQ\.SystemMessages\.Error\b/.test(type),

  read({ body }) {
    if (body === null) throw new Unreadable("the body, which holds it, is missing");
    const envelope = Json.read(body);
    const text = (name: string): string | null => envelope.get(name)?.text ?? null;
    const errorStack = text("Exception");
    const inner = attempt(() => propertiesIn(envelope));
    return {
      ending: "republish",
      isLatest: true,
      innerHeaders: inner instanceof Unreadable ? {} : inner.headers.toObject(),
      failure: {
        ...dotNetError(errorStack),
        errorStack,
        failedQueue: nameOrNull(text("Queue")),
        originalExchange: text("Exchange"),
        originalRoutingKey: text("RoutingKey"),
        failedAt: timeOrNull(text("DateTime")),
      },
      notes: ["The error's type and message are derived from the exception's text."],
    };
  },

  envelope: {
    what: "unwrap the original body and properties from the error envelope",
    inBody: true,
    open({ exchange, routingKey, properties, body }) {
      const envelope = Json.read(body);
      const inner = withOuterHeaders(propertiesIn(envelope), properties.headers);
      return { exchange, routingKey, properties: inner, body: bodyIn(envelope, inner.get("contentType")) };
    },
  },
};

function propertiesIn(envelope: Json): Properties {
  const json = envelope.get("BasicProperties");
  if (!json?.isObject) throw new Unreadable("it holds no properties");
  return innerProperties({
    property(name) {
      const key = name.charAt(0).toUpperCase() + name.slice(1);
      return json.get(`${key}Present`)?.source === "false" ? undefined : json.get(key);
    },
    headers: json.get("Headers"),
    header: typedHeader,
  });
}

/** The body is UTF-8 text by default and base64 by configuration, and the envelope does not say which. */
function bodyIn(envelope: Json, contentType: string | undefined): Buffer {
  const text = envelope.get("Message")?.text ?? null;
  if (text === null) throw new Unreadable("it holds no message");
  const decoded = Buffer.from(text, "base64");
  if (decoded.toString("base64") !== text || /^(\d*|true|null)$/.test(text)) {
    const wasBinary = text.includes("\uFFFD") && !/^[{["]/.test(text);
    if (wasBinary) throw new Unreadable("it stored a binary body as text, which damaged it");
    return Buffer.from(text);
  }
  const isBinary = contentType !== undefined && !/text|json|xml/.test(contentType);
  const isJson = /^[{[]/.test(decoded.toString("latin1", 0, 1)) && attempt(() => Json.read(decoded)) instanceof Json;
  if (isBinary || isJson) return decoded;
  throw new Unreadable("its message could be either text or base64");
}

function typedHeader(json: Json, depth: number): Buffer {
  const type = Number(json.get("Type")?.integer ?? Number.NaN);
  const value = json.get("Value");
  if (Number.isNaN(type) || !value) return plainHeader(json, depth);
  const tag = INTEGER_TAGS[type];
  if (tag) return integerHeader(tag, value.integer);
  if (type === TYPE.null || type === TYPE.bool || type === TYPE.string) return plainHeader(value, depth);
  if (type === TYPE.single || type === TYPE.double) return floatHeader(type === TYPE.single ? "f" : "d", value);
  if (type === TYPE.decimal) return decimalValue(value.source);
  if ((type === TYPE.list && value.isArray) || (type === TYPE.table && value.isObject)) {
    return encodeNested(value, typedHeader, depth);
  }
  const base64 = type === TYPE.bytes || type === BINARY_TYPE ? value.text : null;
  if (base64 === null) throw wrongHeader();
  // The .NET client hands a long string to its caller as bytes.
  return sizedValue(type === TYPE.bytes ? "S" : "x", Buffer.from(base64, "base64"));
}

function integerHeader(tag: string, integer: bigint | null): Buffer {
  const value = integer === null ? undefined : integerValue(tag, integer);
  if (!value) throw wrongHeader();
  return value;
}

function decimalValue(source: string): Buffer {
  const [, whole, fraction = ""] = /^(\d{1,10})(?:\.(\d{1,28}))?$/.exec(source) ?? [];
  const digits = integerHeader("i", whole === undefined ? null : BigInt(whole + fraction)).subarray(1);
  return Buffer.concat([Buffer.from("D"), Buffer.of(fraction.length), digits]);
}
