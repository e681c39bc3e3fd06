import { setImmediate } from "node:timers/promises";
import type { OnConflictBuilder, Selectable } from "kysely";
import { LazaretError } from "../errors.js";
import type { Archive, Tables } from "./database.js";

/** What the archive needs to know of an alert. It does not read `content`. */
export interface StoredAlert {
  id: string;
  startedAt: number;
  endedAt: number | null;
  undelivered: boolean;
  content: string;
}

const KEEP_MS = 90 * 86_400_000;
const KEEP_ROWS = 50_000;
const FILTERED_AT_ONCE = 500;

/** Saves alerts in one transaction. An alert that is stored as ended is never replaced by a stale, firing copy. */
export async function saveAlerts(
  archive: Archive,
  alerts: readonly StoredAlert[],
  { replace = true } = {},
): Promise<void> {
  if (alerts.length === 0) return;
  const rows = alerts.map(({ id, startedAt, endedAt, undelivered, content }) => {
    const unfinished = Number(endedAt === null || undelivered);
    return { id, started_at: startedAt, ended_at: endedAt, unfinished, content };
  });
  const onConflict = (conflict: OnConflictBuilder<Tables, "alerts">) => {
    if (!replace) return conflict.doNothing();
    return conflict
      .column("id")
      .doUpdateSet(({ ref }) => ({
        ended_at: ref("excluded.ended_at"),
        unfinished: ref("excluded.unfinished"),
        content: ref("excluded.content"),
      }))
      .where((eb) => eb("alerts.ended_at", "is", null).or("excluded.ended_at", "is not", null));
  };
  await archive.write(async (trx) => {
    for (const statement of archive.inserts(trx, "alerts", rows)) await statement.onConflict(onConflict).execute();
  });
}

/** The alerts that fire, have something to deliver, or started after `since`, the earliest first. */
export async function unfinishedAlerts({ db }: Archive, since: number): Promise<string[]> {
  const rows = await db
    .selectFrom("alerts")
    .select("content")
    .where((eb) => eb("unfinished", "=", 1).or("started_at", ">", since))
    .orderBy("started_at")
    .execute();
  return rows.map(({ content }) => content);
}

export async function getAlert({ db }: Archive, id: string): Promise<string | undefined> {
  return (await db.selectFrom("alerts").select("content").where("id", "=", id).executeTakeFirst())?.content;
}

/** The latest first. With `keep`, it reads on until the page is full of alerts whose content passes. */
export async function listAlerts(
  { db }: Archive,
  limit: number,
  cursor: string | undefined,
  keep?: (content: string) => boolean,
): Promise<{ contents: string[]; cursor: string | null }> {
  let query = db.selectFrom("alerts").selectAll().orderBy("started_at", "desc").orderBy("id", "desc");
  if (cursor !== undefined) {
    const [, time, id] = /^(\d{1,15})\.([\da-f-]{36})$/.exec(cursor) ?? [];
    if (!id) throw new LazaretError("INVALID_INPUT", "That is no cursor of the alerts. Start again without one.");
    query = query.where((eb) => eb(eb.refTuple("started_at", "id"), "<", eb.tuple(Number(time), id)));
  }
  const step = keep ? Math.max(FILTERED_AT_ONCE, limit + 1) : limit + 1;
  const rows: Selectable<Tables["alerts"]>[] = [];
  for (let rest = query; rows.length <= limit; await setImmediate()) {
    const read = await rest.limit(step).execute();
    rows.push(...read.filter(({ content }) => keep?.(content) ?? true));
    const end = read[step - 1];
    if (!end) break;
    rest = query.where((eb) => eb(eb.refTuple("started_at", "id"), "<", eb.tuple(end.started_at, end.id)));
  }
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return {
    contents: rows.slice(0, limit).map(({ content }) => content),
    cursor: last ? `${last.started_at}.${last.id}` : null,
  };
}

/** Removes finished alerts that ended over 90 days ago, or are not among the latest 50,000. */
export async function pruneAlerts(archive: Archive, now: number): Promise<void> {
  await archive.write(async (trx) => {
    const latest = trx.selectFrom("alerts").select("started_at").orderBy("started_at", "desc");
    const edge = await latest.limit(1).offset(KEEP_ROWS).executeTakeFirst();
    await trx
      .deleteFrom("alerts")
      .where("unfinished", "=", 0)
      .where((eb) => eb("ended_at", "<", now - KEEP_MS).or("started_at", "<=", edge?.started_at ?? 0))
      .execute();
  });
}
