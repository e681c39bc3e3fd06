import type { Examined } from "../message/examined.js";
import { type Group, isSameGroup } from "../message/group.js";
import type { SelectionFilter } from "./filter/filter.js";
import { type GroupBy, ValueCounter, type ValueCounts } from "./filter/group-by.js";
import { type Controls, type Filter, type Selected, select } from "./select.js";
import type { ArchiveStore } from "./store/archive.js";
import type { Readable, Store } from "./store/store.js";

export interface GroupCount extends Group {
  count: number;
  /** The earliest and latest time of failure among its messages. */
  firstAt: string | null;
  lastAt: string | null;
}

/** It has the counts by value only where the request has `groupBy`. */
export interface PeekReport extends Partial<ValueCounts> {
  queue: string;
  /** How many messages were there at the start. */
  total: number;
  scanned: number;
  selected: number;
  /** Not selected, because the filter does not apply to them. */
  undecided: number;
  /** The largest first. */
  groups: GroupCount[];
  /** Selected messages that are in none of `groups`, because there were too many of those. */
  ungrouped: number;
  /** Why the scan ended before it had seen all that it should, if it did. */
  stopped: string | null;
  warnings: string[];
}

export interface PeekControls extends Controls {
  /** Gets the selected messages, batch by batch, once they are safely back in their store. The reading waits for it. */
  onMessages?(messages: readonly Selected[]): void | Promise<void>;
}

/** The counts of the messages that one page read. */
export interface ValuePage extends ValueCounts, Omit<Page, "messages"> {}

export interface Page {
  messages: Selected[];
  scanned: number;
  /** Null at the end. A page can be short, or empty, and still have a cursor. */
  cursor: string | null;
  warnings: string[];
}

const MAX_GROUPS = 10_000;
const MAX_VALUES_OF_PAGE = 1000;
const PAGE = { ms: 1000, bytes: 32 * 2 ** 20 };

/** Counts the selected messages by failure group, and leaves them all in their store. */
export async function peek(
  store: Store,
  filter: Filter & { undecided?: number },
  { signal, onProgress, onMessages }: PeekControls,
  groupBy?: GroupBy,
): Promise<PeekReport> {
  const groups = new Map<string, GroupCount>();
  let ungrouped = 0;
  const counter = groupBy && new ValueCounter(groupBy, MAX_GROUPS);
  const { total, outOfReach, scanned, selected, stopped, warnings } = await select(
    store,
    counter?.counting(filter) ?? filter,
    { signal, onProgress, readOnly: true },
    async (batch) => {
      for (const { examined } of batch) if (!count(groups, examined)) ungrouped++;
      if (batch.length > 0) await onMessages?.(batch);
    },
  );
  return {
    queue: store.queue,
    total: total + outOfReach,
    scanned,
    selected,
    undecided: filter.undecided ?? 0,
    groups: [...groups.values()].sort((a, b) => b.count - a.count),
    ungrouped,
    ...counter?.counts,
    stopped,
    warnings: [...warnings, ...(groupBy?.conclude(stopped === null) ?? [])],
  };
}

/** False where there are too many groups to count this one. */
function count(groups: Map<string, GroupCount>, { group, time }: Examined): boolean {
  const key = isSameGroup(groups.get(group.id) ?? group, group) ? group.id : JSON.stringify(group);
  // The clone does not keep alive the whole header that its texts were cut from.
  const entry = groups.get(key) ?? { ...structuredClone(group), count: 0, firstAt: time, lastAt: time };
  if (entry.count === 0 && groups.size >= MAX_GROUPS) return false;
  groups.set(key, entry);
  entry.count++;
  if (time !== null && (entry.firstAt === null || time < entry.firstAt)) entry.firstAt = time;
  if (time !== null && (entry.lastAt === null || time > entry.lastAt)) entry.lastAt = time;
  return true;
}

/** The report of a peek at a range of the archive, from the archive's sums. It reads no letter. */
export async function summarize(store: ArchiveStore, { range }: SelectionFilter): Promise<PeekReport> {
  const total = await store.count(range);
  const groups = (await store.groups(range, MAX_GROUPS)).map(({ counts: _, firstArchivedAt: __, ...group }) => ({
    ...group,
    firstAt: new Date(group.firstAt).toISOString(),
    lastAt: new Date(group.lastAt).toISOString(),
  }));
  const ungrouped = groups.reduce((rest, { count }) => rest - count, total);
  const counts = { total, scanned: total, selected: total, undecided: 0 };
  return { queue: store.queue, ...counts, groups, ungrouped, stopped: null, warnings: [] };
}

/** Counts the messages of the next page by their value. */
export async function valuePage(
  store: Readable,
  filter: Filter,
  groupBy: GroupBy,
  signal: AbortSignal,
): Promise<ValuePage> {
  const counter = new ValueCounter(groupBy, MAX_VALUES_OF_PAGE);
  const { scanned, cursor, warnings } = await page(store, counter.counting(filter), signal);
  const isWhole = cursor === null && filter.range?.cursor === undefined;
  return { ...counter.counts, scanned, cursor, warnings: [...warnings, ...groupBy.conclude(isWhole)] };
}

/** The next selected messages of a store that gives ids, within a second and a few tens of megabytes. */
export async function page(store: Readable, filter: Filter, signal: AbortSignal): Promise<Page> {
  const messages: Selected[] = [];
  const full = new AbortController();
  let [bytes, endsAt] = [0, Number.POSITIVE_INFINITY];
  let last: string | undefined;
  const paging: Filter = {
    limit: filter.limit,
    range: filter.range,
    conclude: (isWhole) => filter.conclude?.(isWhole) ?? [],
    match(letter) {
      last = letter.id;
      endsAt = Math.min(endsAt, performance.now() + PAGE.ms);
      const examined = filter.match(letter);
      if (examined) bytes += letter.body.length + letter.properties.bytes.length;
      if (bytes >= PAGE.bytes || performance.now() >= endsAt) full.abort();
      return examined;
    },
  };
  const options = { signal: AbortSignal.any([signal, full.signal]), readOnly: true };
  const { scanned, warnings } = await select(store, paging, options, (batch) => void messages.push(...batch));
  signal.throwIfAborted();
  if (last === undefined) return { messages, scanned, cursor: null, warnings };
  const rest = await store.open({ ...filter.range, cursor: last }, {});
  return { messages, scanned, cursor: (await rest.next(1)).length > 0 ? last : null, warnings };
}
