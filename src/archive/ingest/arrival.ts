import { createHash, randomBytes } from "node:crypto";
import { tailCopy } from "../../message/copy.js";
import { lastFailureOf } from "../../message/decoded.js";
import { Examined } from "../../message/examined.js";
import { FieldTable } from "../../message/field-table.js";
import { type MessageFormats, NO_FORMATS } from "../../message/formats.js";
import type { Group } from "../../message/group.js";
import { HEADER } from "../../message/headers.js";
import { arrivalKeyOf, type WireMessage } from "../../message/message.js";
import { cutToBytes, makeSendable } from "../../message/sendable.js";
import type { Place } from "../letter.js";

/** A message as the broker delivered it. */
export interface Incoming extends WireMessage {
  readonly redelivered: boolean;
}

/** One unbroken run of deliveries from a queue, within which the broker delivers no message twice. */
export interface DeliveryRun extends Place {
  /** From `newDeliveryRun`. */
  id: string;
  formats: MessageFormats;
}

/** Everything that is computed from a message before the transaction begins. */
export interface ArrivingLetter {
  message: WireMessage;
  messageId: string | null;
  dedupHash: string | null;
  /** Whether it is a redelivery or a tail copy, so that the archive may have it already. */
  seenBefore: boolean;
  /** Identifies the delivery run. Two arrivals with the same number are certainly different messages. */
  run: number;
  group: Group;
  failure: string;
  failedAt: number;
  /** The value of its `HEADER.archiveId`. It is untrusted, since any publisher can set that header. */
  mark: string | null;
  /** Whether a framework wrapped the failed message in a new one, so that `messageId` is not the original's. */
  isEnvelope: boolean;
}

const MAX_ERROR_BYTES = 2048;

export function newDeliveryRun({ vhost, queue }: Place, formats: MessageFormats = NO_FORMATS): DeliveryRun {
  return { vhost, queue, formats, id: randomBytes(8).toString("hex") };
}

export function arrivalOf(run: DeliveryRun, message: Incoming, now: number): ArrivingLetter {
  const examined = new Examined(message, run.queue, run.formats);
  const { view, decoded } = examined;
  const { errorStack: _, errorMessage, ...failure } = decoded.failure;
  // A scan makes at most one tail copy of a message, but a killed scan can leave its copy beside the original or beside
  // another scan's copy. So each scan's copies count as a run of their own.
  const scanId = message.properties.headers.text(HEADER.scanId);
  const { headers } = decoded.dialect === null ? view : lastFailureOf(view, run.formats);
  const mark = headers[HEADER.archiveId];
  const time = Date.parse(examined.time ?? "");
  return {
    message,
    messageId: view.properties.messageId ?? null,
    dedupHash: dedupHashOf(run, message),
    seenBefore: message.redelivered || scanId !== undefined,
    run: hashPrefix(scanId === undefined ? run.id : createHash("sha256").update(`${run.id}${scanId}`).digest("hex")),
    group: examined.group,
    failure: JSON.stringify({ ...failure, errorMessage: errorMessage && cutToBytes(errorMessage, MAX_ERROR_BYTES) }),
    failedAt: time >= 0 && time < now ? time : now,
    mark: typeof mark === "string" ? mark : null,
    isEnvelope: headers !== view.headers,
  };
}

const NO_MARKS = { [HEADER.scanId]: undefined, [HEADER.arrivalKey]: undefined };
const ANY_TABLE = FieldTable.empty.with({ any: "" });

/**
 * A hash that is the same for a message, its redeliveries and its tail copies, and for nothing else.
 * Null without a message id, since equal bytes alone prove nothing: a publisher may mean to send them twice.
 */
export function dedupHashOf({ vhost, queue }: Place, message: WireMessage): string | null {
  if (!message.properties.get("messageId")) return null;
  // Hashes the form that a tail copy would have, since copying that form again does not change it.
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

/** The start of a hash, as a number that an index holds in six bytes. */
export function hashPrefix(hash: string): number {
  return Number.parseInt(hash.slice(0, 11), 16);
}
