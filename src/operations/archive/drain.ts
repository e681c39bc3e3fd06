import { randomUUID } from "node:crypto";
import type { Channel } from "../../amqp/channel.js";
import type { Delivery } from "../../amqp/delivery.js";
import type { Archive } from "../../archive/database.js";
import { newPass, type Pass, proveWrite, type Stored, storeLetters } from "../../archive/ingest.js";
import { LazaretError, messageOf } from "../../errors.js";
import type { Inspector } from "../inspector.js";
import { approach } from "../scan/approach.js";
import { sizeOf } from "../scan/inbox.js";
import { copyThreshold, returnsOf } from "../scan/returns.js";
import { Tail } from "../scan/tail.js";
import type { Session } from "../session.js";
import { Feed } from "./feed.js";

/** The archive, and not the broker, has failed. */
export class ArchiveFailure extends LazaretError {
  /** The size of the write that failed, which is what to prove before trying again. */
  readonly bytes: number;

  constructor(queue: string, cause: unknown, bytes: number) {
    super("UNREACHABLE", `${messageOf(cause)} What is not archived stays in "${queue}".`, { cause });
    this.bytes = bytes;
  }
}

/** Throws an {@link ArchiveFailure} unless the archive can take so many bytes. */
export function proveArchive(archive: Archive, queue: string, bytes = 0): Promise<void> {
  return proveWrite(archive, bytes).catch((error: unknown) => {
    throw new ArchiveFailure(queue, error, bytes);
  });
}

/** A row and its indexes take about this much beside the message. */
const ROW_BYTES = 512;

/** Moves messages from a queue into the archive, batch by batch, for as long as one session lasts. */
export class Drain {
  /** How many messages were ready at the start. */
  readonly total: number;
  readonly #archive: Archive;
  readonly #session: Session;
  readonly #pass: Pass;
  readonly #parts: Parts;
  #inHand: Delivery[] = [];

  private constructor(archive: Archive, session: Session, queue: string, total: number, parts: Parts) {
    this.#archive = archive;
    this.#session = session;
    this.#pass = newPass({ vhost: session.reader.address.vhost, queue });
    this.total = total;
    this.#parts = parts;
  }

  /** Touches no message. Fails as `Scan.open` does. Prove the archive first. */
  static async open(archive: Archive, session: Session, inspector: Inspector, queue: string): Promise<Drain> {
    const tail = new Tail(session, queue, randomUUID());
    const { total, knowledge, by } = await approach(session, inspector, queue, tail, { evenIfEmpty: true });
    const channel = await session.reader.channel();
    // At 0, a copy would be copied again for ever.
    const copyFrom = Math.max(1, copyThreshold(knowledge));
    // Ending a consumer can return a message that arrives just then, which a limit of 0 does not forgive.
    const feed = new Feed(channel, queue, knowledge.settings.deliveryLimit === 0 ? "get" : by);
    return new Drain(archive, session, queue, total, { tail, channel, copyFrom, feed });
  }

  /** Stores and acks one batch. `undefined` where nothing came within `waitMs`. */
  async step(waitMs: number): Promise<Stored | undefined> {
    this.#session.checkConnected();
    this.#inHand = await this.#parts.feed.take(waitMs);
    if (this.#inHand.length === 0) {
      // Without this, an idle queue would hide a lost database.
      await this.#onArchive(() => this.#archive.db.selectFrom("write_proofs").select("filler").limit(0).execute());
      return undefined;
    }
    // Before they are even decoded: whatever killed the last process may kill this one, and use up one more delivery.
    const worn = this.#inHand.filter((delivery) => delivery.redelivered && returnsOf(delivery) >= this.#parts.copyFrom);
    if (worn.length > 0) {
      await this.#parts.tail.copy(worn);
      // Until the broker has these acks, a kill leaves each message beside its copy.
      await this.#parts.channel.sync();
    }
    return this.#store();
  }

  /** Stops consuming, and stores what had already arrived. */
  async finish(): Promise<Stored> {
    const sum = { archived: 0, merged: 0 };
    for await (const batch of this.#parts.feed.rest()) {
      this.#inHand = batch;
      const { archived, merged } = await this.#store();
      sum.archived += archived;
      sum.merged += merged;
    }
    await this.#parts.channel.sync();
    return sum;
  }

  /** Gives back by tail copy what is still held. Call it in a `finally`. Never fails. */
  async close(): Promise<void> {
    const { feed, tail, channel } = this.#parts;
    let failure: Error | undefined;
    const giveBack = async (batch: readonly Delivery[]): Promise<void> => {
      const [error] = (await tail.copy(batch.filter(({ held }) => held))).values();
      failure ??= error;
    };
    try {
      // The consumer ends first, or it would be sent the copies.
      for await (const batch of feed.rest()) await giveBack([...this.#inHand.splice(0), ...batch]);
      await giveBack(this.#inHand);
      if (failure) throw failure;
    } catch (error) {
      const text = `Messages went back to "${this.#pass.queue}" uncopied, which uses up one of their deliveries.`;
      if (channel.heldCount > 0) this.#session.warnings.add(`${text} ${messageOf(error)}`);
    }
    await feed.close();
    await tail.close();
  }

  async #store(): Promise<Stored> {
    const batch = this.#inHand.filter(({ held }) => held);
    const stored = await this.#onArchive(() => storeLetters(this.#archive, this.#pass, batch));
    for (const delivery of batch) delivery.ack();
    this.#inHand = [];
    return stored;
  }

  #onArchive<T>(work: () => Promise<T>): Promise<T> {
    return work().catch((error: unknown) => {
      throw new ArchiveFailure(this.#pass.queue, error, sizeOf(this.#inHand) + ROW_BYTES * this.#inHand.length);
    });
  }
}

interface Parts {
  channel: Channel;
  feed: Feed;
  tail: Tail;
  /** The number of returns from which a message is copied to the tail, and stored only when it comes again. */
  copyFrom: number;
}
