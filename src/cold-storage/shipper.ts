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

interface ShipperOptions {
  /** The time between two checks for new letters. */
  intervalMs: number;
  /** Called when `problem` changes. */
  onProblem?(status: ShipperStatus): void;
  onRefused?(ids: string[], problem: string): void;
}

/** The time between two checks of the whole archive. */
const SWEEP_MS = 5 * 60_000;
const RETRY_REFUSED_MS = 3_600_000;
const LONGEST_WAIT_MS = 30_000;
/** Each check goes back this many ids, to find letters that committed late. A sweep finds any later still. */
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
    let [nextSweep, nextRetry] = [0, 0];
    while (!signal.aborted) {
      try {
        const now = performance.now();
        if (now >= nextRetry) {
          await forgetRefusals(this.#archive, this.#store);
          [nextSweep, nextRetry] = [now, now + RETRY_REFUSED_MS];
        }
        if (now >= nextSweep) [this.#after, nextSweep] = [0, now + SWEEP_MS];
        if (await this.#round(signal)) {
          this.#setProblem(null);
          await pause(this.#options.intervalMs, signal);
        }
      } catch (error) {
        await this.#failed(messageOf(error), signal);
      }
    }
    this.#status.lag = null;
  }

  /** Ships what is pending now. Returns false if the store asked for some of it to be sent later. */
  async #round(signal: AbortSignal): Promise<boolean> {
    const { count, span } = await this.#count();
    if (count === 0) return true;
    let isWhole = true;
    for await (const letters of unshipped(this.#archive, this.#store, span)) {
      for await (const ids of this.#batchesOf(letters)) {
        const outcomes = await this.#deliver(ids, signal);
        const later = outcomes.find((outcome) => outcome.result === "later");
        isWhole &&= later === undefined;
        // Deferred letters wait for the next round, so that one that always fails does not block the others.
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

  async *#batchesOf(letters: readonly Unshipped[]): AsyncGenerator<string[]> {
    const together = new Map<string, string[]>();
    for (const letter of letters) {
      const key = this.#store.batchKey(letter);
      const ids = together.get(key) ?? [];
      together.set(key, ids);
      ids.push(letter.id);
    }
    for (const ids of together.values()) {
      while (ids.length > 0) {
        const batch = await fewEnoughToRead(this.#archive.db, ids.slice(0, this.#store.batchSize));
        ids.splice(0, batch.length);
        yield batch;
      }
    }
  }

  /**
   * Retries the same batch until the store answers. A different batch after a lost response could store a letter twice.
   */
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
