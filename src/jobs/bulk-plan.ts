import { setImmediate } from "node:timers/promises";
import type { Archive, Writing } from "../archive/database.js";
import { addLettersAsItems } from "../archive/jobs.js";
import { type LetterOutline, OUTLINES_AT_ONCE, readOutlines } from "../archive/outlines.js";
import type { Examined } from "../message/examined.js";
import { historyKeyOf, isOfFramework } from "../message/outline.js";
import type { BulkPlanner, PlannedOutcome } from "../operations/replay/journal.js";
import type { ArchiveStore, IdPages } from "../operations/store/archive.js";
import type { DeadLetter, Range } from "../operations/store/store.js";
import type { Source } from "../queue/source.js";
import type { JobRecord } from "./job.js";

/** What it needs of the job's journal. */
interface PlanJournal {
  readonly archive: Archive;
  widenSpan(from: number, to: number): void;
  save(more: (record: JobRecord, trx: Writing) => Promise<void>): Promise<void>;
}

/** The outcome of a letter that the dry run has read whole. It holds for all of its history that are no larger. */
interface Precedent extends PlannedOutcome {
  bodyBytes: number;
  bytes: number;
  /** How many letters have followed it since the last were counted. */
  followers: number;
}

const MAX_HISTORIES = 10_000;
const READ_AT_ONCE = 200;
const STORED_AT_ONCE = 10_000;

/**
 * Plans a whole range of the archive. The dry run gets only the letters without a precedent. Every other letter's own
 * properties show that its outcome is the same, so it is counted with that and becomes an item in the database.
 */
export class BulkPlan implements BulkPlanner {
  readonly #journal: PlanJournal;
  readonly #store: ArchiveStore;
  readonly #count: (outcome: PlannedOutcome, count: number) => void;
  /** By history. `null` for a framework's, whose outcome can depend on anything in a message. */
  readonly #precedents = new Map<string, Precedent | null>();
  /** The letters that the dry run has just now, by id. */
  readonly #asked = new Map<string, { outline: LetterOutline; history: string }>();
  readonly #followed = new Set<Precedent>();
  #unstored = { ids: [] as number[], groups: [] as string[] };
  #storing: Promise<void> = Promise.resolve();

  constructor(journal: PlanJournal, store: ArchiveStore, count: (outcome: PlannedOutcome, count: number) => void) {
    this.#journal = journal;
    this.#store = store;
    this.#count = count;
  }

  async open(range: Range): Promise<Source<DeadLetter>> {
    const pages = await this.#store.idPages(range);
    const batches = this.#batches(pages);
    return {
      total: pages.total,
      shortfall: undefined,
      next: async () => (await batches.next()).value ?? [],
      leave: async () => {},
      close: async () => {
        await batches.return(undefined);
        await this.#storing;
      },
    };
  }

  explainEmpty(range: Range): Promise<string[]> {
    return this.#store.explainEmpty(range);
  }

  learn(examined: Examined, id: string | undefined, outcome: PlannedOutcome): void {
    const asked = this.#asked.get(id ?? "");
    // A lack of room can be due to its size.
    if (!asked || outcome.why.reason === "no-room") return;
    const { outline, history } = asked;
    if (this.#precedents.size >= MAX_HISTORIES) this.#precedents.clear();
    const isOwn = isOfFramework(examined.view, examined.formats);
    const { bodyBytes } = outline;
    const earlier = this.#precedents.get(history);
    // A queue's limit counts either the body or the whole message, so each of the two sizes is known to fit by itself.
    const sizes = {
      bodyBytes: Math.max(bodyBytes, earlier?.bodyBytes ?? 0),
      bytes: Math.max(sizeOf(outline), earlier?.bytes ?? 0),
    };
    this.#precedents.set(history, isOwn ? null : { ...outcome, ...sizes, followers: 0 });
  }

  async *#batches(pages: IdPages): AsyncGenerator<DeadLetter[], undefined> {
    const unknown: string[] = [];
    for await (const outlines of this.#outlines(pages)) {
      for (const outline of outlines) {
        const isDue = this.#unstored.ids.length >= STORED_AT_ONCE;
        // One letter goes to the dry run at each commit, which lets it report its progress and be stopped.
        if (!isDue && this.#follow(outline)) continue;
        if (unknown.push(String(outline.id)) < READ_AT_ONCE && !isDue) continue;
        if (isDue) await this.#commit();
        yield* this.#read(pages, unknown.splice(0));
      }
    }
    yield* this.#read(pages, unknown);
    await this.#commit();
    await this.#storing;
  }

  /** Reads a page ahead, so that PostgreSQL works while this process does. */
  async *#outlines({ total, idsAfter }: IdPages): AsyncGenerator<LetterOutline[], undefined> {
    let left = total;
    let cursor: string | undefined;
    const nextIds = async (): Promise<number[]> => {
      const ids = left > 0 ? await idsAfter(cursor, Math.min(left, OUTLINES_AT_ONCE)) : [];
      left -= ids.length;
      cursor = ids.at(-1);
      return ids.map(Number);
    };
    let page: LetterOutline[] = [];
    for (let ids = await nextIds(); ids.length > 0; ids = await nextIds()) {
      const ahead = readOutlines(this.#journal.archive, ids);
      // Its failure is thrown when its turn comes.
      const settled = ahead.catch(() => {});
      try {
        await setImmediate();
        yield page;
      } finally {
        await settled;
      }
      page = await ahead;
    }
    yield page;
  }

  /** False where the letter has no precedent. */
  #follow(outline: LetterOutline): boolean {
    const history = outline.isUsable ? historyKeyOf(outline) : undefined;
    if (history === undefined) return false;
    const precedent = this.#precedents.get(history);
    if (!precedent || outline.bodyBytes > precedent.bodyBytes || sizeOf(outline) > precedent.bytes) {
      if (precedent !== null) this.#asked.set(String(outline.id), { outline, history });
      return false;
    }
    if (precedent.followers++ === 0) this.#followed.add(precedent);
    this.#unstored.ids.push(outline.id);
    this.#unstored.groups.push(precedent.groupId);
    return true;
  }

  async *#read(pages: IdPages, ids: readonly string[]): AsyncGenerator<DeadLetter[], undefined> {
    const source = pages.read(ids);
    for (let letters = await source.next(ids.length); letters.length > 0; letters = await source.next(ids.length)) {
      // One that was edited since its outline was read is no precedent for that outline.
      for (const { stored } of letters) if (stored?.original) this.#asked.delete(stored.id);
      yield letters;
    }
    this.#asked.clear();
  }

  /** Counts the followers, and begins to store them once those before them are stored. */
  async #commit(): Promise<void> {
    for (const precedent of this.#followed) {
      this.#count(precedent, precedent.followers);
      precedent.followers = 0;
    }
    this.#followed.clear();
    const { ids, groups } = this.#unstored;
    this.#unstored = { ids: [], groups: [] };
    await this.#storing;
    if (ids.length === 0) return;
    const journal = this.#journal;
    journal.widenSpan(ids[0] as number, ids.at(-1) as number);
    this.#storing = journal.save(({ id }, trx) => addLettersAsItems(journal.archive, trx, id, { ids, groups }));
    // Its failure is thrown at the next commit, or at the end.
    this.#storing.catch(() => {});
  }
}

function sizeOf({ bodyBytes, propertiesAt, bodyAt }: LetterOutline): number {
  return bodyBytes + bodyAt - propertiesAt;
}
