import type { Kysely, SelectQueryBuilder } from "kysely";
import type { Archive, Tables, Writing } from "./database.js";
import type { Place } from "./letter.js";

// The queries of replay rules. src/jobs/rules decides what to write.

export type RuleLetter = Tables["rule_letters"];
export type RuleState = Tables["rule_states"];
export type RuleCursor = Tables["rule_cursors"];
type Db = Kysely<Tables>;

interface RuleKey {
  vhost: string;
  name: string;
  queues: readonly string[];
}

/** Open letters of one failure group that a rule will still retry. */
export interface RetryingGroup extends Place {
  group: string;
  count: number;
}

const AT_ONCE = 500;

export async function readRuleState(db: Db, { vhost, name: rule }: Omit<RuleKey, "queues">): Promise<RuleState> {
  const row = await db
    .selectFrom("rule_states")
    .selectAll()
    .where((eb) => eb.and({ vhost, rule }))
    .executeTakeFirst();
  return (
    row ?? {
      vhost,
      rule,
      paused_at: null,
      backing_off_at: null,
      resumed_at: 0,
      probes: 0,
      probe_id: null,
      job_id: null,
      next_job_at: 0,
      retried: 0,
      recovered: 0,
      given_up: 0,
    }
  );
}

/** Lets `change` alter a rule's state, and stores it. */
export async function changeRuleState(
  trx: Writing,
  rule: Omit<RuleKey, "queues">,
  change: (state: RuleState) => void | Promise<void>,
): Promise<void> {
  const state = await readRuleState(trx, rule);
  await change(state);
  await trx
    .insertInto("rule_states")
    .values(state)
    .onConflict((on) => on.columns(["vhost", "rule"]).doUpdateSet(state))
    .execute();
}

export function readCursor(db: Db, { vhost, queue }: Place): Promise<RuleCursor | undefined> {
  return db
    .selectFrom("rule_cursors")
    .selectAll()
    .where((eb) => eb.and({ vhost, queue }))
    .executeTakeFirst();
}

export async function saveCursor(trx: Writing, cursor: RuleCursor): Promise<void> {
  await trx
    .insertInto("rule_cursors")
    .values(cursor)
    .onConflict((on) => on.columns(["vhost", "queue"]).doUpdateSet(cursor))
    .execute();
}

export async function readRuleLetters(db: Db, ids: readonly number[]): Promise<Map<number, RuleLetter>> {
  if (ids.length === 0) return new Map();
  const rows = await db.selectFrom("rule_letters").selectAll().where("letter_id", "in", ids).execute();
  return new Map(rows.map((row) => [row.letter_id, row]));
}

/** Adds the rows, or replaces those of the same letters. */
export async function saveRuleLetters(archive: Archive, trx: Writing, rows: readonly RuleLetter[]): Promise<void> {
  if (rows.length === 0) return;
  await trx
    .deleteFrom("rule_letters")
    .where(
      "letter_id",
      "in",
      rows.map((row) => row.letter_id),
    )
    .execute();
  for (const statement of archive.inserts(trx, "rule_letters", rows)) await statement.execute();
}

/** `used` is added to their attempts. */
export async function updateRuleLetters(
  trx: Writing,
  ids: readonly number[],
  values: Partial<RuleLetter>,
  used = 0,
): Promise<void> {
  for (let at = 0; at < ids.length; at += AT_ONCE) {
    await trx
      .updateTable("rule_letters")
      .set((eb) => ({ attempts: eb("attempts", "+", used), ...values }))
      .where("letter_id", "in", ids.slice(at, at + AT_ONCE))
      .execute();
  }
}

/** The letters with these identities that rules have sent, those with the most attempts first. */
export async function sentWithIdentity(db: Db, identities: readonly string[]): Promise<RuleLetter[]> {
  if (identities.length === 0) return [];
  const rows = await db
    .selectFrom("rule_letters")
    .selectAll()
    .where("identity", "in", identities)
    .where("sent_at", "is not", null)
    .execute();
  return rows.sort((a, b) => b.attempts - a.attempts);
}

function withStatus(
  db: Db,
  { vhost, name }: RuleKey,
  status: RuleLetter["status"],
): SelectQueryBuilder<Tables, "rule_letters", object> {
  return db
    .selectFrom("rule_letters")
    .where("rule_letters.vhost", "=", vhost)
    .where("rule", "=", name)
    .where("status", "=", status);
}

/** The letters with this status whose time has come, the longest overdue first. */
export function dueLetters(
  db: Db,
  rule: RuleKey,
  status: RuleLetter["status"],
  now: number,
  limit: number,
): Promise<RuleLetter[]> {
  return withStatus(db, rule, status)
    .selectAll()
    .where("due_at", "<=", now)
    .orderBy("due_at")
    .orderBy("letter_id")
    .limit(limit)
    .execute();
}

/** The waiting letter whose message was a probe longest ago or never, and then has the most attempts left. */
export function nextProbe(db: Db, rule: RuleKey, dueBy: number): Promise<RuleLetter | undefined> {
  return withStatus(db, rule, "waiting")
    .selectAll()
    .where("due_at", "<=", dueBy)
    .orderBy("probed_at")
    .orderBy("attempts")
    .orderBy("letter_id")
    .limit(1)
    .executeTakeFirst();
}

/** Whether each of the latest attempts since a time has failed. With `last`, those that end with that one. */
export async function latestAttempts(
  db: Db,
  { vhost, name }: Omit<RuleKey, "queues">,
  { since, limit, last }: { since: number; limit: number; last?: RuleLetter },
): Promise<boolean[]> {
  let query = db
    .selectFrom("rule_letters")
    .select("failed")
    .where((eb) => eb.and({ vhost, rule: name }))
    .where("sent_at", ">=", since);
  if (last)
    query = query.where((eb) => eb(eb.refTuple("sent_at", "letter_id"), "<=", eb.tuple(last.sent_at, last.letter_id)));
  const rows = await query.orderBy("sent_at", "desc").orderBy("letter_id", "desc").limit(limit).execute();
  return rows.map(({ failed }) => failed === 1);
}

/** Those of the letters that are open. */
export async function openAmong(db: Db, ids: readonly number[]): Promise<Set<number>> {
  if (ids.length === 0) return new Set();
  const rows = await db.selectFrom("letters").select(["id", "state"]).where("id", "in", ids).execute();
  return new Set(rows.filter(({ state }) => state === "open").map(({ id }) => id));
}

/** Those of the letters that a later letter, in whichever queue, is linked to. */
export async function diedAgainAmong(db: Db, ids: readonly number[]): Promise<Set<number | null>> {
  if (ids.length === 0) return new Set();
  const rows = await db.selectFrom("letters").select("earlier_id").where("earlier_id", "in", ids).execute();
  return new Set(rows.map((row) => row.earlier_id));
}

/** What became of each letter that a job selected. */
export async function jobOutcomes(db: Db, jobId: number): Promise<Map<number, Tables["job_items"]["outcome"]>> {
  const rows = await db.selectFrom("job_items").select(["position", "outcome"]).where("job_id", "=", jobId).execute();
  return new Map(rows.map(({ position, outcome }) => [position, outcome]));
}

/** A rule's letters that await an attempt, joined with their rows in `letters`. */
function awaiting(
  db: Db,
  { vhost, name, queues }: RuleKey,
): SelectQueryBuilder<Tables, "rule_letters" | "letters", object> {
  return (
    db
      .selectFrom("rule_letters")
      // A cross join makes SQLite start from the rule's letters, and not from all the open ones.
      .crossJoin("letters")
      .whereRef("letters.id", "=", "rule_letters.letter_id")
      .where("rule_letters.vhost", "=", vhost)
      .where("rule", "=", name)
      .where("status", "in", ["waiting", "sending"])
      .where("rule_letters.queue", "in", queues)
  );
}

/** A rule's letters in these states that await an attempt, by group. It reads each of them. */
export async function retryingGroups(
  db: Db,
  rule: RuleKey,
  states: readonly Tables["letters"]["state"][],
): Promise<RetryingGroup[]> {
  const rows = await awaiting(db, rule)
    .where("state", "in", states)
    .select(({ fn }) => ["letters.queue", "group_id", fn.countAll<number>().as("count")])
    .groupBy(["letters.queue", "group_id"])
    .execute();
  return rows.map(({ queue, group_id, count }) => ({
    vhost: rule.vhost,
    queue,
    group: group_id,
    count: Number(count),
  }));
}

/** How many letters that were archived from a queue since a time these rules have retried or will retry. */
export async function countRetriedArrivals(
  db: Db,
  { vhost, queue }: Place,
  rules: readonly string[],
  since: number,
): Promise<number> {
  if (rules.length === 0) return 0;
  const { count } = await db
    .selectFrom("rule_letters")
    .crossJoin("letters")
    .whereRef("letters.id", "=", "rule_letters.letter_id")
    .where("letter_id", ">=", await firstArchivedSince(db, since))
    .where("letters.vhost", "=", vhost)
    .where("letters.queue", "=", queue)
    .where("rule", "in", rules)
    .where("status", "not in", ["given-up", "left"])
    .select(({ fn }) => fn.countAll<number>().as("count"))
    .executeTakeFirstOrThrow();
  return Number(count);
}

/** An id from which on letters were archived at `since` or later. Ids rise with time, so a binary search finds it. */
async function firstArchivedSince(db: Db, since: number): Promise<number> {
  const letters = db.selectFrom("letters").select(["id", "archived_at"]).limit(1);
  let low = 0;
  let high = ((await letters.orderBy("id", "desc").executeTakeFirst())?.id ?? 0) + 1;
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    const row = await letters.where("id", ">=", middle).orderBy("id").executeTakeFirst();
    if (row && row.archived_at < since) low = row.id + 1;
    else high = middle;
  }
  return low;
}

/** The earliest failure time among a queue's open or replaying letters that none of these rules will retry. */
export async function oldestNotRetrying(
  db: Db,
  { vhost, queue }: Place,
  rules: readonly string[],
): Promise<number | null> {
  let query = db
    .selectFrom("letters")
    .select("failed_at")
    .where((eb) => eb.and({ vhost, queue }))
    .where("closed_at", "is", null);
  if (rules.length > 0) {
    query = query.where(({ not, exists, selectFrom }) =>
      not(
        exists(
          selectFrom("rule_letters")
            .select("letter_id")
            .whereRef("letter_id", "=", "letters.id")
            .where("rule", "in", rules)
            .where("status", "in", ["waiting", "sending"]),
        ),
      ),
    );
  }
  return (await query.orderBy("failed_at").limit(1).executeTakeFirst())?.failed_at ?? null;
}
