import {
  type Backlog,
  countRefusals,
  forgetRefusals,
  recordReceipts,
  surveyBacklog,
  type Unshipped,
  unshipped,
} from "../archive/cold.js";
import type { Archive } from "../archive/database.js";
import { fewEnoughToRead, readLetters } from "../archive/read.js";
import { messageOf } from "../errors.js";
import { backoff, pause } from "../waiting.js";
import type { ColdStore, ShippingOutcome } from "./store.js";

export interface ShipperStatus {
  store: string;
  /** Since the process began. */
  shipped: number;
  failures: number;
  /** Why the last try failed, if it did. */
  problem: string | null;
  /** As last counted. Null while this shipper does not run, or has yet to count. */
  lag: { pending: number; oldestAt: number | null; refused: number } | null;
}

export interface ShipperOptions {
  /** Between two looks for new letters. */
  intervalMs: number;
  /** Between two looks at the whole archive. Default: 5 minutes. */
  sweepMs?: number;
  /** Hears when `problem` changes. */
  onProblem?(status: ShipperStatus): void;
  onRefused?(ids: string[], problem: string): void;
}

const DEFAULT_SWEEP_MS = 5 * 60_000;
const RETRY_REFUSED_MS = 3_600_000;
const LONGEST_WAIT_MS = 30_000;
/** Each look goes back so many ids, for those that committed late. A sweep finds any that is later still. */
const LOOK_BACK = 10_000;

/** Copies every letter of the archive to one store, and records each copy only once the store has confirmed it. */
export class Shipper {
  readonly #archive: Archive;
  readonly #store: ColdStore;
  readonly #options: ShipperOptions;
  readonly #status: ShipperStatus;
  #failuresInARow = 0;
  /** No letter up to this id was pending at the last count. */
  #after = 0;

  constructor(archive: Archive, store: ColdStore, options: ShipperOptions) {
    this.#archive = archive;
    this.#store = store;
    this.#options = options;
    this.#status = { store: store.store, shipped: 0, failures: 0, problem: null, lag: null };
  }

  status(): ShipperStatus {
    return structuredClone(this.#status);
  }

  /** Ships until `signal` aborts. It never fails. Two at once on one archive lose nothing, but make duplicates. */
  async run(signal: AbortSignal): Promise<void> {
    const { intervalMs, sweepMs = DEFAULT_SWEEP_MS } = this.#options;
    let [nextSweep, nextRetry] = [0, 0];
    while (!signal.aborted) {
      try {
        const now = performance.now();
        if (now >= nextRetry) {
          await forgetRefusals(this.#archive, this.#store);
          [nextSweep, nextRetry] = [now, now + RETRY_REFUSED_MS];
        }
        if (now >= nextSweep) [this.#after, nextSweep] = [0, now + sweepMs];
        if (await this.#round(signal)) {
          this.#setProblem(null);
          await pause(intervalMs, signal);
        }
      } catch (error) {
        await this.#failed(messageOf(error), signal);
      }
    }
    this.#status.lag = null;
  }

  /** Ships what is pending now. False where the store put some of it off. */
  async #round(signal: AbortSignal): Promise<boolean> {
    const { count, span } = await this.#count();
    if (count === 0) return true;
    let isWhole = true;
    for await (const letters of unshipped(this.#archive, this.#store, span)) {
      for await (const ids of this.#parcelsOf(letters)) {
        const outcomes = await this.#deliver(ids, signal);
        const later = outcomes.find((outcome) => outcome.result === "later");
        isWhole &&= later === undefined;
        // Those wait for the next round, so that one which fails every time holds up no other.
        if (later?.result === "later") await this.#failed(`${later.problem} It is tried again.`, signal);
        else if (isWhole) this.#setProblem(null);
      }
      await this.#count();
    }
    return isWhole;
  }

  async #count(): Promise<Backlog> {
    const backlog = await surveyBacklog(this.#archive, this.#store, Math.max(0, this.#after - LOOK_BACK));
    const refused = await countRefusals(this.#archive, this.#store);
    this.#after = backlog.span.after;
    this.#status.lag = { pending: backlog.count, oldestAt: backlog.oldestAt, refused };
    return backlog;
  }

  async *#parcelsOf(letters: readonly Unshipped[]): AsyncGenerator<string[]> {
    const together = new Map<string, string[]>();
    for (const letter of letters) {
      const key = this.#store.parcelOf(letter);
      const ids = together.get(key) ?? [];
      together.set(key, ids);
      ids.push(letter.id);
    }
    for (const ids of together.values()) {
      while (ids.length > 0) {
        const parcel = await fewEnoughToRead(this.#archive.db, ids.slice(0, this.#store.parcelSize));
        ids.splice(0, parcel.length);
        yield parcel;
      }
    }
  }

  /** Tries these very letters until the store answers for them, so that a lost answer leaves no second copy. */
  async #deliver(ids: readonly string[], signal: AbortSignal): Promise<ShippingOutcome[]> {
    for (;;) {
      signal.throwIfAborted();
      try {
        const outcomes = await this.#store.send(await readLetters(this.#archive.db, ids), signal);
        await this.#record(outcomes);
        return outcomes;
      } catch (error) {
        await this.#failed(messageOf(error), signal);
      }
    }
  }

  async #record(outcomes: readonly ShippingOutcome[]): Promise<void> {
    const receipts = outcomes
      .filter(({ result }) => result !== "later")
      .map((outcome) => ({ id: outcome.id, refusal: outcome.result === "held" ? null : outcome.problem }));
    await recordReceipts(this.#archive, this.#store, receipts);
    for (const problem of new Set(receipts.map(({ refusal }) => refusal))) {
      const ids = receipts.filter(({ refusal }) => refusal === problem).map(({ id }) => id);
      if (problem === null) this.#status.shipped += ids.length;
      else this.#options.onRefused?.(ids, problem);
    }
  }

  /** Reports, and waits longer after each failure. */
  async #failed(problem: string, signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    this.#status.failures++;
    // The backlog grows during an outage. Where it is the archive that fails, the last count stays.
    await this.#count().catch(() => {});
    this.#setProblem(problem);
    await pause(backoff(this.#failuresInARow++, LONGEST_WAIT_MS), signal);
  }

  #setProblem(problem: string | null): void {
    if (problem === null) this.#failuresInARow = 0;
    if (problem === this.#status.problem) return;
    this.#status.problem = problem;
    this.#options.onProblem?.(this.status());
  }
}
