import { setImmediate } from "node:timers/promises";
import { claimLetters, type Item, pendingItems, releaseLetters } from "../archive/jobs.js";
import { fewEnoughToRead, readLetters } from "../archive/read.js";
import { HEADER } from "../message/headers.js";
import { GONE } from "../operations/replay/engine.js";
import type { Letter, Source } from "../queue/source.js";
import { type Draw, InHand, type Wanted } from "./draw.js";
import { type JobJournal, wantsWork } from "./journal.js";

/** Bounds both a stall of the event loop and the duplicates after a crash. */
const LARGEST_CLAIM = 200;
const TAKEN = { ...GONE, detail: "It was planned, but another replay has taken it since, or it was discarded." };

/** Claims the job's letters as a pass asks for them. */
export function drawFromArchive(books: JobJournal, wanted: Wanted, signal?: AbortSignal): Draw {
  const source = new Claims(books, wanted, signal);
  return {
    source,
    limit: wanted.count,
    select: () => true,
    marksFor: (letter) => ({ [HEADER.archiveId]: source.inHand.get(letter).mark }),
    itemOf: (letter) => source.inHand.get(letter).item,
  };
}

/** The books learn of outcomes from the pass, so `ack` has nothing to do, and `leave` commits what they have noted. */
class Claims implements Source {
  readonly total: number;
  readonly shortfall = undefined;
  readonly inHand = new InHand<{ item: Item; mark: string }>();
  readonly #books: JobJournal;
  readonly #wanted: Wanted;
  readonly #signal: AbortSignal | undefined;
  readonly #pages: AsyncGenerator<Item[], undefined>;
  #ahead: Item[] = [];

  constructor(books: JobJournal, wanted: Wanted, signal: AbortSignal | undefined) {
    this.total = wanted.count;
    this.#books = books;
    this.#wanted = wanted;
    this.#signal = signal;
    this.#pages = pendingItems(books.archive, books.record.id);
  }

  async next(most: number): Promise<Letter[]> {
    while (!this.#signal?.aborted) {
      this.#ahead = this.#ahead.filter(this.#wanted.wants);
      if (this.#ahead.length === 0) {
        const { value } = await this.#pages.next();
        if (!value) break;
        this.#ahead = value;
        continue;
      }
      // Taking one letter can end the wish for the next.
      const size = this.#wanted.onTaken ? 1 : Math.min(most, LARGEST_CLAIM);
      const next = this.#ahead.slice(0, size).map(({ position }) => String(position));
      const letters = await this.#claim(await fewEnoughToRead(this.#books.archive.db, next));
      await setImmediate();
      if (letters.length > 0) return letters;
    }
    return [];
  }

  async leave(): Promise<void> {
    if (this.#books.hasOutcomes) await this.#books.save();
  }

  close(): Promise<void> {
    return this.#books.save((record, trx) => releaseLetters(trx, record.id));
  }

  async #claim(ids: readonly string[]): Promise<Letter[]> {
    const books = this.#books;
    let claimed: string[] = [];
    await books.save(async (record, trx) => {
      if (wantsWork(record)) claimed = await claimLetters(trx, record.id, ids);
    });
    if (!wantsWork(books.record)) return [];
    const stored = new Map((await readLetters(books.archive.db, claimed)).map((letter) => [letter.id, letter]));
    return this.#ahead.splice(0, ids.length).flatMap((item) => {
      const found = stored.get(String(item.position));
      if (!found) {
        books.tally.skipped(TAKEN);
        books.settle(item, TAKEN);
        return [];
      }
      const letter = { ...found.message, ack: () => true };
      this.inHand.set(letter, { item, mark: found.mark });
      this.#wanted.onTaken?.(item);
      return [letter];
    });
  }
}
