import { isUtf8 } from "node:buffer";
import { gunzipSync } from "node:zlib";
import { parse } from "lossless-json";
import { messageOf } from "../errors.js";
import { type Declared, inDeclaredCharset } from "./bodies/charset.js";
import type { BodyDecoder } from "./body-format.js";

/** A body that is larger than this, as it is or unpacked, is neither unpacked nor parsed. */
export const MAX_READABLE_BYTES = 8 * 2 ** 20;

/** A body for people and for filters. The message itself is never changed. */
export interface ReadableBody {
  /** Unpacked, where `gzip` is true. Where `schema` or `charset` is set, they are `text` in UTF-8. */
  readonly bytes: Buffer;
  readonly gzip: boolean;
  /** `null` where the bytes are not text. */
  readonly text: string | null;
  /** The schema by which `text` was decoded to JSON, such as "Protobuf shop.Order". */
  readonly schema?: string;
  /** The charset that `text` was decoded from, unless that is UTF-8. */
  readonly charset?: string;
  /** A sentence that says why its schema does not explain the body, or not all of it. It quotes no content. */
  readonly problem?: string;
}

/** A message's body, read by the schema of its queue if there is one, and otherwise in its declared charset. */
export function decodeBody(stored: Buffer, declared: Declared, decoder?: BodyDecoder): ReadableBody {
  const body = readableBody(stored);
  if (!decoder) return inCharset(body, declared);
  const { name } = decoder;
  try {
    if (body.bytes.length > MAX_READABLE_BYTES) throw new Error("it is over 8 MiB");
    const { value, isPartial } = decoder.decode(body.bytes);
    const text = jsonText(value, { charsLeft: MAX_READABLE_BYTES });
    const problem = isPartial ? `The body has fields that ${name} does not describe. They are not decoded.` : undefined;
    return { bytes: Buffer.from(text), gzip: body.gzip, text, schema: name, problem };
  } catch (error) {
    const plain = inCharset(body, declared);
    // A short binary body is often valid UTF-8 by chance.
    const shown = plain.text === null || /[^\P{Cc}\t\r\n]/u.test(plain.text) ? { ...body, text: null } : plain;
    return { ...shown, problem: `The body does not fit ${name}: ${messageOf(error)}.` };
  }
}

function inCharset(body: ReadableBody, declared: Declared): ReadableBody {
  const decoded = inDeclaredCharset(body.bytes, declared);
  return decoded ? { ...decoded, bytes: Buffer.from(decoded.text), gzip: body.gzip } : body;
}

/** JSON with every digit of a bigint, bytes as base64, and NaN and the infinities as strings. */
function jsonText(value: unknown, budget: { charsLeft: number }): string {
  if (Array.isArray(value)) return `[${value.map((item) => jsonText(item, budget)).join()}]`;
  if (Buffer.isBuffer(value)) return jsonText(value.toString("base64"), budget);
  if (typeof value === "object" && value !== null) {
    const members = Object.entries(value).map(([name, item]) => `${jsonText(name, budget)}:${jsonText(item, budget)}`);
    return `{${members.join()}}`;
  }
  if (typeof value === "number" && !Number.isFinite(value)) return `"${value}"`;
  const text = typeof value === "bigint" ? String(value) : JSON.stringify(value ?? null);
  budget.charsLeft -= text.length;
  if (budget.charsLeft < 0) throw new Error("it is over 8 MiB as JSON");
  return text;
}

/** Bytes of which nothing is declared. */
export function readableBody(body: Buffer): ReadableBody {
  const unpacked = unpack(body);
  const bytes = unpacked ?? body;
  return { bytes, gzip: unpacked !== undefined, text: isUtf8(bytes) && !bytes.includes(0) ? bytes.toString() : null };
}

/** Whether the bytes start as gzip does. */
export function isGzip(bytes: Buffer): boolean {
  return bytes[0] === 0x1f && bytes[1] === 0x8b;
}

function unpack(body: Buffer): Buffer | undefined {
  if (!isGzip(body)) return undefined;
  try {
    return gunzipSync(body, { maxOutputLength: MAX_READABLE_BYTES });
  } catch {
    // Damaged or too large: it is shown as the bytes that it is.
    return undefined;
  }
}

/** The body's JSON value, with every integer a bigint so that none is rounded, or `undefined` if it is not JSON. */
export function jsonOf({ text, bytes }: ReadableBody): unknown {
  if (text === null || bytes.length > MAX_READABLE_BYTES) return undefined;
  try {
    return parse(text.trim(), undefined, {
      parseNumber: (digits) => (/^-?\d{1,40}$/.test(digits) ? BigInt(digits) : Number(digits)),
      onDuplicateKey: ({ newValue }) => newValue,
    });
  } catch {
    return undefined;
  }
}

/** Whether the body is JSON. On megabytes, it takes a small part of the time and memory that `jsonOf` does. */
export function isJson({ text, bytes }: ReadableBody): boolean {
  if (text === null || bytes.length > MAX_READABLE_BYTES) return false;
  try {
    JSON.parse(text.trim());
    return true;
  } catch {
    return false;
  }
}
