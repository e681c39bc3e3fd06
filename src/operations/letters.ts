import type { Archive } from "../archive/database.js";
import type { Edit } from "../archive/edit.js";
import type { LetterDetail } from "../archive/read.js";
import { authorizeChange, type Caller, maySee } from "../auth/caller.js";
import { LazaretError } from "../errors.js";

/** Reads and edits single letters of the archive, for one caller. */
export class Letters {
  readonly #archive: Archive;
  readonly #caller: Caller;

  constructor(archive: Archive, caller: Caller) {
    this.#archive = archive;
    this.#caller = caller;
  }

  /** One letter, unmasked. */
  async get(id: string): Promise<LetterDetail> {
    const letter = await (await import("../archive/read.js")).getLetter(this.#archive, id);
    if (letter && maySee(this.#caller, letter)) return letter;
    throw new LazaretError("NOT_FOUND", `The archive has no message ${id}. Retention may have removed it.`);
  }

  /** Changes what a replay of a letter sends. */
  async edit(id: string, change: (letter: LetterDetail) => Edit | Promise<Edit>): Promise<LetterDetail> {
    const letter = await this.get(id);
    authorizeChange(this.#caller, letter);
    await (await import("../archive/edit.js")).editLetter(this.#archive, id, await change(letter), this.#caller);
    return this.get(id);
  }
}
