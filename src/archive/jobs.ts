import { setImmediate } from "node:timers/promises";
import { type Kysely, type Selectable, sql } from "kysely";
import type { LogQuery, NewEvent } from "./actions.js";
import type { Archive, Tables, Writing } from "./database.js";
import { rowId } from "./letter.js";
import { type IsVisible, whereVisible } from "./places.js";
import { changeState } from "./states.js";

/** One message of a job's frozen selection. */
export type JobItemRow = Omit<Tables["job_items"], "job_id">;

export type JobRow = Selectable<Tables["jobs"]>;

const PAGE = 1000;
const INSERTED_AT_ONCE = 250;

export function insertJob(trx: Writing, row: Omit<JobRow, "id">): Promise<JobRow> {
  return trx.insertInto("jobs").values(row).returningAll().executeTakeFirstOrThrow();
}

export function selectJob(db: Kysely<Tables>, id: number): Promise<JobRow | undefined> {
  return db.selectFrom("jobs").selectAll().where("id", "=", id).executeTakeFirst();
}

export async function updateJob(trx: Writing, id: number, row: Omit<JobRow, "id">): Promise<void> {
  await trx.updateTable("jobs").set(row).where("id", "=", id).execute();
}

export async function deleteJob(trx: Writing, id: number): Promise<void> {
  await trx.deleteFrom("jobs").where("id", "=", id).execute();
}

/** The newest first. */
export async function startedJobs(
  archive: Archive,
  asked: LogQuery = {},
  vhosts?: readonly string[],
  isVisible?: IsVisible,
): Promise<JobRow[]> {
  const { vhost, queue, cursor, limit } = asked;
  let query = archive.db.selectFrom("jobs").selectAll().where("started_at", "is not", null).orderBy("id", "desc");
  if (vhosts) query = query.where("vhost", "in", vhosts);
  if (isVisible) query = query.where(await whereVisible(archive, "jobs", isVisible));
  if (vhost !== undefined) query = query.where("vhost", "=", vhost);
  if (queue !== undefined) query = query.where("queue", "=", queue);
  if (cursor !== undefined) query = query.where("id", "<", rowId(cursor));
  return (limit === undefined ? query : query.limit(limit)).execute();
}

/** The oldest first, and without their documents. */
export function unfinishedJobs({ db }: Archive): Promise<Pick<JobRow, "id" | "state" | "owner" | "lease_until">[]> {
  const unfinished = db.selectFrom("jobs").where("finished_at", "is", null);
  return unfinished.select(["id", "state", "owner", "lease_until"]).orderBy("id").execute();
}

/** The jobs that finished before the one time, and those that were created before the other and never started. */
export function oldJobs({ db }: Archive, finishedBefore: number, createdBefore: number): Promise<{ id: number }[]> {
  return db
    .selectFrom("jobs")
    .select("id")
    .where((eb) =>
      eb("finished_at", "<", finishedBefore).or(eb("started_at", "is", null).and("created_at", "<", createdBefore)),
    )
    .execute();
}

export async function addItems(trx: Writing, jobId: number, items: readonly JobItemRow[]): Promise<void> {
  for (let at = 0; at < items.length; at += INSERTED_AT_ONCE) {
    const rows = items.slice(at, at + INSERTED_AT_ONCE).map((item) => ({ ...item, job_id: jobId }));
    // They are there already if only the answer to the last commit was lost.
    await trx
      .insertInto("job_items")
      .values(rows)
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }
}

/** Adds archived letters as pending items, each with the group at its index. The database fills in their message ids. */
export async function addLettersAsItems(
  { kind }: Archive,
  trx: Writing,
  jobId: number,
  { ids, groups }: { ids: readonly number[]; groups: readonly string[] },
): Promise<void> {
  // A group's id is eight hex digits, which need no escapes. SQLite keeps its place in `letters` only in a join, and
  // "or rollback" saves it a copy of each page that it changes. PostgreSQL might read the whole table for a join.
  const into = sql`into job_items (job_id, position, group_id, message_id, outcome)`;
  const insert =
    kind === "sqlite"
      ? sql`insert or rollback ${into}
          select ${jobId}, item.value, cast(substr(${Buffer.from(groups.join(""))}, 8 * item.key + 1, 8) as text),
            message_id, 'pending'
          from json_each(${JSON.stringify(ids)}) as item left join letters on letters.id = item.value`
      : sql`insert ${into}
          select ${jobId}::bigint, id, group_id, (select message_id from letters where letters.id = item.id), 'pending'
          from (select unnest(${`{${ids.join()}}`}::bigint[]) as id, unnest(${`{${groups.join()}}`}::text[]) as group_id) as item`;
  await insert.execute(trx);
}

/** In order, from the one after position `after`. */
export function pageOfItems(
  { db }: Pick<Archive, "db">,
  jobId: number,
  after: number,
  limit = PAGE,
): Promise<JobItemRow[]> {
  return db
    .selectFrom("job_items")
    .select(["position", "group_id", "message_id", "print", "outcome"])
    .where("job_id", "=", jobId)
    .where("position", ">", after)
    .orderBy("position")
    .limit(limit)
    .execute();
}

/** The items without an outcome, in order and a page at a time. The event loop runs between two pages. */
export async function* pendingItems(archive: Archive, jobId: number): AsyncGenerator<JobItemRow[], undefined> {
  for (let after: number | undefined = 0; after !== undefined; await setImmediate()) {
    const page: JobItemRow[] = await pageOfItems(archive, jobId, after);
    yield page.filter(({ outcome }) => outcome === "pending");
    after = page.at(-1)?.position;
  }
}

export async function setOutcome(
  trx: Writing,
  jobId: number,
  positions: readonly number[],
  outcome: JobItemRow["outcome"],
): Promise<void> {
  await trx
    .updateTable("job_items")
    .set({ outcome })
    .where("job_id", "=", jobId)
    .where("position", "in", positions)
    .execute();
}

/** Removes some of a job's items. False once there are none. */
export async function removeSomeItems(trx: Writing, jobId: number): Promise<boolean> {
  // By a range. With a subquery and stale statistics, PostgreSQL can compare every item with every other.
  const bound = await trx
    .selectFrom("job_items")
    .select("position")
    .where("job_id", "=", jobId)
    .orderBy("position")
    .limit(1)
    .offset(5 * PAGE)
    .executeTakeFirst();
  const items = trx.deleteFrom("job_items").where("job_id", "=", jobId);
  const { numDeletedRows } = await (bound
    ? items.where("position", "<", bound.position)
    : items
  ).executeTakeFirstOrThrow();
  return numDeletedRows > 0;
}

/** Takes those of the letters that are open, and gives their ids. No other job can have them until they are let go. */
export async function claimLetters(trx: Writing, jobId: number, ids: readonly string[]): Promise<string[]> {
  const claimed = await changeState(trx, ids, { from: "open", to: "replaying" });
  const rows = claimed.map((id) => ({ letter_id: rowId(id), job_id: jobId }));
  if (rows.length > 0) await trx.insertInto("job_claims").values(rows).execute();
  return claimed;
}

/** Lets go of those of the letters that the job has claimed, or of all that it has. */
export async function releaseLetters(
  trx: Writing,
  jobId: number,
  { ids, to = "open", event }: { ids?: readonly number[]; to?: "open" | "replayed"; event?: NewEvent } = {},
): Promise<void> {
  const claims = trx.deleteFrom("job_claims").where("job_id", "=", jobId).returning("letter_id");
  const rows = await (ids ? claims.where("letter_id", "in", ids) : claims).execute();
  const released = rows.map(({ letter_id }) => String(letter_id));
  await changeState(trx, released, { from: "replaying", to, event });
}

/** The letters that a job has replayed and that are in the archive again, in order from the one after `after`. */
export async function* secondDeaths(
  { db }: Archive,
  jobId: number,
  after: number,
  last: number,
): AsyncGenerator<{ position: number; message_id: string | null; later_id: number }[], undefined> {
  for (let from: number | undefined = after; from !== undefined; await setImmediate()) {
    // From the links and not from the items, since few letters die again.
    const links: { position: number | null; later_id: number }[] = await db
      .selectFrom("letters")
      .select(({ fn }) => ["earlier_id as position", fn.min("id").as("later_id")])
      .where("earlier_id", ">", from)
      .where("earlier_id", "<=", last)
      .groupBy("earlier_id")
      .orderBy("earlier_id")
      .limit(PAGE)
      .execute();
    if (links.length === 0) return;
    const laterOf = new Map(links.map(({ position, later_id }) => [Number(position), later_id]));
    const items = await db
      .selectFrom("job_items")
      .select(["position", "message_id"])
      .where((eb) => eb.and({ job_id: jobId, outcome: "replayed" }))
      .where("position", "in", [...laterOf.keys()])
      .orderBy("position")
      .execute();
    yield items.map((item) => ({ ...item, later_id: Number(laterOf.get(item.position)) }));
    from = links.at(-1)?.position ?? undefined;
  }
}

/** The id of the newest letter, or 0. Every letter that arrives later has a greater one. */
export async function newestLetter(db: Kysely<Tables>): Promise<number> {
  const row = await db.selectFrom("letters").select("id").orderBy("id", "desc").limit(1).executeTakeFirst();
  return row?.id ?? 0;
}

/** The ids of a vhost's letters that arrived after letter `after`, from whichever queue and in whichever state. */
export async function* arrivalsAfter({ db }: Archive, vhost: string, after: number): AsyncGenerator<string[]> {
  for (let from: number | undefined = after; from !== undefined; await setImmediate()) {
    const rows: { id: number; vhost: string }[] = await db
      .selectFrom("letters")
      .select(["id", "vhost"])
      .where("id", ">", from)
      .orderBy("id")
      .limit(PAGE / 5)
      .execute();
    yield rows.filter((row) => row.vhost === vhost).map(({ id }) => String(id));
    from = rows.at(-1)?.id;
  }
}
