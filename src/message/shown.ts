import { isTable } from "./deaths.js";
import type { Decoded } from "./decoded.js";
import type { Examined } from "./examined.js";
import { shownIdOf } from "./message-id.js";
import { isJson, type ReadableBody } from "./readable-body.js";
import { cutToBytes } from "./sendable.js";

/** A body as text, so that no reader rounds its numbers. */
export interface ShownBody extends Pick<ReadableBody, "schema" | "charset" | "problem"> {
  kind: "json" | "text" | "binary";
  /** Base64 for a binary body. */
  text: string;
  /** Of the body as it is stored. */
  bytes: number;
  /** Whether `text` is the unpacked form of a gzip body. */
  gzip: boolean;
  /** Whether `text` is only the start. */
  cut: boolean;
}

/** A whole dead letter in a form that JSON can hold. It is for reading: an export keeps the exact bytes. */
export interface Shown extends Decoded {
  group: string;
  messageId: string | null;
  exchange: string;
  routingKey: string;
  properties: Record<string, unknown>;
  headers: Record<string, unknown>;
  body: ShownBody;
}

const MAX_BRACKETS = 500;

export function show(examined: Examined, maxBodyBytes: number): Shown {
  const { message, view, body } = examined;
  const cut = body.bytes.length > maxBodyBytes;
  // A whole text is called JSON only if a reader that rounds no number can parse it.
  const holdsJson = cut || isShallow(body.text ?? "") ? isJson(body) : examined.json !== undefined;
  return {
    group: examined.group.id,
    messageId: shownIdOf(examined),
    ...examined.decoded,
    exchange: message.exchange,
    routingKey: message.routingKey,
    properties: plainTable({ ...view.properties }),
    headers: plainTable(view.headers),
    body: {
      kind: body.text === null ? "binary" : holdsJson ? "json" : "text",
      text: body.text === null ? body.bytes.toString("base64", 0, maxBodyBytes) : cutToBytes(body.text, maxBodyBytes),
      bytes: message.body.length,
      gzip: body.gzip,
      cut,
      schema: body.schema,
      charset: body.charset,
      problem: body.problem,
    },
  };
}

/** Whether it has too few brackets to be nested deeper than `jsonOf` can read. `isJson` then gives the same answer. */
function isShallow(text: string): boolean {
  return text.split(/[[{]/, MAX_BRACKETS).length < MAX_BRACKETS;
}

function plainTable(table: Readonly<Record<string, unknown>>): Record<string, unknown> {
  const copy = { ...table };
  for (const name of Object.keys(copy)) if (typeof copy[name] !== "string") copy[name] = plain(copy[name]);
  return copy;
}

/** Large integers become strings, times ISO, and bytes `{base64}`. */
function plain(value: unknown): unknown {
  if (typeof value === "bigint") return String(value);
  if (value instanceof Date) return value.toISOString();
  if (Buffer.isBuffer(value)) return { base64: value.toString("base64") };
  if (Array.isArray(value)) return value.map(plain);
  return isTable(value) ? plainTable(value) : value;
}
