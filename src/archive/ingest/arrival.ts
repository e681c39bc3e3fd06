import { createHash, randomBytes } from "node:crypto";
import { lastFailureOf } from "../../message/decoded.js";
import { Examined } from "../../message/examined.js";
import type { Group } from "../../message/group.js";
import { HEADER } from "../../message/headers.js";
import type { WireMessage } from "../../message/message.js";
import { cutToBytes } from "../../message/sendable.js";
import type { Place } from "../letter.js";
import { likenessOf, printOf } from "./likeness.js";

/** A message as the broker delivered it. */
export interface Incoming extends WireMessage {
  readonly redelivered: boolean;
}

/** One unbroken run of deliveries from a queue, within which no message is delivered twice. */
export interface Pass extends Place {
  /** From `newPass`. */
  id: string;
}

/** All that is worked out about a message before a transaction begins. */
export interface ArrivingLetter {
  message: WireMessage;
  messageId: string | null;
  likeness: string | null;
  /** Whether it is a redelivery or a tail copy, so that the archive may have it already. */
  seenBefore: boolean;
  /** Two arrivals with the same number are certainly two messages. */
  pass: number;
  group: Group;
  failure: string;
  failedAt: number;
  /** What its `HEADER.archiveId` says, which anyone can have written. */
  mark: string | null;
  /** Whether it is a framework's wrapping around the message that failed, so that `messageId` is not that one's. */
  isEnvelope: boolean;
}

const MAX_ERROR_BYTES = 2048;

export function newPass({ vhost, queue }: Place): Pass {
  return { vhost, queue, id: randomBytes(8).toString("hex") };
}

export function arrivalOf(pass: Pass, message: Incoming, now: number): ArrivingLetter {
  const examined = new Examined(message, pass.queue);
  const { view, decoded } = examined;
  const { errorStack: _, errorMessage, ...failure } = decoded.failure;
  // One scan copies a message once, but a kill can leave a copy beside its original or beside another scan's copy.
  const scanId = message.properties.headers.text(HEADER.scanId);
  const { headers } = decoded.dialect === null ? view : lastFailureOf(view);
  const mark = headers[HEADER.archiveId];
  const time = Date.parse(examined.time ?? "");
  return {
    message,
    messageId: view.properties.messageId ?? null,
    likeness: likenessOf(pass, message),
    seenBefore: message.redelivered || scanId !== undefined,
    pass: printOf(scanId === undefined ? pass.id : createHash("sha256").update(`${pass.id}${scanId}`).digest("hex")),
    group: examined.group,
    failure: JSON.stringify({ ...failure, errorMessage: errorMessage && cutToBytes(errorMessage, MAX_ERROR_BYTES) }),
    failedAt: time >= 0 && time < now ? time : now,
    mark: typeof mark === "string" ? mark : null,
    isEnvelope: headers !== view.headers,
  };
}
