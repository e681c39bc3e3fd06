import { setImmediate } from "node:timers/promises";
import type { Archive } from "../../archive/database.js";
import { countLetters } from "../../archive/overview.js";
import { letterIds, type Range } from "../../archive/pages.js";
import { fewEnoughToRead, readLetters, withHistories } from "../../archive/read.js";
import type { Letter, Source } from "../../queue/source.js";
import { letterOf } from "./stored-as.js";

/** Archived letters by place, state and group. */
export type Shelf = Omit<Range, "order" | "cursor">;

const STEP = 200;

/** Archived letters for reading, the oldest first. It holds none of them, and an ack removes nothing. */
export class ArchiveSource implements Source {
  readonly total: number;
  shortfall: string | undefined;
  readonly #archive: Archive;
  readonly #shelf: Shelf;
  readonly #lastId: number;
  #cursor: string | undefined;
  #given = 0;

  private constructor(archive: Archive, shelf: Shelf, total: number, lastId: number) {
    this.#archive = archive;
    this.#shelf = shelf;
    this.total = total;
    this.#lastId = lastId;
  }

  static async open(archive: Archive, shelf: Shelf): Promise<ArchiveSource> {
    // In this order, a letter that arrives between the two cannot make the source seem to end short.
    const total = await countLetters(archive, shelf);
    const [lastId = 0] = await letterIds(archive, { ...shelf, order: "newest" }, 1);
    return new ArchiveSource(archive, shelf, total, Number(lastId));
  }

  async next(most: number): Promise<Letter[]> {
    const { db } = this.#archive;
    while (this.#given < this.total) {
      await setImmediate();
      const wanted = Math.min(most, STEP, this.total - this.#given);
      const ahead = await letterIds(this.#archive, { ...this.#shelf, cursor: this.#cursor }, wanted);
      const ids = await fewEnoughToRead(
        db,
        ahead.filter((id) => Number(id) <= this.#lastId),
      );
      if (ids.length === 0) {
        const read = `Read only ${this.#given} of the ${this.total} archived messages of "${this.#shelf.queue}"`;
        this.shortfall = `${read}: the rest were replayed, discarded or removed meanwhile.`;
        break;
      }
      this.#cursor = ids.at(-1);
      const details = await withHistories(db, await readLetters(db, ids));
      this.#given += details.length;
      if (details.length > 0) return details.map(letterOf);
    }
    return [];
  }

  async leave(): Promise<void> {}

  async close(): Promise<void> {}
}
