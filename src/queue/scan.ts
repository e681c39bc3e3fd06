import { randomUUID } from "node:crypto";
import { BrokerError } from "../amqp/broker-error.js";
import type { Delivery } from "../amqp/delivery.js";
import { LazaretError } from "../errors.js";
import { HEADER } from "../message/headers.js";
import { Batches } from "./batches.js";
import { duplicatesCanEvict, isNearLimit } from "./delivery-count.js";
import { FingerprintSet, fingerprint } from "./fingerprint.js";
import type { QueueKnowledge } from "./inspector.js";
import { type Preflight, preflight } from "./preflight.js";
import { SafeReturn } from "./safe-return.js";
import type { BrokerSession } from "./session.js";
import type { Letter, Source } from "./source.js";
import { TailCopier } from "./tail-copy.js";
import { heldByOthers, Overtaking, unknownIfHeld } from "./unseen.js";

export interface ScanOptions {
  /** Messages that carry this as their replay id came back during the run, and are passed over. */
  runId?: string;
  /**
   * For how long messages are left by holding them. After that, all are left by tail copy, so that the broker's
   * consumer timeout (30 minutes by default) never ends the scan. Default: 10 minutes. Give 0 for work known to be slow.
   */
  holdMs?: number;
  /** Finds out whether other readers hold messages. On a quorum queue that has other consumers, that takes seconds. */
  checksHeld?: boolean;
  /** Whether every message will be left in the queue. Batches are then larger. */
  readOnly?: boolean;
  /** Ends a wait for messages. The caller still has to close the scan. */
  signal?: AbortSignal;
  /** Runs at the end of `close`, when the messages are back in the queue. It must not fail. */
  onClosed?(): Promise<void>;
}

const DEFAULT_HOLD_MS = 600_000;
/** Where messages are moved, a cut can leave a whole batch in both places. */
const LARGEST_MOVED_BATCH = 1000;
/** Copies with a high priority come round again ahead of the rest, and have to be held for the scan to get past them. */
const SHORTEST_HOLD_MS = 1000;
/** The time for which they are held, as a multiple of the time that it took to get past them. */
const HOLD_PER_READ = 4;

/**
 * One pass over the messages that a queue holds now, which harms none of those it leaves. They are held by tag and go
 * back in order at the end, except that one whose delivery count nears the queue's limit is copied to the tail.
 */
export class Scan implements Source {
  readonly total: number;
  /** `undefined` where that is not known. */
  readonly outOfReach: number | undefined;
  readonly isRemote = true;
  shortfall: string | undefined;
  readonly #session: BrokerSession;
  readonly #queue: string;
  readonly #knowledge: QueueKnowledge;
  readonly #batches: Batches;
  readonly #safeReturn: SafeReturn;
  readonly #overtaking: Overtaking;
  readonly #id: string;
  readonly #runId: string;
  readonly #signal: AbortSignal | undefined;
  readonly #holdMs: number;
  readonly #largestBatch: number;
  readonly #onClosed: ScanOptions["onClosed"];
  /** Given out, and neither acked nor left yet. */
  #unsettled = new Map<Letter, Delivery>();
  #held = new FingerprintSet();
  /** Held, and not yet in `#held`: they are hashed while the broker sends the next batch. */
  #unhashed: Delivery[] = [];
  #holdTimer: NodeJS.Timeout | undefined;
  /** What was returned because it had been held for too long, and so may come again. */
  readonly #returned: FingerprintSet[] = [];
  #onEnded: (() => void) | undefined;
  /** False where only the delivery limit is worth the risk of a copy. Held messages are then returned and met again. */
  readonly #mayCopyAll: boolean;
  #copiesAll: boolean;
  #given = 0;
  /** How many messages were met again since held ones were last returned. */
  #passedOver = 0;
  /** How many of the scan's own copies are held, and so are not in the queue's depth. */
  #ownHeld = 0;

  private constructor(session: BrokerSession, queue: string, options: ScanOptions, setUp: SetUp) {
    const { knowledge } = setUp;
    this.#session = session;
    this.#queue = queue;
    this.#signal = options.signal;
    this.#onClosed = options.onClosed;
    this.#largestBatch = options.readOnly ? Number.POSITIVE_INFINITY : LARGEST_MOVED_BATCH;
    this.#mayCopyAll = !duplicatesCanEvict(knowledge, setUp.total);
    this.#holdMs = this.#mayCopyAll ? (options.holdMs ?? DEFAULT_HOLD_MS) : DEFAULT_HOLD_MS;
    // With delayed retry, what a scan returns would be out of the next reader's reach.
    this.#copiesAll = this.#mayCopyAll && (this.#holdMs === 0 || knowledge.delaysReturns === true);
    this.total = setUp.total;
    this.outOfReach = setUp.outOfReach;
    this.#id = setUp.id;
    this.#runId = options.runId ?? setUp.id;
    this.#knowledge = knowledge;
    this.#safeReturn = new SafeReturn(session, queue, setUp, setUp.tail);
    this.#overtaking = new Overtaking(knowledge);
    this.#batches = new Batches(session.reader, queue, {
      by: setUp.by,
      isQuorum: knowledge.settings.type === "quorum",
      counts: () => session.counts(queue),
      meanwhile: () => this.#hashHeld(),
      signal: options.signal,
    });
  }

  /** Touches no message. Fails with NOT_FOUND, or with UNSAFE where looking would use up deliveries for good. */
  static async open(session: BrokerSession, queue: string, options: ScanOptions = {}): Promise<Scan> {
    // Not the run's id: a later pass of the same run must not pass over this one's tail copies.
    const id = randomUUID();
    const tail = new TailCopier(session, queue, id);
    const found = await preflight(session, queue, tail);
    if (!options.checksHeld) return new Scan(session, queue, options, { ...found, id, tail });
    const outOfReach = await session.inspector.outOfReach(queue, options.signal);
    if (outOfReach === undefined && (found.consumers > 0 || found.knowledge.delaysReturns)) {
      session.warnings.add(unknownIfHeld(queue));
    }
    // Another reader may have returned messages while they were being counted.
    const { ready: total } = await session.counts(queue);
    const scan = new Scan(session, queue, options, { ...found, total, outOfReach, id, tail });
    if (total === 0) await scan.#checkAllSeen();
    return scan;
  }

  async next(most: number): Promise<Letter[]> {
    // Replaced, because a map that lives long keeps its deleted entries in memory until a full garbage collection.
    this.#unsettled = new Map([...this.#unsettled].filter(([, { held }]) => held));
    const startedAt = performance.now();
    while (this.#given < this.total && this.shortfall === undefined && !this.#signal?.aborted) {
      const taken = await this.#take(Math.min(most, this.#largestBatch, this.total - this.#given));
      for (const delivery of taken) this.#unsettled.set(delivery, delivery);
      const met = new Set(taken.filter((delivery) => this.#isMetAgain(delivery)));
      await this.leave([...met]);
      this.#passedOver += met.size;
      // Each message can come again once as given back and once as a copy. More means that we chase our own copies.
      if (this.#passedOver > 2 * this.total) this.#endShort("another reader took the rest, or they expired.");
      const fresh = await this.#withoutNearLimit(taken.filter((delivery) => !met.has(delivery)));
      if (fresh.length === 0) continue;
      this.#given += fresh.length;
      for (const delivery of fresh) this.#overtaking.see(delivery);
      if (this.#given === this.total) await this.#checkAllSeen();
      const holdMs = Math.max(this.#holdMs, SHORTEST_HOLD_MS, HOLD_PER_READ * (performance.now() - startedAt));
      this.#holdTimer ??= setTimeout(() => this.#returnHeld(), Math.min(holdMs, DEFAULT_HOLD_MS)).unref();
      return fresh;
    }
    return [];
  }

  async leave(letters: readonly Letter[]): Promise<void> {
    const deliveries = letters.map((letter) => this.#unsettled.get(letter)).filter(isHeld);
    await this.#safeReturn.prepare(deliveries, (delivery) => this.#copiesAll && !this.#isOwn(delivery));
    for (const letter of letters) this.#unsettled.delete(letter);
    for (const delivery of deliveries) {
      if (delivery.held && !this.#isOwn(delivery)) this.#unhashed.push(delivery);
    }
  }

  async close(): Promise<void> {
    clearTimeout(this.#holdTimer);
    try {
      do {
        await this.leave([...this.#unsettled.keys()]);
        this.#unhashed = [];
        for (const delivery of this.#batches.rest()) this.#unsettled.set(delivery, delivery);
      } while (this.#unsettled.size > 0);
    } finally {
      await this.#safeReturn.close(() => this.#batches.close());
      await this.#onClosed?.();
    }
    if (!this.#session.isLost) this.#onEnded?.();
  }

  async #take(most: number): Promise<Delivery[]> {
    try {
      this.#session.checkConnected();
      if (this.#safeReturn.obstacle !== undefined) {
        this.#endShort(`reading on would use up their deliveries, because ${this.#safeReturn.obstacle}`);
        return [];
      }
      this.#onEnded ??= await this.#session.broker.countRead?.(this.#knowledge);
      const batch = await this.#batches.take(most);
      this.#hashHeld();
      if (batch.length > 0 || this.#signal?.aborted) return batch;
      const { ready, consumers } = await this.#session.counts(this.#queue);
      const reserved = ready > 0 && consumers > 0;
      this.#endShort(reserved ? "it serves only another consumer." : "another reader took the rest, or they expired.");
    } catch (error) {
      if (!(error instanceof BrokerError)) throw error;
      if (error.code === "ACCESS_REFUSED" && !error.isExclusiveUse) {
        const advice = "Give the user read permission on it.";
        throw new LazaretError(error.code, `Cannot read "${this.#queue}": ${error.message}. ${advice}`, {
          cause: error,
        });
      }
      this.#endShort(error.code === "NOT_FOUND" ? "the queue was deleted." : `the broker said ${error.message}.`);
    }
    return [];
  }

  #endShort(why: string): void {
    this.shortfall = `Read only ${this.#given} of the ${this.total} messages in "${this.#queue}": ${why}`;
  }

  /** For when `total` messages have been given, which need not be all that the queue held. */
  async #checkAllSeen(): Promise<void> {
    const unseen = this.outOfReach ? [heldByOthers(this.#queue, this.outOfReach, this.#knowledge)] : [];
    if (this.#overtaking.isPossible) {
      const { ready } = await this.#session.counts(this.#queue);
      const unread = ready - (this.#safeReturn.copied - this.#ownHeld);
      const { text, hasEvidence } = this.#overtaking.verdict(this.#queue, unread);
      if (hasEvidence) unseen.push(text);
      else if (unread > 0) this.#session.warnings.add(text);
    }
    for (const text of unseen) this.#session.warnings.add(text);
    if (unseen.length > 0) this.shortfall = unseen.join(" ");
  }

  /**
   * Whatever ended earlier readers before they could copy these messages may end this one too. So they are copied
   * first, with another scan's id, and given when they come again with a fresh count.
   */
  async #withoutNearLimit(deliveries: Delivery[]): Promise<Delivery[]> {
    const near = deliveries.filter((delivery) => isNearLimit(delivery, this.#knowledge));
    if (near.length === 0 || !this.#safeReturn.copiesFit(near)) return deliveries;
    const tail = new TailCopier(this.#session, this.#queue, randomUUID());
    await tail.copy(near).finally(() => tail.close());
    return deliveries.filter(({ held }) => held);
  }

  #isOwn({ properties: { headers } }: Delivery): boolean {
    return headers.text(HEADER.scanId) === this.#id || headers.text(HEADER.replayId) === this.#runId;
  }

  #isMetAgain(delivery: Delivery): boolean {
    if (delivery.properties.headers.text(HEADER.scanId) === this.#id) this.#ownHeld++;
    return this.#isOwn(delivery) || this.#returned.some((returned) => returned.take(delivery) !== undefined);
  }

  #hashHeld(): void {
    for (const delivery of this.#unhashed.splice(0)) this.#held.add(fingerprint(delivery));
  }

  #returnHeld(): void {
    this.#hashHeld();
    if (this.#held.size > 0) this.#returned.push(this.#held);
    this.#held = new FingerprintSet();
    this.#holdTimer = undefined;
    this.#copiesAll = this.#mayCopyAll;
    this.#passedOver = 0;
    this.#ownHeld = 0;
    this.#batches.returnAllBut([...this.#unsettled.values()]);
  }
}

function isHeld(delivery: Delivery | undefined): delivery is Delivery {
  return delivery?.held === true;
}

interface SetUp extends Preflight {
  id: string;
  tail: TailCopier;
  outOfReach?: number;
}
