import { isUtf8 } from "node:buffer";
import { gunzipSync } from "node:zlib";
import { parse } from "lossless-json";

/** A body that is larger than this, as it is or unpacked, is neither unpacked nor parsed. */
const MAX_READABLE_BYTES = 8 * 2 ** 20;

/** A body for people and for filters. The message itself is never changed. */
export interface ReadableBody {
  /** Unpacked, where `gzip` is true. */
  readonly bytes: Buffer;
  readonly gzip: boolean;
  /** `null` where the bytes are not text. */
  readonly text: string | null;
}

export function readableBody(body: Buffer): ReadableBody {
  const unpacked = unpack(body);
  const bytes = unpacked ?? body;
  return { bytes, gzip: unpacked !== undefined, text: isUtf8(bytes) && !bytes.includes(0) ? bytes.toString() : null };
}

function unpack(body: Buffer): Buffer | undefined {
  if (body[0] !== 0x1f || body[1] !== 0x8b) return undefined;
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
