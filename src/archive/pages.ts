import { type SelectQueryBuilder, sql } from "kysely";
import type { Archive, Tables } from "./database.js";
import { LETTER_STATES, type LetterState, type Place, rowId } from "./letter.js";

/** Letters that an index finds. */
interface IdRange extends Place {
  /** Default: `open`. */
  state?: LetterState | "any";
  /** Ids of failure groups. Default: all. */
  groups?: readonly string[];
  /** By arrival in the archive. Default: `oldest`. */
  order?: "oldest" | "newest";
  /** Starts after the letter with this id. */
  cursor?: string;
}

/** The next ids of a range, without reading any message. Fewer than `limit` means the end. */
export async function letterIds(archive: Archive, range: IdRange, limit: number): Promise<string[]> {
  return (await letterRowIds(archive, range, limit)).map(String);
}

/** The same as numbers, for a caller that goes through many. */
export async function letterRowIds(archive: Archive, range: IdRange, limit: number): Promise<number[]> {
  const { state = "open", groups } = range;
  const newest = range.order === "newest";
  let ids: number[] = [];
  // One query for each range of an index: a single query over several would have to sort them whole.
  for (const each of state === "any" ? LETTER_STATES : [state]) {
    for (const group of groups?.length ? new Set(groups.map((id) => id.toLowerCase())) : [undefined]) {
      // One row with all the ids costs much less than a row for each.
      const { list } = await archive.db
        .selectFrom(idQuery(archive, range, each, group).limit(limit).as("page"))
        .select(sql<string | null>`string_agg(cast(id as text), ',')`.as("list"))
        .executeTakeFirstOrThrow();
      const found: number[] = JSON.parse(`[${list ?? ""}]`);
      ids = ids
        .concat(found)
        .sort((a, b) => (newest ? b - a : a - b))
        .slice(0, limit);
    }
  }
  return ids;
}

/** The ids of one state, or of one group in that state, from the range's cursor on. */
function idQuery(
  { db, kind }: Archive,
  { vhost, queue, cursor, order }: IdRange,
  state: LetterState,
  group: string | undefined,
): SelectQueryBuilder<Tables, "letters", { id: number }> {
  const [beyond, within, direction, start] =
    order === "newest" ? (["<", ">=", "desc", Number.MAX_SAFE_INTEGER] as const) : ([">", "<=", "asc", 0] as const);
  const from = cursor === undefined ? start : rowId(cursor);
  const [column, value] = group === undefined ? (["state", state] as const) : (["group_id", group] as const);
  const query = db
    .selectFrom("letters")
    .select("id")
    .where((eb) => eb.and(group === undefined ? { vhost, queue } : { vhost, queue, state }));
  if (kind === "sqlite") return query.where(column, "=", value).where("id", beyond, from).orderBy("id", direction);
  // Asked as above, PostgreSQL may walk the primary key past every closed letter. Only the right index has this order.
  return query
    .where((eb) => eb(eb.refTuple(column, "id"), beyond, eb.tuple(value, from)))
    .where(column, within, value)
    .orderBy(column, direction)
    .orderBy("id", direction);
}
