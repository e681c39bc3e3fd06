import { setImmediate } from "node:timers/promises";
import type { Archive } from "../archive/database.js";
import { type Place, rowId } from "../archive/letter.js";
import { fewEnoughToRead, readLetters, withHistories } from "../archive/read.js";
import { letterOf } from "../operations/archive/stored-as.js";
import type { Letter, Source } from "../queue/source.js";

const STEP = 200;

/** For reading: those of a list of letters that are open and belong to a queue, the oldest first. */
export class ListedLetters implements Source {
  readonly total: number;
  readonly shortfall = undefined;
  readonly #archive: Archive;
  readonly #place: Place;
  readonly #ahead: string[];

  constructor(archive: Archive, place: Place, ids: readonly string[]) {
    this.#archive = archive;
    this.#place = place;
    this.#ahead = [...new Set(ids.map(rowId))].sort((a, b) => a - b).map(String);
    this.total = this.#ahead.length;
  }

  async next(most: number): Promise<Letter[]> {
    const { db } = this.#archive;
    const { vhost, queue } = this.#place;
    while (this.#ahead.length > 0) {
      await setImmediate();
      const { length } = await fewEnoughToRead(db, this.#ahead.slice(0, Math.min(most, STEP)));
      const open = (await readLetters(db, this.#ahead.splice(0, length))).filter(
        (stored) => stored.state === "open" && stored.vhost === vhost && stored.queue === queue,
      );
      if (open.length > 0) return (await withHistories(db, open)).map(letterOf);
    }
    return [];
  }

  async leave(): Promise<void> {}

  async close(): Promise<void> {}
}
