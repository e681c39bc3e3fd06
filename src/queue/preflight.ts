import { permissionToLookUp } from "../amqp/permissions.js";
import { hasCode, LazaretError } from "../errors.js";
import { isAtLeast } from "../topology/effective.js";
import { HOW_TO_MAKE_ROOM, hasRoomForCopies, needsTailCopies } from "./delivery-count.js";
import type { QueueKnowledge } from "./inspector.js";
import type { BrokerSession } from "./session.js";
import { StopMark } from "./stop-mark.js";
import type { TailCopier } from "./tail-copy.js";

/** What a reader must know before it takes a queue's first message. */
export interface Preflight {
  /** How many messages are ready. */
  total: number;
  consumers: number;
  knowledge: QueueKnowledge;
  /** `get` for a queue that the end of a consumer might delete. */
  by: "consume" | "get";
}

/**
 * Touches no message. Fails with NOT_FOUND, or with UNSAFE where reading would use up deliveries for good.
 * `evenIfEmpty` is for the archiver, which goes on to wait for messages, and takes all that it reads.
 */
export async function preflight(
  session: BrokerSession,
  queue: string,
  tail: TailCopier,
  { evenIfEmpty = false } = {},
): Promise<Preflight> {
  const { ready: total, consumers } = await session.counts(queue).catch((error: unknown) => {
    if (hasCode(error, "ACCESS_REFUSED")) {
      const advice = `Give the user ${permissionToLookUp(session.reader)}.`;
      throw new LazaretError("ACCESS_REFUSED", `Cannot count the messages of "${queue}". ${advice}`, { cause: error });
    }
    if (!hasCode(error, "NOT_FOUND")) throw error;
    const where = `vhost "${session.vhost}"`;
    throw new LazaretError("NOT_FOUND", `There is no queue "${queue}" in ${where}. Check the name and the URL.`);
  });
  const knowledge = await session.inspector.queue(queue);
  if (knowledge.settings.type === "stream") {
    const advice = "Dead-letter into a quorum or classic queue.";
    throw new LazaretError("INVALID_INPUT", `"${queue}" is a stream, from which nothing can be taken. ${advice}`);
  }
  // Settings that could not be read refuse nothing. A scan keeps a copy of what it cannot give back safely.
  if (needsTailCopies(knowledge) && knowledge.known !== "nothing") {
    const obstacle =
      (await lackOfRoom(session, queue, knowledge, evenIfEmpty ? 0 : total)) ??
      (total > 0 || evenIfEmpty ? await tail.obstacle() : undefined);
    if (obstacle) throw unsafeToRead(queue, knowledge, obstacle);
  }
  return { total, consumers, knowledge, by: (await session.inspector.outlivesConsumers(queue)) ? "consume" : "get" };
}

/** A queue that may have no room for copies is read only until a reader has found that its messages need them. */
async function lackOfRoom(
  session: BrokerSession,
  queue: string,
  knowledge: QueueKnowledge,
  depth: number,
): Promise<string | undefined> {
  const { maxLength, maxBytes, deliveryLimit = 0 } = knowledge.settings;
  if (maxLength === undefined && maxBytes === undefined) return undefined;
  const mark = new StopMark(session, queue);
  const hasRoom = hasRoomForCopies(knowledge, depth);
  if (hasRoom) return void (await mark.clear());
  // Reading until the mark is set costs a delivery, which must not be the last. From 4.3 a dead letter brings a count
  // along: at least 1, and possibly the whole limit.
  const bringsCount = isAtLeast(session.reader.brokerVersion, 4, 3);
  const isFirstLast = deliveryLimit <= (bringsCount ? 1 : 0);
  const cannotWait = isFirstLast || (hasRoom === false && (bringsCount || !(await mark.canBeSet())));
  if (!cannotWait && !(await mark.isSet())) return undefined;
  return `the queue ${hasRoom === false ? "is" : "may be"} too full to take a copy. ${HOW_TO_MAKE_ROOM}`;
}

function unsafeToRead(queue: string, { known, settings }: QueueKnowledge, obstacle: string): LazaretError {
  const advice =
    known === "everything" ? "" : ' If the queue has no such limit, give the option "managementUrl" to show that.';
  return new LazaretError(
    "UNSAFE",
    `Nothing was read: "${queue}" is a quorum queue that drops a message after ${settings.deliveryLimit} returns, and ` +
      `every look is a return. Copying a message to the queue's end prevents that, but ${obstacle}${advice}`,
  );
}
