import { setImmediate } from "node:timers/promises";
import type { Archive } from "../../archive/database.js";
import type { Place, StoredLetter } from "../../archive/letter.js";
import { groupHistograms, listGroups, type StoredGroup } from "../../archive/overview.js";
import { pageOfLetters } from "../../archive/pages.js";
import { fewEnoughToRead, readLetters } from "../../archive/read.js";
import type { Redactor } from "../../auth/redactor.js";
import { LIMITS } from "../schemas/limits.js";
import { iso } from "../views/time.js";
import type { Entry, Shelf, ShelfGroup, ShelfPage, ShelfQuery, StateChoice } from "./shelf.js";

const NAMED_STEP = 100;

export function entryOf(letter: StoredLetter, lens: Redactor): Entry {
  const { id, vhost, queue, state, archivedAt, failedAt, message, original } = letter;
  const stored = { state, archivedAt, failedAt, edited: original !== null };
  return { id, vhost, queue, seen: lens.examine(message, queue), stored };
}

/** The failure group of each of these letters that still exists, by its id. */
export async function groupsOf(
  { db }: Archive,
  ids: string[],
  lens: Redactor,
): Promise<Map<string, Entry["seen"]["group"]>> {
  const groups = new Map<string, Entry["seen"]["group"]>();
  for (let from = 0; from < ids.length; await setImmediate()) {
    const step = await fewEnoughToRead(db, ids.slice(from, from + NAMED_STEP));
    for (const letter of await readLetters(db, step)) groups.set(letter.id, entryOf(letter, lens).seen.group);
    from += step.length;
  }
  return groups;
}

export function archivedShelf(archive: Archive, place: Place, state: StateChoice, lens: Redactor): Shelf {
  const largest = (): Promise<StoredGroup[]> => listGroups(archive, { ...place, state, limit: LIMITS.groups + 1 });

  /** Masking can make one group of several. */
  async function storedAs(id: string): Promise<string[]> {
    if (!lens.masks) return [id];
    const ids: string[] = [];
    for (const group of await largest()) if ((await lens.group(group, place)).id === id) ids.push(group.id);
    return ids;
  }

  /** Its cursor counts the ids that are behind it. */
  async function namedPage(ids: string[], groups: string[] | undefined, query: ShelfQuery): Promise<ShelfPage> {
    await setImmediate();
    const from = Number(query.cursor ?? 0);
    const step = await fewEnoughToRead(archive.db, ids.slice(from, from + Math.min(query.limit, NAMED_STEP)));
    const entries = (await readLetters(archive.db, step))
      .filter(({ vhost, queue }) => vhost === place.vhost && queue === place.queue)
      .filter((letter) => (state === "any" || letter.state === state) && (groups?.includes(letter.group) ?? true))
      .map((letter) => entryOf(letter, lens))
      .filter((entry) => query.selects?.(entry) ?? true);
    return {
      entries,
      scanned: step.length,
      cursor: from + step.length < ids.length ? String(from + step.length) : null,
    };
  }

  return {
    ...place,

    async groups(since) {
      const all = await largest();
      const stored = all.slice(0, LIMITS.groups);
      const histograms = await groupHistograms(archive, { ...place, groups: stored.map(({ id }) => id), since });
      const groups: ShelfGroup[] = [];
      for (const group of stored) {
        const { counts, firstAt, lastAt } = group;
        groups.push({
          ...(await lens.group(group, place)),
          count: state === "any" ? Object.values(counts).reduce((sum, count) => sum + count) : counts[state],
          ...{ firstAt: iso(firstAt), lastAt: iso(lastAt), failures: histograms.get(group.id) ?? [] },
        });
      }
      return { groups, more: all.length > stored.length };
    },

    async page({ ids, group, selects, ...query }) {
      const groups = group === undefined ? undefined : await storedAs(group);
      if (groups?.length === 0) return { entries: [], scanned: 0, cursor: null };
      if (ids) return namedPage([...new Set(ids)], groups, { selects, ...query });
      const entries: Entry[] = [];
      const { scanned, cursor } = await pageOfLetters(archive, {
        ...{ ...place, state, groups, ...query },
        // Masking here, and not afterwards, counts it against the page's time and lets the event loop run.
        selects(_, letter) {
          const entry = entryOf(letter, lens);
          return (selects?.(entry) ?? true) && entries.push(entry) > 0;
        },
      });
      return { entries, scanned, cursor };
    },
  };
}
