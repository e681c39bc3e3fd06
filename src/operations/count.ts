import type { FilterTally, SelectionFilter } from "./filter/filter.js";
import { page } from "./peek.js";
import type { Readable } from "./store/store.js";

/** How far a count has got. */
export interface CountPosition {
  /** The id of the last message that was read. */
  after: string;
  tally: FilterTally;
}

/** Its figures and warnings cover all the steps so far. */
export interface Count {
  selected: number;
  scanned: number;
  /** Not selected, because the filter does not apply to them. */
  undecided: number;
  warnings: string[];
  /** Null once every message has been read. */
  next: CountPosition | null;
}

/** One step of a count, which takes about a second. The last step fails with INVALID_INPUT if the filter has a typo. */
export async function count(store: Readable, filter: SelectionFilter, signal: AbortSignal): Promise<Count> {
  const { cursor } = await page(store, filter, signal);
  const { tally, undecided } = filter;
  const { selected, seen } = tally.counts;
  const warnings = filter.conclude(cursor === null);
  return { selected, scanned: seen, undecided, warnings, next: cursor === null ? null : { after: cursor, tally } };
}
