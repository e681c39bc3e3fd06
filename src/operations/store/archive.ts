import { setImmediate } from "node:timers/promises";
import type { Archive } from "../../archive/database.js";
import { type Author, type Changed, changeLetters } from "../../archive/discard.js";
import { storeCopies } from "../../archive/ingest/ingest.js";
import { type Place, rowId, type StoredLetter } from "../../archive/letter.js";
import { countLetters, listGroups, type StoredGroup, summarizeQueues } from "../../archive/overview.js";
import { letterRowIds } from "../../archive/pages.js";
import {
  IDS_AT_ONCE,
  PARTIAL_LETTERS_AT_ONCE,
  type PartialLetter,
  readPartialLetters,
} from "../../archive/partial-letters.js";
import type { IsVisible } from "../../archive/places.js";
import { fewEnoughToRead, readLetters, withHistories } from "../../archive/read.js";
import { type Caller, maySee, redactorOn, visibleTo } from "../../auth/caller.js";
import { LazaretError } from "../../errors.js";
import { type MessageFormats, NO_FORMATS } from "../../message/formats.js";
import { Properties } from "../../message/properties.js";
import { shellWord } from "../../message/shell-word.js";
import type { CopyStore } from "../../queue/kept-copies.js";
import type { Source } from "../../queue/source.js";
import type { DeadLetter, Range, Store } from "./store.js";
import { TextSearch } from "./text-search.js";

const STEP = 200;
const NO_BODY = Buffer.alloc(0);
/** A masked group's id is looked for among this many of the largest groups. */
const MASKED_GROUPS = 501;

/** The ids of a range, as it was when it was opened. */
export interface IdPages {
  total: number;
  idsAfter: IdsAfter;
  /** Reads those of these letters that are still in the range. */
  read(ids: readonly string[]): Source<DeadLetter>;
}

/** The letters that were archived from one queue. To remove one is to discard it, or to restore it if it is discarded. */
export class ArchiveStore implements Store {
  readonly kind = "archive";
  readonly vhost: string;
  readonly queue: string;
  readonly formats: MessageFormats;
  /** All that `remove` has changed, which is one entry of the action log. */
  changed: Changed = { actionId: null, count: 0 };
  readonly #archive: Archive;
  readonly #caller: Caller;
  readonly #place: Place;
  readonly #detail: Author["detail"];

  /** `detail` is what the action log says about a removal. */
  constructor(
    archive: Archive,
    { vhost, queue }: Place,
    caller: Caller,
    formats: MessageFormats = NO_FORMATS,
    detail?: Author["detail"],
  ) {
    this.#archive = archive;
    this.#caller = caller;
    this.#place = { vhost, queue };
    this.#detail = detail;
    this.vhost = vhost;
    this.queue = queue;
    this.formats = formats;
  }

  async open(asked: Range): Promise<Source<DeadLetter>> {
    const range = await this.#rangeOf(asked);
    if (range.groups?.length === 0) return this.#listed(range, []);
    if (range.ids) return this.#listed(range, range.ids);
    const { total, idsAfter } = await this.#pages(range);
    const search = range.search === undefined ? undefined : TextSearch.of(range.search, this.queue, this.formats);
    return new ArchiveSource(this.#archive, range, total, idsAfter, search);
  }

  /** Whether its caller sees some values masked. */
  get masks(): boolean {
    return redactorOn(this.#caller, this.#place)?.masks === true;
  }

  /** For a caller without masks, and a range without `ids`. */
  async idPages(asked: Range): Promise<IdPages> {
    return this.#pages(await this.#rangeOf(asked));
  }

  async #rangeOf(asked: Range): Promise<Range & Place & { isVisible?: IsVisible }> {
    const groups = asked.groups && (await this.#storedGroups(asked));
    return { ...asked, ...this.#place, groups, isVisible: visibleTo(this.#caller) };
  }

  async #pages(range: Range & Place): Promise<IdPages> {
    // Counted before the last id is read, so that a letter which arrives between the two is not missed as gone.
    const total = range.cursor === undefined ? await countLetters(this.#archive, range) : Number.POSITIVE_INFINITY;
    const [last = 0] = await letterRowIds(this.#archive, { ...range, order: "newest", cursor: undefined }, 1);
    const idsAfter: IdsAfter = async (after, most) => {
      const cursor = after === undefined ? range.cursor : String(after);
      return (await letterRowIds(this.#archive, { ...range, cursor }, most)).filter((id) => id <= last);
    };
    // Going backwards, a letter that has just arrived would take up the place of one that is wanted.
    if (range.order === "newest") range.cursor ??= String(last + 1);
    return { total, idsAfter, read: (ids) => this.#listed({ ...range, ids }, ids) };
  }

  async remove(letters: readonly DeadLetter[]): Promise<number> {
    const { count } = this.changed;
    const kind = letters[0]?.stored?.state === "discarded" ? "undo" : "discard";
    const author = { actor: this.#caller, ...this.#place, detail: this.#detail };
    const ids = letters.flatMap(({ id }) => id ?? []);
    this.changed = await changeLetters(this.#archive, kind, ids, author, this.changed);
    return this.changed.count - count;
  }

  async explainEmpty({ groups, ids, allowsEmptyGroup }: Range): Promise<string[]> {
    const { vhost, queue } = this;
    if (ids || allowsEmptyGroup) return [];
    if ((await this.count({ state: "any" })) === 0) {
      const known = (await summarizeQueues(this.#archive))
        .filter((each) => maySee(this.#caller, each))
        .slice(0, 10)
        .map((each) => `"${each.queue}" in vhost "${each.vhost}"`);
      // A service's callers choose a vhost by its name, and need not know where its archive is.
      const isService = this.#caller.vhosts !== undefined;
      const has = `It has ${known.join(", ")}.${isService ? "" : ' The vhost comes from the option "url".'}`;
      const name = isService ? "" : ` "${this.#archive.name}"`;
      const nothing = `The archive${name} has nothing of "${queue}" in vhost "${vhost}".`;
      return [`${nothing} ${known.length > 0 ? has : "It is empty."}`];
    }
    if (!groups || (await this.count({ groups, state: "any" })) > 0) return [];
    const text = `No archived message of "${queue}" is in group ${groups.join(" or ")}.`;
    throw new LazaretError("INVALID_INPUT", `${text} "lazaret peek" with the option "archived" shows the groups.`);
  }

  /** From the archive's sums, without reading a letter. */
  count(range: Range): Promise<number> {
    return countLetters(this.#archive, { ...range, ...this.#place });
  }

  /** The largest groups, unmasked, each with its number of letters in the range's state. */
  async groups(range: Range, limit: number): Promise<(StoredGroup & { count: number })[]> {
    const { state = "open" } = range;
    return (await listGroups(this.#archive, { ...range, ...this.#place, limit })).map((group) => ({
      ...group,
      count: state === "any" ? Object.values(group.counts).reduce((sum, count) => sum + count) : group.counts[state],
    }));
  }

  /** Masking gives a group another id, and can make one group of several. */
  async #storedGroups({ groups = [], state }: Range): Promise<readonly string[]> {
    const redactor = redactorOn(this.#caller, this.#place);
    if (!redactor?.masks) return groups;
    const stored: string[] = [];
    for (const group of await this.groups({ state }, MASKED_GROUPS)) {
      if (groups.includes((await redactor.group(group, this.#place)).id)) stored.push(group.id);
    }
    return stored;
  }

  #listed(range: Range & Place, ids: NonNullable<Range["ids"]>): Source<DeadLetter> {
    const sorted = Float64Array.from(ids, (id) => rowId(String(id)))
      .sort()
      .filter((id, index, all) => id !== all[index - 1]);
    let at = 0;
    return new ArchiveSource(this.#archive, range, sorted.length, async (cursor = -1, most) => {
      while ((sorted[at] ?? Number.POSITIVE_INFINITY) <= cursor) at++;
      return Array.from(sorted.subarray(at, at + most));
    });
  }
}

/** A letter as the operations take it. Its ack does nothing: the archive is changed by the batch. */
export function deadLetterOf(stored: StoredLetter): DeadLetter {
  return { ...stored.message, id: stored.id, stored, ack: () => true };
}

/** It keeps a letter's place in a reading, so that counts, progress and cursors move on. */
class RuledOut implements DeadLetter {
  readonly id: string;
  readonly isRuledOut = true;
  readonly exchange = "";
  readonly routingKey = "";
  readonly properties = Properties.empty;
  readonly body = NO_BODY;

  constructor(id: string) {
    this.id = id;
  }

  ack(): boolean {
    return false;
  }
}

interface IdPage {
  ids: number[];
  /** Only in a search. */
  partial: PartialLetter[];
}

type IdsAfter = (cursor: number | undefined, most: number) => Promise<number[]>;

/** Reads letters in short steps, and locks none of them. */
class ArchiveSource implements Source<DeadLetter> {
  readonly total: number;
  shortfall: string | undefined;
  readonly #archive: Archive;
  readonly #range: Range & Place & { isVisible?: IsVisible };
  readonly #idsAfter: IdsAfter;
  readonly #search: TextSearch | undefined;
  /** The next ids, which the search has been through. */
  #ahead: number[] = [];
  #ruledOut = new Set<number>();
  /** The page after `#ahead`, while PostgreSQL reads it. */
  #early: Promise<IdPage> | undefined;
  /** The ids after those, and the last of them. */
  #listed: number[] = [];
  #cursor: number | undefined;
  #given = 0;

  constructor(archive: Archive, range: Range & Place, total: number, idsAfter: IdsAfter, search?: TextSearch) {
    this.#search = search;
    this.#archive = archive;
    this.#range = range;
    this.total = total;
    this.#idsAfter = idsAfter;
  }

  async next(most: number): Promise<DeadLetter[]> {
    const { db } = this.#archive;
    while (this.#given < this.total) {
      await setImmediate();
      const room = Math.min(most, this.total - this.#given);
      if (this.#ahead.length === 0) await this.#lookAhead(room);
      if (this.#ahead.length === 0) return this.#endShort();
      const wanted = this.#ahead.slice(0, room).filter((id) => !this.#ruledOut.has(id));
      const ids = await fewEnoughToRead(db, wanted.slice(0, STEP).map(String));
      const firstUnread = wanted[ids.length];
      const step = this.#ahead.splice(0, firstUnread === undefined ? room : this.#ahead.indexOf(firstUnread));
      const read = new Map((await this.#read(ids)).map((letter) => [Number(letter.id), letter]));
      const letters = step
        .map((id) => (this.#ruledOut.has(id) ? new RuledOut(String(id)) : read.get(id)))
        .filter((letter) => letter !== undefined);
      this.#given += letters.length;
      if (letters.length > 0) return letters;
    }
    return [];
  }

  async #lookAhead(most: number): Promise<void> {
    const { ids, partial } = await (this.#early ?? this.#fetch(await this.#nextIds(most)));
    this.#early = undefined;
    if (this.#archive.kind === "postgres" && ids.length === PARTIAL_LETTERS_AT_ONCE && most > ids.length) {
      // PostgreSQL tests the next page meanwhile. A failure is thrown when its turn comes.
      this.#early = this.#fetch(await this.#nextIds(most));
      this.#early.catch(() => {});
      // The queries have to be on their way before this thread is busy.
      await setImmediate();
    }
    this.#ahead = ids;
    this.#ruledOut = this.#search?.ruleOut(partial) ?? this.#ruledOut;
  }

  async #nextIds(most: number): Promise<number[]> {
    if (this.#listed.length === 0) {
      this.#listed = await this.#idsAfter(this.#cursor, Math.min(most, this.#search ? IDS_AT_ONCE : STEP));
      this.#cursor = this.#listed.at(-1) ?? this.#cursor;
    }
    return this.#listed.splice(0, PARTIAL_LETTERS_AT_ONCE);
  }

  async #fetch(ids: number[]): Promise<IdPage> {
    return { ids, partial: this.#search ? await readPartialLetters(this.#archive, ids, this.#search.bodyTest) : [] };
  }

  async #read(ids: readonly string[]): Promise<DeadLetter[]> {
    const { db } = this.#archive;
    const letters = (await readLetters(db, ids)).filter((letter) => this.#isInRange(letter));
    if (!this.#range.withHistory) return letters.map(deadLetterOf);
    const details = await withHistories(db, letters, this.#range.isVisible);
    return details.map((detail) => ({ ...deadLetterOf(detail), detail }));
  }

  async leave(): Promise<void> {}

  async close(): Promise<void> {
    await this.#early?.catch(() => {});
  }

  #isInRange(letter: StoredLetter): boolean {
    const { vhost, queue, state = "open", groups } = this.#range;
    const isHere = letter.vhost === vhost && letter.queue === queue;
    return isHere && (state === "any" || letter.state === state) && (groups?.includes(letter.group) ?? true);
  }

  #endShort(): [] {
    // Neither a list of ids nor a later page says how many letters there were.
    if (this.#range.ids || !Number.isFinite(this.total)) return [];
    const read = `Read only ${this.#given} of the ${this.total} archived messages of "${this.#range.queue}"`;
    this.shortfall = `${read}: the rest were replayed, discarded or removed meanwhile.`;
    return [];
  }
}

/** Keeps copies as closed letters, which retention removes. It keeps none of a mere read, or every look would add some. */
export function keepInArchive(archive: Archive): CopyStore {
  return async (origin, reason) => {
    if (reason === "read") return undefined;
    const state = reason === "replay" ? "replayed" : "discarded";
    return {
      whereabouts:
        "Copies are kept in the archive. To get them out: " +
        `lazaret export ${shellWord(origin.queue)} --archived --state ${state}`,
      add: (messages) => storeCopies(archive, origin, messages, state, origin.formats),
    };
  };
}
