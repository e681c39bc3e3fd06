import { type RawBuilder, type Selectable, type SelectQueryBuilder, sql } from "kysely";
import type { Group } from "../message/group.js";
import type { Archive, Tables } from "./database.js";
import { LETTER_STATES, type LetterState, type Place, type StateCounts } from "./letter.js";

export const HOUR_MS = 3_600_000;
export const MINUTE_MS = 60_000;

export interface StoredGroup extends Group {
  counts: StateCounts;
  /** The earliest and latest failure of any letter that it has had. */
  firstAt: number;
  lastAt: number;
  /** When the archive first saw it in this queue. */
  firstArchivedAt: number;
}

export interface QueueSummary extends Place {
  counts: StateCounts;
  /** The earliest failure of a letter that is open or being replayed. */
  oldestAt: number | null;
  /** The group with the most open letters. */
  topGroup: StoredGroup | null;
}

export interface GroupQuery extends Place {
  /** Only the groups with these ids. */
  groups?: readonly string[];
  /** Only groups with a letter in this state, the one with most first. Default: `open`. */
  state?: LetterState | "any";
  /** Only groups that the archive first saw at or after this time. */
  newSince?: number;
  /** Default: 200. */
  limit?: number;
}

/** Every queue that has letters in the archive, or those of one vhost, or one of them. */
export async function summarizeQueues(archive: Archive, only: Partial<Place> = {}): Promise<QueueSummary[]> {
  const { db } = archive;
  let query = db
    .selectFrom("letter_groups")
    .select(["vhost", "queue"])
    .select(({ fn }) => LETTER_STATES.map((state) => fn.sum<number>(state).as(state)))
    .groupBy(["vhost", "queue"])
    .orderBy("vhost")
    .orderBy("queue");
  if (only.vhost !== undefined) query = query.where("vhost", "=", only.vhost);
  if (only.queue !== undefined) query = query.where("queue", "=", only.queue);
  const summaries: QueueSummary[] = [];
  for (const { vhost, queue, ...counts } of await query.execute()) {
    const oldest = await db
      .selectFrom("letters")
      .select("failed_at")
      .where((eb) => eb.and({ vhost, queue }))
      .where("closed_at", "is", null)
      .orderBy("failed_at")
      .limit(1)
      .executeTakeFirst();
    const [topGroup = null] = await listGroups(archive, { vhost, queue, limit: 1 });
    summaries.push({ vhost, queue, counts, oldestAt: oldest?.failed_at ?? null, topGroup });
  }
  return summaries;
}

export async function listGroups(archive: Archive, query: GroupQuery): Promise<StoredGroup[]> {
  const rows = await groupsOf(archive, query)
    .selectAll()
    .orderBy(sizeIn(query), "desc")
    .orderBy("group_id")
    .limit(query.limit ?? 200)
    .execute();
  return rows.map(groupOfRow);
}

/** How many letters those groups have in that state. */
export async function countLetters(archive: Archive, query: Omit<GroupQuery, "limit">): Promise<number> {
  const { count } = await groupsOf(archive, query)
    .select(({ fn }) => fn.sum<number | null>(sizeIn(query)).as("count"))
    .executeTakeFirstOrThrow();
  return count ?? 0;
}

/** For each of `groups`, its letters in any state by the hour of their failure. Hours without any are left out. */
export async function groupHistograms(
  { db }: Archive,
  { vhost, queue, groups, since }: Place & { groups: readonly string[]; since: number },
): Promise<Map<string, { at: number; count: number }[]>> {
  const histograms = new Map(groups.map((id) => [id, [] as { at: number; count: number }[]]));
  if (groups.length === 0) return histograms;
  const rows = await db
    .selectFrom("group_hours")
    .select(["group_id", "hour", "count"])
    .where((eb) => eb.and({ vhost, queue }))
    .where("group_id", "in", groups)
    .where("hour", ">=", startOf(since, HOUR_MS))
    .orderBy("hour")
    .execute();
  for (const { group_id, hour, count } of rows) histograms.get(group_id)?.push({ at: hour, count });
  return histograms;
}

/** How many letters were archived from the start of the minute of `since`. It reaches back a week. */
export async function countArrivals({ db }: Archive, { vhost, queue }: Place, since: number): Promise<number> {
  const { count } = await db
    .selectFrom("arrivals")
    .select(({ fn }) => fn.sum<number | null>("count").as("count"))
    .where((eb) => eb.and({ vhost, queue }))
    .where("minute", ">=", startOf(since, MINUTE_MS))
    .executeTakeFirstOrThrow();
  return count ?? 0;
}

export function startOf(time: number, unitMs: number): number {
  return Math.floor(time / unitMs) * unitMs;
}

function groupOfRow(row: Selectable<Tables["letter_groups"]>): StoredGroup {
  const { open, replaying, replayed, discarded, pattern, reason } = row;
  return {
    id: row.group_id,
    failedQueue: row.failed_queue,
    errorType: row.error_type,
    pattern,
    reason,
    counts: { open, replaying, replayed, discarded },
    firstAt: row.first_at,
    lastAt: row.last_at,
    firstArchivedAt: row.first_archived_at,
  };
}

function groupsOf({ db }: Archive, query: GroupQuery): SelectQueryBuilder<Tables, "letter_groups", object> {
  const { vhost, queue, groups = [], newSince = 0 } = query;
  const ids = groups.map((id) => id.toLowerCase());
  const all = db
    .selectFrom("letter_groups")
    .where((eb) => eb.and({ vhost, queue }))
    .where(sizeIn(query), ">", 0)
    .where("first_archived_at", ">=", newSince);
  return ids.length > 0 ? all.where("group_id", "in", ids) : all;
}

function sizeIn({ state = "open" }: GroupQuery): RawBuilder<number> {
  return sql`${sql.join((state === "any" ? LETTER_STATES : [state]).map(sql.ref), sql` + `)}`;
}
