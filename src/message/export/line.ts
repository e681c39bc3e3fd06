import { isUtf8 } from "node:buffer";
import { hash } from "node:crypto";
import { LazaretError } from "../../errors.js";
import { decodeMessage, viewOfWire } from "../decoded.js";
import { type MessageFormats, NO_FORMATS } from "../formats.js";
import type { WireMessage } from "../message.js";
import { Properties } from "../properties.js";
import { withEdits } from "./edits.js";
import {
  base64At,
  isObject,
  type JsonObject,
  type JsonValue,
  nameAt,
  objectAt,
  pathTo,
  readable,
  refuse,
  textAt,
} from "./readable.js";

/** Files of every version up to this one must stay readable: see docs/export.md. */
export const FORMAT_VERSION = 1;

/** A line's position in its export. It lets an import notice a file that was cut off between two lines. */
export interface Position {
  id: string;
  /** When the export began, as ISO. */
  at: string;
  /** From 1. */
  number: number;
  /** True on the last line of an export that was finished. */
  last: boolean;
}

/** What one line holds. */
export interface Exported {
  vhost: string;
  queue: string;
  message: WireMessage;
  /** Absent where somebody removed it. */
  position?: Position;
}

/** A line that was read. `isEdited` says that its body, properties or headers differ from those exported. */
export interface Imported extends Exported {
  isEdited: boolean;
}

/** An import acts on these fields. Any other must match its digest in `check`, so later versions can add fields. */
const APPLIED = ["lazaret", "vhost", "queue", "routingKey", "properties", "headers", "body", "bodyEncoding", "check"];
/** Escapes can make text six times as long, and a line has to fit in a string. */
const MAX_TEXT_BYTES = 64 * 2 ** 20;
/** Characters that JSON allows unescaped, but that control a terminal or end a line in an editor. */
const UNSAFE = /[\u007f-\u009f\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

/** One message as a line of JSON, without its line break. */
export function encodeLine(
  { vhost, queue, message, position }: Required<Exported>,
  formats: MessageFormats = NO_FORMATS,
): string {
  const { exchange, routingKey, body } = message;
  const view = viewOfWire(message, queue);
  const { failure, deaths, dialect } = wellFormed(decodeMessage(view, formats));
  const wire = message.properties.bytes.toString("base64");
  const bodyEncoding = body.length <= MAX_TEXT_BYTES && isUtf8(body) ? "utf8" : "base64";
  const readOnly = Object.entries({ exchange, failure, deaths, dialect, export: position, wire });
  const line = {
    lazaret: FORMAT_VERSION,
    vhost,
    queue,
    exchange,
    routingKey,
    body: body.toString(bodyEncoding),
    bodyEncoding,
    properties: readable({ ...view.properties }),
    headers: readable(message.properties.headers.toObject()),
    failure,
    deaths,
    dialect,
    export: position,
    wire,
    check: { body: digest(body), ...Object.fromEntries(readOnly.map(([name, value]) => [name, digestOfJson(value)])) },
  };
  return JSON.stringify(line).replace(UNSAFE, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** The message that a parsed line describes, with its edits. Throws INVALID_INPUT, naming the field. */
export function decodeLine(line: JsonValue): Imported {
  checkVersion(line);
  const check = objectAt(".check", line.check);
  for (const [name, value] of Object.entries(line)) {
    if (APPLIED.includes(name) || check[name] === digestOfJson(value)) continue;
    const advice = "Only .body, .bodyEncoding, .headers, .properties, .routingKey, .queue and .vhost can be edited";
    refuse(pathTo("", name), `${Object.hasOwn(check, name) ? "was changed" : "is no field of an export"}. ${advice}`);
  }
  const queue = nameAt(".queue", line.queue) || refuse(".queue", "is empty");
  const body = bodyOf(line);
  const wire = new Properties(base64At(".wire", line.wire));
  const properties = withEdits(wire, objectAt(".properties", line.properties), objectAt(".headers", line.headers));
  const exchange = nameAt(".exchange", line.exchange ?? "");
  return {
    vhost: textAt(".vhost", line.vhost),
    queue,
    message: { exchange, routingKey: nameAt(".routingKey", line.routingKey), properties, body },
    // Its digest was checked, so it is as a writer made it.
    position: line.export as Position | undefined,
    isEdited: digest(body) !== check.body || properties !== wire,
  };
}

function checkVersion(line: JsonValue): asserts line is JsonObject {
  const version = isObject(line) ? line.lazaret : undefined;
  if (version === FORMAT_VERSION) return;
  const problem =
    typeof version === "number" && version > FORMAT_VERSION
      ? `It has format version ${version}, and this Lazaret reads up to ${FORMAT_VERSION}. Upgrade Lazaret.`
      : `It is not a message as "lazaret export" writes it: an object with "lazaret":${FORMAT_VERSION}, one a line.`;
  throw new LazaretError("INVALID_INPUT", problem);
}

function bodyOf({ body, bodyEncoding }: JsonObject): Buffer {
  if (bodyEncoding === "utf8") return Buffer.from(textAt(".body", body));
  return bodyEncoding === "base64" ? base64At(".body", body) : refuse(".bodyEncoding", 'must be "utf8" or "base64"');
}

/** jq would replace half of a surrogate pair, which a decoded error can hold, and that would look like an edit. */
export function wellFormed<T>(value: T): T {
  // JSON writes such a half as an escape, and is several times faster without a replacer.
  if (!JSON.stringify(value).includes("\\ud")) return value;
  return JSON.parse(
    JSON.stringify(value, (_, item: unknown) => (typeof item === "string" ? item.toWellFormed() : item)),
  );
}

function digest(content: Buffer | string): string {
  return hash("sha256", content).slice(0, 8);
}

/** A digest that does not change when a tool reorders keys or escapes text differently. */
function digestOfJson(value: unknown): string {
  const sorted = (_: string, item: JsonValue): JsonValue =>
    isObject(item) ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1))) : item;
  return digest(JSON.stringify(value, sorted));
}
