import type { ApiSelection } from "../schemas/fields.js";
import { LIMITS } from "../schemas/limits.js";
import { requestFilter } from "./filter.js";
import type { Entry, Shelf, ShelfQuery } from "./shelf.js";

/** All that a selection takes from a shelf, page by page. A filter that is not valid fails here, before any page. */
export async function selected(
  shelf: Shelf,
  selection: ApiSelection,
  order: ShelfQuery["order"],
  signal: AbortSignal,
): Promise<AsyncIterable<Entry[]>> {
  const { ids, group, limit = Number.POSITIVE_INFINITY } = selection;
  const filter = await requestFilter(selection, shelf.queue);

  async function* pages(): AsyncIterable<Entry[]> {
    let left = limit;
    let cursor: string | null | undefined;
    while (cursor !== null && left > 0) {
      signal.throwIfAborted();
      const page = await shelf.page({
        ids,
        group,
        selects: filter.selects,
        order,
        cursor,
        limit: Math.min(left, LIMITS.page),
        signal,
      });
      yield page.entries;
      left -= page.entries.length;
      cursor = page.cursor;
    }
    filter.assertDecided();
  }
  return pages();
}
