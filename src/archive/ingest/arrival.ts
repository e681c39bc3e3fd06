import { createHash, randomBytes } from "node:crypto";
import { Examined } from "../../message/examined.js";
import { type MessageFormats, NO_FORMATS } from "../../message/formats.js";
import type { Group } from "../../message/group.js";
import { HEADER } from "../../message/headers.js";
import type { WireMessage } from "../../message/message.js";
import type { Place } from "../letter.js";
import { dedupHashOf, hashPrefix } from "./dedup-hash.js";

/** A message as the broker delivered it. */
export interface Incoming extends WireMessage {
  readonly redelivered: boolean;
}

/** One unbroken run of deliveries from a queue, within which the broker delivers no message twice. */
export interface DeliveryRun extends Place {
  /** From `newDeliveryRun`. */
  id: string;
  formats: MessageFormats;
  /** What `decodeAhead` has computed for messages that are still to be stored. */
  decoded: Map<Incoming, ArrivingLetter>;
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
  /** When its headers say that it failed, or NaN. */
  time: number;
  /** The value of its `HEADER.archiveId`. It is untrusted, since any publisher can set that header. */
  mark: string | null;
  /** Whether a framework wrapped the failed message in a new one, so that `messageId` is not the original's. */
  isEnvelope: boolean;
}

export function newDeliveryRun({ vhost, queue }: Place, formats: MessageFormats = NO_FORMATS): DeliveryRun {
  return { vhost, queue, formats, id: randomBytes(8).toString("hex"), decoded: new Map() };
}

export function arrivalOf(run: DeliveryRun, message: Incoming): ArrivingLetter {
  const examined = new Examined(message, run.queue, run.formats);
  const { view, lastFailure } = examined;
  // A scan makes at most one tail copy of a message, but a killed scan can leave its copy beside the original or beside
  // another scan's copy. So each scan's copies count as a run of their own.
  const scanId = message.properties.headers.text(HEADER.scanId);
  const { headers } = lastFailure.dialect === null ? view : lastFailure;
  const mark = headers[HEADER.archiveId];
  return {
    message,
    messageId: view.properties.messageId ?? null,
    dedupHash: dedupHashOf(run, message),
    seenBefore: message.redelivered || scanId !== undefined,
    run: hashPrefix(scanId === undefined ? run.id : createHash("sha256").update(`${run.id}${scanId}`).digest("hex")),
    group: examined.group,
    time: Date.parse(examined.time ?? ""),
    mark: typeof mark === "string" ? mark : null,
    isEnvelope: headers !== view.headers,
  };
}

/** Does now what storing the message would do first, such as while an earlier batch waits for the disk. */
export function decodeAhead(run: DeliveryRun, message: Incoming): void {
  if (!run.decoded.has(message)) run.decoded.set(message, arrivalOf(run, message));
}

/** Uses up what `decodeAhead` has computed. */
export function arrivalsOf(run: DeliveryRun, messages: readonly Incoming[]): ArrivingLetter[] {
  const arrivals = messages.map((message) => run.decoded.get(message) ?? arrivalOf(run, message));
  run.decoded.clear();
  return arrivals;
}
