import type { Kysely } from "kysely";
import { type Actor, recordAction } from "./actions.js";
import type { Archive, Tables, Writing } from "./database.js";
import { type Place, rowId } from "./letter.js";

type Row = Tables["read_attempts"];

/** A queue, and what reads it: the archiver or a peek. Each pair has its own count of attempts. */
export type Reader = Pick<Row, keyof Place | "reader">;

export type Attempts = Omit<Row, keyof Reader>;

/** A reader that was stopped after failed attempts. It takes nothing from its queue until an operator resumes it. */
export interface Stop extends Reader {
  /** Also the id of its entry in the action log. No later stop has it. */
  id: string;
  /** In epoch milliseconds. */
  since: number;
  attempts: number;
}

const NONE: Attempts = { count: 0, allowed: 0, latest: null, version: 0, stop_id: null };

export async function readAttempts(db: Kysely<Tables>, reader: Reader): Promise<Attempts> {
  const row = await db
    .selectFrom("read_attempts")
    .select(["count", "allowed", "latest", "version", "stop_id"])
    .where((eb) => eb.and(reader))
    .executeTakeFirst();
  return row ?? NONE;
}

/** Counts the attempt `id` and makes it the latest, unless another process has changed the count since `seen`. */
export function beginAttempt(archive: Archive, reader: Reader, seen: Attempts, id: string): Promise<void> {
  return archive.write(async (trx) => {
    const now = await readAttempts(trx, reader);
    if (now.version === seen.version) await save(trx, reader, { ...now, count: now.count + 1, latest: id });
  });
}

/**
 * Records that the attempt `id` made progress. With `forget`, earlier attempts are taken off the count. Returns false
 * and changes nothing if a later attempt has begun, since that one may hold the message that the earlier ones failed
 * on.
 */
export async function recordProgress(
  trx: Writing,
  reader: Reader,
  id: string,
  { forget }: { forget: boolean },
): Promise<boolean> {
  const { numUpdatedRows } = await trx
    .updateTable("read_attempts")
    .set((eb) => ({ stop_id: null, version: eb("version", "+", 1), ...(forget && { count: 1, allowed: 0 }) }))
    .where((eb) => eb.and({ ...reader, latest: id }))
    .executeTakeFirst();
  return numUpdatedRows > 0;
}

/** Takes the attempt `id` off the count, because it has left no delivery unsettled. Doing so twice does no harm. */
export function endAttempt(archive: Archive, reader: Reader, id: string): Promise<void> {
  return archive.write(async (trx) => {
    const now = await readAttempts(trx, reader);
    if (now.latest === id) await save(trx, reader, { ...now, count: now.count - 1, latest: null });
  });
}

/** Forgets the count and any stop, for a queue that needs neither. */
export function forgetAttempts(archive: Archive, reader: Reader): Promise<void> {
  return archive.write(async (trx) => {
    const { version } = await readAttempts(trx, reader);
    await save(trx, reader, { ...NONE, version });
  });
}

/** Stops the reader, unless another process has changed the count since `seen`. */
export function stopReading(archive: Archive, reader: Reader, seen: Attempts): Promise<void> {
  return archive.write(async (trx) => {
    const now = await readAttempts(trx, reader);
    if (now.version !== seen.version) return;
    const { vhost, queue } = reader;
    const detail = { reader: reader.reader, attempts: now.count };
    const id = await recordAction(trx, { actor: "lazaret", kind: "stop-reading", vhost, queue, detail });
    await save(trx, reader, { ...now, stop_id: rowId(id) });
  });
}

/** Allows one more attempt, and returns the id of its entry in the action log. `undefined` if the stop has ended. */
export function resumeReading(archive: Archive, stop: Stop, actor: Actor): Promise<string | undefined> {
  const { vhost, queue } = stop;
  const reader = { vhost, queue, reader: stop.reader };
  return archive.write(async (trx) => {
    const now = await readAttempts(trx, reader);
    if (String(now.stop_id) !== stop.id) return undefined;
    await save(trx, reader, { ...now, allowed: now.count + 1, latest: null, stop_id: null });
    const detail = { reader: stop.reader, stop: stop.id };
    return recordAction(trx, { actor, kind: "resume-reading", vhost, queue, detail });
  });
}

/** The stops that are in force, the earliest first. */
export async function listStops({ db }: Archive, where: Partial<Reader> = {}): Promise<Stop[]> {
  const stops = db
    .selectFrom("read_attempts")
    .selectAll()
    .where("stop_id", "is not", null)
    .where((eb) => eb.and(where));
  const rows = await db
    .selectFrom(stops.as("stops"))
    .innerJoin("actions", "actions.id", "stops.stop_id")
    .select(["id", "at as since", "stops.vhost", "stops.queue", "reader", "stops.count as attempts"])
    .orderBy("id")
    .execute();
  return rows.map((row) => ({ ...row, id: String(row.id) }));
}

async function save(trx: Writing, reader: Reader, attempts: Attempts): Promise<void> {
  const values = { ...attempts, version: attempts.version + 1 };
  await trx
    .insertInto("read_attempts")
    .values({ ...reader, ...values })
    .onConflict((conflict) => conflict.columns(["vhost", "queue", "reader"]).doUpdateSet(values))
    .execute();
}
