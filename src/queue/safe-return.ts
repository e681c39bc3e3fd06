import { Delivery } from "../amqp/delivery.js";
import type { PublishError } from "../errors.js";
import { HEADER } from "../message/headers.js";
import {
  copyThreshold,
  duplicatesCanEvict,
  HOW_TO_MAKE_ROOM,
  hasRoomForCopies,
  needsTailCopies,
  returnsOf,
  sizeOfCopy,
} from "./delivery-count.js";
import type { QueueKnowledge } from "./inspector.js";
import { KeptCopies } from "./kept-copies.js";
import type { Preflight } from "./preflight.js";
import { affectsQueue, isNack } from "./publish-failure.js";
import type { BrokerSession } from "./session.js";
import { StopMark } from "./stop-mark.js";
import type { TailCopier } from "./tail-copy.js";

/**
 * Makes it safe for a scan to leave messages. One whose delivery count nears its queue's limit is copied to the tail.
 * Where that fails, or the limit is unknown, a copy is kept on disk before the message is returned.
 */
export class SafeReturn {
  /** Why messages that need a tail copy cannot get one, as the end of a sentence. The scan must then read no further. */
  obstacle: string | undefined;
  /** How many tail copies the queue has taken. */
  copied = 0;
  readonly #session: BrokerSession;
  readonly #queue: string;
  readonly #knowledge: QueueKnowledge;
  readonly #total: number;
  readonly #tail: TailCopier;
  readonly #uncopied: KeptCopies;
  readonly #whileRead: KeptCopies;
  /** How many of the held messages are in `#whileRead`. */
  #inDoubt = 0;
  readonly #seen = { count: 0, bytes: 0 };

  constructor(session: BrokerSession, queue: string, { knowledge, total }: Preflight, tail: TailCopier) {
    this.#session = session;
    this.#queue = queue;
    this.#knowledge = knowledge;
    this.#total = total;
    this.#tail = tail;
    this.#uncopied = new KeptCopies(session, queue, "return");
    this.#whileRead = new KeptCopies(session, queue, "read");
  }

  /** Afterwards each message is either copied and acked, or may be returned. `alsoCopy` picks more to copy. */
  async prepare(deliveries: readonly Delivery[], alsoCopy: (delivery: Delivery) => boolean): Promise<void> {
    const threshold = copyThreshold(this.#knowledge);
    const isAtRisk = (delivery: Delivery): boolean => returnsOf(delivery) >= threshold;
    const wanted = deliveries.filter((delivery) => isAtRisk(delivery) || alsoCopy(delivery));
    const toCopy = this.copiesFit(deliveries) ? wanted : wanted.filter((delivery) => this.#isLast(delivery));
    // A cut between a copy and its ack leaves a duplicate, and a full queue then drops one of the held messages.
    const mayEvict = needsTailCopies(this.#knowledge) && duplicatesCanEvict(this.#knowledge, this.#total);
    const isKept = mayEvict && (await this.#whileRead.add(deliveries));
    const failed = await this.#tail.copy(toCopy);
    // Acks are sent in bursts, so the time in which a cut leaves duplicates would otherwise last into the next batch.
    if (mayEvict) await Delivery.sync(toCopy).catch(() => {});
    this.copied += toCopy.length - failed.size;
    const held = deliveries.filter((delivery) => delivery.held);
    const uncopied = held.filter(isAtRisk);
    if (uncopied.length > 0) await this.#onUncopied(held, new Map(uncopied.map((each) => [each, failed.get(each)])));
    else if (!mayEvict) await this.#keepIfLimitUnknown(held);
    if (isKept) this.#inDoubt += held.length;
  }

  /** Runs `returnAll`, and removes the kept copies of messages that are then seen to be back. Never fails. */
  async close(returnAll: () => Promise<void>): Promise<void> {
    const depth = async (): Promise<number> =>
      this.#inDoubt === 0
        ? 0
        : this.#session.counts(this.#queue).then(
            ({ ready }) => ready,
            () => Number.NaN,
          );
    const before = await depth();
    await returnAll();
    const areBack = (await depth()) >= before + this.#inDoubt && !this.#session.isLost;
    if (!areBack && this.#inDoubt > 0) {
      this.#whileRead.warn(
        `The messages that were read were not all seen back in "${this.#queue}", which may have dropped some.`,
      );
    }
    await this.#whileRead.close({ remove: areBack });
    await this.#uncopied.close();
    this.#tail.close();
  }

  /** False where a copy would push other messages out: the queue is over its length limit, or near its byte limit. */
  copiesFit(deliveries: readonly Delivery[]): boolean {
    const { type, maxBytes, overflow } = this.#knowledge.settings;
    if (type !== "quorum" || overflow !== "drop-head") return true;
    if (maxBytes === undefined) return hasRoomForCopies(this.#knowledge, this.#total) !== false;
    for (const delivery of deliveries) this.#seen.bytes += sizeOfCopy(delivery);
    this.#seen.count += deliveries.length;
    const estimate = (this.#seen.bytes / Math.max(1, this.#seen.count)) * this.#total;
    return estimate <= maxBytes && hasRoomForCopies(this.#knowledge, this.#total) !== false;
  }

  #isLast(delivery: Delivery): boolean {
    return returnsOf(delivery) >= (this.#knowledge.settings.deliveryLimit ?? Number.POSITIVE_INFINITY);
  }

  /** A policy's limit of 0 or 1 drops a message before its count calls for a tail copy. */
  async #keepIfLimitUnknown(held: readonly Delivery[]): Promise<void> {
    const { known, settings } = this.#knowledge;
    if (known === "everything" || settings.type !== "quorum") return;
    // Only a classic queue redelivers a message without counting. RabbitMQ 4.3 counts a nack in another header.
    const isCounted = (delivery: Delivery): boolean =>
      returnsOf(delivery) > 0 || delivery.properties.headers.has("x-acquired-count");
    const exposed = held.filter((delivery) => !delivery.redelivered || isCounted(delivery));
    if (await this.#whileRead.add(exposed)) this.#inDoubt += exposed.length;
  }

  /** A message has no error where its copy was not tried, for lack of room. */
  async #onUncopied(held: readonly Delivery[], errors: ReadonlyMap<Delivery, PublishError | undefined>): Promise<void> {
    const { writer } = this.#session;
    const all = [...errors.values()];
    const error = all.find((each) => each && affectsQueue(each, writer));
    if (error === undefined && !all.includes(undefined)) return this.#onTooLarge([...errors.keys()], all[0]?.message);
    this.obstacle ??= error
      ? this.#tail.explain(error)
      : `copies would take the queue past its limit. ${HOW_TO_MAKE_ROOM}`;
    await this.#uncopied.add(held);
    this.#uncopied.warn(
      `Messages in "${this.#queue}" need a copy at the queue's end to outlast its delivery limit, but ${this.obstacle}`,
    );
    const { maxLength, maxBytes } = this.#knowledge.settings;
    const isFull = (error === undefined || isNack(error)) && (maxLength ?? maxBytes) !== undefined;
    if (isFull && needsTailCopies(this.#knowledge)) await new StopMark(this.#session, this.#queue).set();
  }

  /** Where one more return would destroy a message, a copy that gives up its largest headers is the lesser harm. */
  async #onTooLarge(deliveries: readonly Delivery[], why = ""): Promise<void> {
    const { warnings } = this.#session;
    const last = deliveries.filter((delivery) => this.#isLast(delivery));
    await this.#uncopied.add(last);
    const failed = await this.#tail.copy(last, "failure");
    const subject = `A message in "${this.#queue}"`;
    if (last.length < deliveries.length) {
      warnings.add(
        `${subject} could not be copied to the queue's end, so each look uses up one of its deliveries. ` +
          `Raise the queue's delivery-limit before looking again. ${why}`,
      );
    }
    if (failed.size > 0) {
      this.#uncopied.warn(
        `${subject} was at its last delivery and could not be copied: the broker drops or dead-letters it.`,
      );
    }
    if (failed.size < last.length) {
      this.#uncopied.warn(
        `${subject} was at its last delivery and could not be copied whole. ` +
          `"${HEADER.removedHeaders}" names the headers that it lost.`,
      );
    }
  }
}
