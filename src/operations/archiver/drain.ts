import { randomUUID } from "node:crypto";
import type { Channel } from "../../amqp/channel.js";
import type { Delivery } from "../../amqp/delivery.js";
import type { Archive } from "../../archive/database.js";
import {
  type DeliveryRun,
  decodeAhead,
  newDeliveryRun,
  proveWrite,
  type Stored,
  storeLetters,
} from "../../archive/ingest/ingest.js";
import { LazaretError, messageOf } from "../../errors.js";
import { copyThreshold, returnsOf } from "../../queue/delivery-count.js";
import { sizeOf } from "../../queue/inbox.js";
import type { QueueKnowledge } from "../../queue/inspector.js";
import { preflight } from "../../queue/preflight.js";
import type { BrokerSession } from "../../queue/session.js";
import { TailCopier } from "../../queue/tail-copy.js";
import { pause } from "../../waiting.js";
import { type AttemptCounter, attemptsAllowed } from "./attempts.js";
import { ArchiveConsumer } from "./consumer.js";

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
  readonly #session: BrokerSession;
  readonly #run: DeliveryRun;
  readonly #parts: Parts;
  #batch: Delivery[] = [];
  #isReading = false;

  private constructor(archive: Archive, session: BrokerSession, queue: string, total: number, parts: Parts) {
    this.#archive = archive;
    this.#session = session;
    this.#run = newDeliveryRun({ vhost: session.vhost, queue }, session.formats);
    this.total = total;
    this.#parts = parts;
  }

  /** Touches no message. Fails as `Scan.open` does. Prove the archive first. */
  static async open(archive: Archive, session: BrokerSession, queue: string, counter: AttemptCounter): Promise<Drain> {
    const tail = new TailCopier(session, queue, randomUUID());
    const { total, knowledge, by } = await preflight(session, queue, tail, { evenIfEmpty: true });
    const channel = await session.reader.channel();
    // At 0, a copy would be copied again for ever.
    const copyFrom = Math.max(1, copyThreshold(knowledge));
    // Ending a consumer can return a message that arrives just then, which a limit of 0 does not forgive.
    // But a quorum queue with a single active consumer refuses basic.get.
    const mustGet = knowledge.settings.deliveryLimit === 0 && !knowledge.singleActiveConsumer;
    const reader = new ArchiveConsumer(channel, queue, mustGet ? "get" : by);
    const allowed = attemptsAllowed(knowledge);
    return new Drain(archive, session, queue, total, { tail, channel, copyFrom, reader, counter, knowledge, allowed });
  }

  /** False while it may take nothing: reading has stopped, or it waits for messages or for another process. */
  get isReading(): boolean {
    return this.#isReading;
  }

  /** Stores and acks one batch. `undefined` where nothing came within `waitMs`. */
  async step(waitMs: number): Promise<Stored | undefined> {
    this.#session.checkConnected();
    const { counter, reader, allowed } = this.#parts;
    const { stop } = counter;
    if (!this.#isReading && !(await this.#begin())) {
      // The caller learns of a new stop at once.
      if (counter.stop?.id === stop?.id) await pause(waitMs);
      return undefined;
    }
    if (!counter.isLatest) return this.finish();
    this.#batch = await reader.take(waitMs);
    if (this.#batch.length === 0) {
      await this.#onArchive(() => counter.refresh());
      // Where one failure stops reading, a lost connection to an empty queue must not be one.
      const mustEnd = allowed === 1 && (await this.#session.counts(this.#run.queue)).ready === 0;
      return mustEnd ? this.finish() : undefined;
    }
    // Before they are even decoded: whatever killed the last process may kill this one, and use up one more delivery.
    const nearLimit = this.#batch.filter(
      (delivery) => delivery.redelivered && returnsOf(delivery) >= this.#parts.copyFrom,
    );
    if (nearLimit.length > 0) {
      await this.#parts.tail.copy(nearLimit);
      // Until the broker has these acks, a kill leaves each message beside its copy.
      await this.#parts.channel.sync();
    }
    const stored = new AbortController();
    const storing = this.#store().finally(() => stored.abort());
    // A message that cannot be decoded fails its own batch, and not this one.
    const decoding = reader.lookAhead((delivery) => this.#decodeAhead(delivery), stored.signal).catch(() => {});
    return storing.finally(() => decoding);
  }

  /** Stops consuming, and stores what had already arrived. A later `step` begins another attempt. */
  async finish(): Promise<Stored> {
    const sum = { archived: 0, merged: 0 };
    for await (const batch of this.#parts.reader.rest()) {
      this.#batch = batch;
      const { archived, merged } = await this.#store();
      sum.archived += archived;
      sum.merged += merged;
    }
    await this.#parts.channel.sync();
    this.#isReading = false;
    await this.#parts.counter.end();
    return sum;
  }

  /** Gives back by tail copy what is still held. Call it in a `finally`. Never fails. */
  async close(): Promise<void> {
    const { reader, tail, channel, counter } = this.#parts;
    let failure: Error | undefined;
    // The broker closes the channel when it refuses a consumer, which uses up nothing.
    let isHarmless = !channel.isOpen && this.#session.reader.isOpen && !reader.hasDelivered;
    const giveBack = async (batch: readonly Delivery[]): Promise<void> => {
      const [error] = (await tail.copy(batch.filter(({ held }) => held))).values();
      failure ??= error;
    };
    try {
      // The consumer ends first, or it would be sent the copies.
      for await (const batch of reader.rest()) await giveBack([...this.#batch.splice(0), ...batch]);
      await giveBack(this.#batch);
      if (failure) throw failure;
      // On a broken link this fails, and a message may have been under way.
      await channel.sync();
      isHarmless = channel.heldCount === 0;
    } catch (error) {
      const text = `Messages went back to "${this.#run.queue}" uncopied, which uses up one of their deliveries.`;
      if (channel.heldCount > 0) this.#session.warnings.add(`${text} ${messageOf(error)}`);
    }
    await reader.close();
    await tail.close();
    if (this.#isReading && isHarmless) await counter.end();
  }

  async #begin(): Promise<boolean> {
    const { counter, reader, allowed } = this.#parts;
    const counts = Number.isFinite(allowed) ? await this.#session.counts(this.#run.queue) : undefined;
    this.#isReading = await this.#onArchive(() => counter.begin(allowed, counts));
    reader.restart({ afterFailure: counter.isRetry });
    return this.#isReading;
  }

  /** Leaves a redelivered message alone, since it may have to be copied before it is decoded. */
  #decodeAhead(delivery: Delivery): void {
    if (!delivery.redelivered) decodeAhead(this.#run, delivery);
  }

  async #store(): Promise<Stored> {
    const batch = this.#batch.filter(({ held }) => held);
    const stored = await this.#onArchive(() =>
      storeLetters(this.#archive, this.#run, batch, Date.now(), (trx) =>
        this.#parts.counter.recordProgress(trx, this.#parts.knowledge),
      ),
    );
    for (const delivery of batch) delivery.ack();
    this.#batch = [];
    return stored;
  }

  #onArchive<T>(work: () => Promise<T>): Promise<T> {
    return work().catch((error: unknown) => {
      throw new ArchiveFailure(this.#run.queue, error, sizeOf(this.#batch) + ROW_BYTES * this.#batch.length);
    });
  }
}

interface Parts {
  channel: Channel;
  reader: ArchiveConsumer;
  tail: TailCopier;
  counter: AttemptCounter;
  knowledge: QueueKnowledge;
  /** How many attempts in a row may fail. */
  allowed: number;
  /** The number of returns from which a message is copied to the tail, and stored only when it comes again. */
  copyFrom: number;
}
