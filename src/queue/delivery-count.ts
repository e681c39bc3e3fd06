import type { Delivery } from "../amqp/delivery.js";
import { readCount } from "../message/headers.js";
import type { WireMessage } from "../message/message.js";
import type { QueueKnowledge } from "./inspector.js";

/** Below this limit, half of it leaves no margin for a crash or for another reader. */
const TINY_LIMIT = 5;
/** Keeps a message safe from any policy's limit of 2 or more. */
const COPY_AT_WHEN_UNKNOWN = 2;
/** No number of looks by people comes near a limit above this. */
const REACHABLE_LIMIT = 1000;
const COPY_MARKS_BYTES = 128;
/** The marks, and the deaths that the broker had kept beside the message without counting them. */
const COPY_GROWTH_BYTES = 512;

/** How often a quorum queue has had this message back. It can overstate, which only brings a tail copy forward. */
export function returnsOf(message: WireMessage): number {
  return readCount(message.properties.headers.get("x-delivery-count"));
}

/** The number of returns from which a message is given back by a tail copy, and not by one more return. */
export function copyThreshold({ known, settings: { type, deliveryLimit } }: QueueKnowledge): number {
  if (type !== "quorum") return Number.POSITIVE_INFINITY;
  const limit = deliveryLimit ?? Number.POSITIVE_INFINITY;
  const threshold = limit < TINY_LIMIT ? 0 : Math.floor(limit / 2);
  return known === "everything" ? threshold : Math.min(threshold, COPY_AT_WHEN_UNKNOWN);
}

/** Whether looking at this queue again and again would destroy messages if no tail copy could be made. */
export function needsTailCopies({ settings: { deliveryLimit } }: QueueKnowledge): boolean {
  return deliveryLimit !== undefined && deliveryLimit <= REACHABLE_LIMIT;
}

/** Whether earlier readers have ended without copying this message, so often that its last deliveries are near. */
export function isNearLimit(delivery: Delivery, knowledge: QueueKnowledge): boolean {
  const limit = knowledge.settings.deliveryLimit ?? 0;
  const returns = returnsOf(delivery);
  // A count above the limit was brought along from another queue.
  const isNear = delivery.redelivered && returns >= 0.75 * limit && returns <= limit;
  return isNear && limit >= TINY_LIMIT && needsTailCopies(knowledge);
}

export const HOW_TO_MAKE_ROOM =
  'Raise its length limit or lift its delivery limit with a policy, or move its messages out with "lazaret archive".';

/** At least the bytes that a quorum queue counts for a tail copy, whose deaths and marks have become headers. */
export function sizeOfCopy({ body, properties }: WireMessage): number {
  return body.length + properties.bytes.length + COPY_MARKS_BYTES;
}

/**
 * Whether a queue of this depth has room for a tail copy of each message, as far as its settings and the management
 * API's count of bytes tell. `undefined` where it has a byte limit and its bytes are not known.
 */
export function hasRoomForCopies({ settings, backlog }: QueueKnowledge, depth: number): boolean | undefined {
  const { maxLength = Number.POSITIVE_INFINITY, maxBytes, overflow } = settings;
  // A quorum queue refuses publishers from one message past its limit, but dead-lettering can take it further.
  // One that drops its head gets past its limit when messages are returned, and drops the excess at the next publish.
  if (depth > maxLength + (overflow === "drop-head" ? 0 : 1)) return false;
  if (maxBytes === undefined || depth === 0) return true;
  // The count is seconds old, so it gives only the size of an average message.
  return backlog?.count ? depth * (backlog.bytes / backlog.count + COPY_GROWTH_BYTES) <= maxBytes : undefined;
}

/** A kill between a tail copy and its ack leaves a duplicate. Whether that could push another message out of the queue. */
export function duplicatesCanEvict(knowledge: QueueKnowledge, depth: number): boolean {
  const { overflow, maxLength = Number.POSITIVE_INFINITY } = knowledge.settings;
  return overflow === "drop-head" && (2 * depth > maxLength || !hasRoomForCopies(knowledge, 2 * depth));
}
