import { isBlank, type QueueCounts } from "../../amqp/channel.js";
import type { QueueKnowledge } from "../../queue/inspector.js";
import type { BrokerSession } from "../../queue/session.js";
import type { Letter } from "../../queue/source.js";
import { pause } from "../../waiting.js";
import { type Allowance, Capacity, hasLimits, LONG_TTL_MS, least, UNLIMITED } from "./capacity.js";
import { DropDetector } from "./drop-detector.js";

/** A quorum queue that seems to lose its messages and consumers at once may be electing a leader, for about this long. */
const ELECTION_MS = 5000;
const ELECTION_POLL_MS = 50;
const ONE_AT_A_TIME: Allowance = { count: 1, limit: "it has no leader, or refuses messages" };

/** What a look at the queue says of the originals that are held. */
export interface Verdict {
  /** Their copies are safe: let them go. */
  safe: Letter[];
  /** Set once the queue may have lost copies. `stay` are their originals, and `others` counts what else it lost. */
  loss?: { cause: "dropped" | "expired"; stay: Letter[]; others: number };
}

/** Follows the depth of a queue that could lose what it confirms, and says what may be sent and what is safe. */
export class Pace {
  readonly queue: string;
  readonly #session: BrokerSession;
  readonly #capacity: Capacity;
  /** For a queue whose settings are not all known. */
  readonly #drops: DropDetector<Letter> | undefined;
  /** A TTL so short that each copy has to be seen to leave in time. */
  readonly #shortTtlMs: number | undefined;
  readonly #isQuorum: boolean;
  /** Under a short TTL, the originals of the copies sent since the queue was last seen empty. */
  #undelivered: { letters: Letter[]; since: number } | undefined;
  /** Whether it was last seen empty and unused. */
  #wasBlank: boolean;

  private constructor(session: BrokerSession, queue: string, knowledge: QueueKnowledge, counts: QueueCounts) {
    this.#session = session;
    this.queue = queue;
    this.#capacity = new Capacity(knowledge, counts);
    this.#isQuorum = knowledge.settings.type === "quorum";
    this.#wasBlank = isBlank(counts) && !knowledge.backlog?.count;
    const ttl = knowledge.settings.messageTtlMs;
    this.#shortTtlMs = ttl !== undefined && ttl < LONG_TTL_MS ? ttl : undefined;
    if (knowledge.known !== "everything") this.#drops = new DropDetector(counts, performance.now());
  }

  /** `undefined` for a queue that is known to keep everything. */
  static of(session: BrokerSession, queue: string, knowledge: QueueKnowledge, counts: QueueCounts): Pace | undefined {
    const { known, settings } = knowledge;
    // A stream's depth is not what waits in it, and its limits only trim old segments.
    const isBoundless = settings.type === "stream" || (known === "everything" && !hasLimits(settings));
    return isBoundless ? undefined : new Pace(session, queue, knowledge, counts);
  }

  /** Whether originals are let go by a later verdict, and not at their confirm. */
  get defersAcks(): boolean {
    return this.#drops !== undefined || this.#shortTtlMs !== undefined;
  }

  /** Whether copies are in the queue that have yet to leave it in time. */
  get awaitsDrain(): boolean {
    return this.#undelivered !== undefined;
  }

  allowance(next: readonly Letter[]): Allowance {
    const known = this.#capacity.allowance(next);
    if (known.count === 0) return known;
    // The first copy's confirm shows that it has a leader, and the next look then gives its real depth.
    const byLeader = this.#isQuorum && this.#wasBlank ? ONE_AT_A_TIME : UNLIMITED;
    return least(known, this.#drops?.allowance(performance.now()) ?? UNLIMITED, byLeader);
  }

  /** Call it on taking the queue's lock. */
  resume(): void {
    this.#capacity.resume();
  }

  sent(letter: Letter, sentAt: number): void {
    this.#capacity.sent(letter, sentAt);
    this.#drops?.sent(letter, letter.body.length, sentAt);
    if (this.#shortTtlMs === undefined) return;
    this.#undelivered ??= { letters: [], since: sentAt };
    this.#undelivered.letters.push(letter);
  }

  async look(): Promise<Verdict> {
    const counts = await this.#counts();
    const now = performance.now();
    this.#capacity.observe(counts, now);
    const safe = this.#drops?.observe(counts, now) ?? [];
    if (this.#drops?.dropped) return this.end();
    if (this.#shortTtlMs === undefined || !this.#undelivered) return { safe };
    if (now - this.#undelivered.since >= this.#shortTtlMs) return this.end();
    // With priorities, only an empty queue shows which messages have left it.
    if (counts.ready > 0) return { safe: [] };
    const { letters } = this.#undelivered;
    this.#undelivered = undefined;
    return { safe: letters };
  }

  /** Gives up all the originals that are held. What is still in doubt counts as lost. */
  end(): Verdict {
    const { safe = [], unsafe = [] } = this.#drops?.end() ?? {};
    const dropped = this.#drops?.dropped ?? 0;
    const stay = this.#undelivered?.letters ?? unsafe;
    const isExpiring = this.#undelivered !== undefined;
    this.#undelivered = undefined;
    if (dropped === 0 && stay.length === 0) return { safe };
    const cause = dropped > 0 ? "dropped" : "expired";
    return { safe: isExpiring ? [] : safe, loss: { cause, stay, others: Math.max(0, dropped - unsafe.length) } };
  }

  async #counts(): Promise<QueueCounts> {
    const deadline = performance.now() + (this.#isQuorum && !this.#wasBlank ? ELECTION_MS : 0);
    let counts = await this.#session.counts(this.queue);
    while (isBlank(counts) && performance.now() < deadline) {
      await pause(ELECTION_POLL_MS);
      counts = await this.#session.counts(this.queue);
    }
    this.#wasBlank = isBlank(counts);
    return counts;
  }
}
