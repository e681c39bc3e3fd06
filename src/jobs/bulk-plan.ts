import { setImmediate } from "node:timers/promises";
import type { Archive, Writing } from "../archive/database.js";
import { addLettersAsItems } from "../archive/jobs.js";
import {
  IDS_AT_ONCE,
  PARTIAL_LETTERS_AT_ONCE,
  type PartialLetter,
  readPartialLetters,
} from "../archive/partial-letters.js";
import type { Examined } from "../message/examined.js";
import { groupAndRouteKeyOf, isOfFramework } from "../message/group-and-route-key.js";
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

/** What the dry run decided for a message. It holds for every message with the same key that is no larger. */
interface KnownOutcome extends PlannedOutcome {
  bodyBytes: number;
  /** The size of the body and the properties together. */
  bytes: number;
  /** How many messages have been given this outcome, and are not yet in the plan's counts. */
  uncounted: number;
}

interface Page {
  ids: number[];
  /** In the order of `ids`, without those that have to be read whole. */
  partial: PartialLetter[];
}

const MAX_KEYS = 10_000;
const READ_AT_ONCE = 200;
const STORED_AT_ONCE = 10_000;

/**
 * Plans a whole range of the archive without decoding most of it. Messages with the same `groupAndRouteKeyOf` have the
 * same outcome, so the dry run gets only the first few of them. The others are counted with that outcome, and become
 * the job's items in the database.
 */
export class BulkPlan implements BulkPlanner {
  readonly #journal: PlanJournal;
  readonly #store: ArchiveStore;
  readonly #count: (outcome: PlannedOutcome, count: number) => void;
  /** By key. `null` for a framework's messages, whose outcome can depend on anything in them. */
  readonly #outcomes = new Map<string, KnownOutcome | null>();
  /** The messages that the dry run has just now, by id. */
  readonly #asked = new Map<string, { letter: PartialLetter; key: string }>();
  /** The outcomes whose `uncounted` is above 0. */
  readonly #toCount = new Set<KnownOutcome>();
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
    const { letter, key } = asked;
    if (this.#outcomes.size >= MAX_KEYS) this.#outcomes.clear();
    const earlier = this.#outcomes.get(key);
    // A queue's limit counts either the body or the whole message, so each of the two sizes is known to fit by itself.
    const known: KnownOutcome = {
      groupId: outcome.groupId,
      why: outcome.why,
      destination: outcome.destination,
      bodyBytes: Math.max(letter.bodyBytes, earlier?.bodyBytes ?? 0),
      bytes: Math.max(sizeOf(letter), earlier?.bytes ?? 0),
      uncounted: 0,
    };
    this.#outcomes.set(key, isOfFramework(examined.view, examined.formats) ? null : known);
  }

  /** The messages that the dry run has to read whole. */
  async *#batches(pages: IdPages): AsyncGenerator<DeadLetter[], undefined> {
    const unknown: string[] = [];
    for await (const { ids, partial } of this.#pages(pages)) {
      let next = 0;
      for (const id of ids) {
        const letter = partial[next]?.id === id ? partial[next++] : undefined;
        const isDue = this.#unstored.ids.length >= STORED_AT_ONCE;
        // One message goes to the dry run at each commit, which lets it report its progress and be stopped.
        if (!isDue && letter && this.#addIfKnown(letter)) continue;
        if (unknown.push(String(id)) < READ_AT_ONCE && !isDue) continue;
        if (isDue) await this.#commit();
        yield* this.#read(pages, unknown.splice(0));
      }
    }
    yield* this.#read(pages, unknown);
    await this.#commit();
    await this.#storing;
  }

  /** Reads a page ahead, so that PostgreSQL works while this process does. */
  async *#pages(pages: IdPages): AsyncGenerator<Page, undefined> {
    let page: Page = { ids: [], partial: [] };
    for await (const ids of idsByPage(pages)) {
      const ahead = readPartialLetters(this.#journal.archive, ids);
      // Its failure is thrown when its turn comes.
      const settled = ahead.catch(() => {});
      try {
        await setImmediate();
        yield page;
      } finally {
        await settled;
      }
      page = { ids, partial: await ahead };
    }
    yield page;
  }

  /** Adds the message to the plan if its outcome is known. Otherwise gives false, and `learn` is ready for it. */
  #addIfKnown(letter: PartialLetter): boolean {
    const key = groupAndRouteKeyOf(letter);
    if (key === undefined) return false;
    const known = this.#outcomes.get(key);
    if (!known || letter.bodyBytes > known.bodyBytes || sizeOf(letter) > known.bytes) {
      if (known !== null) this.#asked.set(String(letter.id), { letter, key });
      return false;
    }
    if (known.uncounted++ === 0) this.#toCount.add(known);
    this.#unstored.ids.push(letter.id);
    this.#unstored.groups.push(known.groupId);
    return true;
  }

  async *#read(pages: IdPages, ids: readonly string[]): AsyncGenerator<DeadLetter[], undefined> {
    const source = pages.read(ids);
    for (let letters = await source.next(ids.length); letters.length > 0; letters = await source.next(ids.length)) {
      // The outcome of one that was edited meanwhile says nothing about the key of its earlier bytes.
      for (const { stored } of letters) if (stored?.original) this.#asked.delete(stored.id);
      yield letters;
    }
    this.#asked.clear();
  }

  /** Counts the messages that `#addIfKnown` added, and begins to store them once those before them are stored. */
  async #commit(): Promise<void> {
    for (const known of this.#toCount) {
      this.#count(known, known.uncounted);
      known.uncounted = 0;
    }
    this.#toCount.clear();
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

async function* idsByPage({ total, idsAfter }: IdPages): AsyncGenerator<number[], undefined> {
  let cursor: number | undefined;
  for (let left = total; left > 0; ) {
    const ids = await idsAfter(cursor, Math.min(left, IDS_AT_ONCE));
    if (ids.length === 0) return;
    left -= ids.length;
    cursor = ids.at(-1);
    while (ids.length > 0) yield ids.splice(0, PARTIAL_LETTERS_AT_ONCE);
  }
}

function sizeOf({ bodyBytes, propertiesAt, bodyAt }: PartialLetter): number {
  return bodyBytes + bodyAt - propertiesAt;
}
