import type { Item } from "../archive/jobs.js";
import type { PassMode } from "../operations/replay/run.js";
import type { Letter } from "../queue/source.js";

/** Which of a job's pending messages one pass is to take. */
export interface Wanted {
  /** At most so many. */
  count: number;
  /** Asked again just before a message is taken, so the answer may follow what `onTaken` was told. */
  wants(item: Item): boolean;
  onTaken?(item: Item): void;
}

/** The way of one pass to those messages, in the archive or in their queue. */
export interface Draw extends Pick<PassMode, "source" | "select" | "limit" | "marksFor"> {
  /** For a letter that `select` has accepted. */
  itemOf(letter: Letter): Item;
}

/** Remembers which item each letter in hand is. */
export class InHand<Entry> {
  readonly #entries = new WeakMap<Letter, Entry>();

  set(letter: Letter, entry: Entry): void {
    this.#entries.set(letter, entry);
  }

  get(letter: Letter): Entry {
    const entry = this.#entries.get(letter);
    if (entry === undefined) throw new Error("A letter that this job did not take was passed to it.");
    return entry;
  }
}
