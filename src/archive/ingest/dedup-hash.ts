import { createHash, hash } from "node:crypto";
import { copyBytes } from "../../message/bytes.js";
import { tailCopy } from "../../message/copy.js";
import { FieldTable } from "../../message/field-table.js";
import { HEADER, isDeliveryCountHeader } from "../../message/headers.js";
import { arrivalKeyOf, type WireMessage } from "../../message/message.js";
import { makeSendable } from "../../message/sendable.js";
import type { Place } from "../letter.js";

const NO_MARKS = { [HEADER.scanId]: undefined, [HEADER.arrivalKey]: undefined };
const ANY_TABLE = FieldTable.empty.with({ any: "" });
/** The bits that say which properties a message has. These come first on the wire, in this order. */
const FLAGS = { contentType: 0x8000, contentEncoding: 0x4000, headers: 0x2000 };
/** The bits that no property uses. A copy clears them. */
const UNUSED_FLAGS = 0b11;
const scratch = Buffer.allocUnsafe(64 * 1024);

/**
 * A hash that is the same for a message, its redeliveries and its tail copies, and for nothing else.
 * Null without a message id, since equal bytes alone prove nothing: a publisher may mean to send them twice.
 */
export function dedupHashOf(place: Place, message: WireMessage): string | null {
  if (!message.properties.get("messageId")) return null;
  return hashWithoutCopy(place, message) ?? hashOfCopy(place, message);
}

/** Defines the hash. It hashes the form that a tail copy would have, since copying that again does not change it. */
export function hashOfCopy({ vhost, queue }: Place, message: WireMessage): string {
  const copy = tailCopy(message, message, NO_MARKS);
  const { properties } = makeSendable(copy, { propertyBytes: Number.POSITIVE_INFINITY, user: undefined });
  // The headers are hashed separately. A placeholder replaces them, as a copy cannot tell no table from an empty one.
  const bare = properties.with({ headers: ANY_TABLE });
  const headers = properties.headers.fields.map(({ bytes }) => bytes).sort(Buffer.compare);
  return createHash("sha256")
    .update(JSON.stringify([vhost, queue, arrivalKeyOf(message), headers.length]))
    .update(bare.bytes)
    .update(Buffer.concat(headers))
    .update(message.body)
    .digest("hex");
}

/** The same hash from the message's own bytes. `undefined` for a large message, and for one that a copy rewrites. */
function hashWithoutCopy({ vhost, queue }: Place, message: WireMessage): string | undefined {
  const { properties, body } = message;
  const table = properties.headers;
  if (properties.get("userId") !== undefined || table.has("CC") || table.has("BCC")) return undefined;
  const headers = table.sorted(isHashed, (a, b) => a.compare(b) < 0);
  const { bytes } = properties;
  const head = JSON.stringify([vhost, queue, arrivalKeyOf(message), headers.length]);
  if (3 * head.length + bytes.length + ANY_TABLE.size + body.length > scratch.length) return undefined;

  const flags = bytes.readUInt16BE(0);
  let tableStart = 2;
  if (flags & FLAGS.contentType) tableStart += 1 + bytes.readUInt8(tableStart);
  if (flags & FLAGS.contentEncoding) tableStart += 1 + bytes.readUInt8(tableStart);
  const tableEnd = flags & FLAGS.headers ? tableStart + 4 + bytes.readUInt32BE(tableStart) : tableStart;

  let at = scratch.writeUInt16BE((flags | FLAGS.headers) & ~UNUSED_FLAGS, scratch.write(head));
  at = copyBytes(bytes, 2, tableStart, scratch, at);
  at = ANY_TABLE.copyTo(scratch, at);
  at = copyBytes(bytes, tableEnd, bytes.length, scratch, at);
  for (const field of headers) at = field.copyTo(scratch, at);
  scratch.set(body, at);
  return hash("sha256", scratch.subarray(0, at + body.length));
}

function isHashed(header: string): boolean {
  return header !== HEADER.scanId && header !== HEADER.arrivalKey && !isDeliveryCountHeader(header);
}

/** The start of a hash, as a number that an index holds in six bytes. */
export function hashPrefix(hex: string): number {
  return Number.parseInt(hex.slice(0, 11), 16);
}
