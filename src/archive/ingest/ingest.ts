import { sql } from "kysely";
import type { MessageFormats } from "../../message/formats.js";
import type { WireMessage } from "../../message/message.js";
import { storableText } from "../columns.js";
import type { Archive, Writing } from "../database.js";
import { markOf, type Place } from "../letter.js";
import { changeState } from "../states.js";
import {
  type ArrivingLetter,
  arrivalOf,
  arrivalsOf,
  type DeliveryRun,
  type Incoming,
  newDeliveryRun,
} from "./arrival.js";
import { withoutStored } from "./deduplicate.js";
import { type NewRows, rowsOf } from "./rows.js";

export { type DeliveryRun, decodeAhead, newDeliveryRun } from "./arrival.js";

export interface Stored {
  archived: number;
  /** How many were duplicates of letters that the archive already had. */
  merged: number;
}

/** Batches grow to this size only where a queue has a backlog. */
const LARGE_BATCH = 200;
const PROOF_BYTES = { least: 64 * 1024, most: 64 * 2 ** 20 };

/**
 * Stores at most 10,000 messages in one transaction, in which `alongside` also runs. Once it resolves they are on disk,
 * and may be acked.
 */
export async function storeLetters(
  archive: Archive,
  run: DeliveryRun,
  messages: readonly Incoming[],
  now: number = Date.now(),
  alongside?: (trx: Writing) => Promise<void>,
): Promise<Stored> {
  if (messages.length === 0) return { archived: 0, merged: 0 };
  const arrivals = arrivalsOf(run, messages);
  // Made before the transaction, which keeps every other writer waiting. Duplicates are rare.
  const rows = rowsOf(run, arrivals, now);
  const store = async (trx: Writing): Promise<Stored> => {
    const fresh = await withoutStored(trx, run, arrivals);
    if (fresh.length === arrivals.length) await insert(archive, trx, rows);
    else if (fresh.length > 0) await insert(archive, trx, rowsOf(run, fresh, now));
    await alongside?.(trx);
    return { archived: fresh.length, merged: messages.length - fresh.length };
  };
  return archive.write(store, { isLarge: messages.length >= LARGE_BATCH });
}

/**
 * Stores safety copies of at most 10,000 messages, as closed letters. They get no deduplication hash, since treating a
 * later arrival as a duplicate of one would hide an open dead letter.
 */
export async function storeCopies(
  archive: Archive,
  place: Place,
  messages: readonly WireMessage[],
  state: "replayed" | "discarded",
  formats?: MessageFormats,
): Promise<void> {
  const [run, now] = [newDeliveryRun(place, formats), Date.now()];
  const arrivals = messages.map(({ exchange, routingKey, properties, body }) => ({
    ...arrivalOf(run, { exchange, routingKey, properties, body, redelivered: false }),
    dedupHash: null,
  }));
  const rows = rowsOf(place, arrivals, now);
  await archive.write(async (trx) => {
    const ids = await insert(archive, trx, rows);
    await changeState(trx, ids.map(String), { from: "open", to: state });
  });
}

/** Throws unless the archive can take about so many bytes now. */
export async function proveWrite(archive: Archive, bytes = 0): Promise<void> {
  const filler = Buffer.alloc(Math.min(PROOF_BYTES.most, Math.max(PROOF_BYTES.least, bytes)));
  await archive.write(async (trx) => {
    // A killed process may have left its row behind.
    await trx.deleteFrom("write_proofs").execute();
    await trx.insertInto("write_proofs").values({ filler }).execute();
  });
  await archive.write((trx) => trx.deleteFrom("write_proofs").execute());
}

/** Inserts the arrivals as open letters, adds them to the totals, and returns their ids. */
async function insert(archive: Archive, trx: Writing, rows: NewRows): Promise<number[]> {
  const earlier = await findReplayedLetters(trx, rows.place, rows.arrivals);
  const letters =
    earlier.size === 0
      ? rows.letters
      : rows.arrivals.map((arrival, index) => ({
          ...(rows.letters[index] as NewRows["letters"][number]),
          earlier_id: earlier.get(arrival) ?? null,
        }));
  const ids = await insertLetters(archive, trx, letters);
  for (const [index, content] of rows.contents.entries()) content.letter_id = ids[index] as number;
  for (const statement of archive.inserts(trx, "letter_contents", rows.contents)) await statement.execute();
  await addToTotals(archive, trx, rows);
  return ids;
}

/** Returns the new ids, in the order of the rows. */
async function insertLetters(archive: Archive, trx: Writing, letters: NewRows["letters"]): Promise<number[]> {
  const ids: number[] = [];
  for (const statement of archive.inserts(trx, "letters", letters)) {
    if (archive.kind === "sqlite") {
      // SQLite gives each row the id after the last, and returning them all is slow.
      const { insertId, numInsertedOrUpdatedRows } = await statement.executeTakeFirstOrThrow();
      const last = Number(insertId);
      for (let id = last - Number(numInsertedOrUpdatedRows) + 1; id <= last; id++) ids.push(id);
    } else for (const { id } of await statement.returning("id").execute()) ids.push(id);
  }
  // Ids are given out in the order of the rows, but may be returned in any.
  return ids.sort((a, b) => a - b);
}

/**
 * Finds the letter that each arrival is a replay of. The arrival's mark must hold that letter's nonce, which rules out
 * a mark from another archive. It must also have that letter's message id, if known, which rules out a message that
 * merely inherited the headers.
 */
async function findReplayedLetters(
  trx: Writing,
  { vhost }: Place,
  arrivals: readonly ArrivingLetter[],
): Promise<Map<ArrivingLetter, number>> {
  const ids = arrivals
    .filter(({ mark }) => mark !== null)
    .flatMap(({ mark }) => /^\d{1,15}(?=\.)/.exec(mark ?? "") ?? [])
    .map(Number);
  if (ids.length === 0) return new Map();
  const rows = await trx
    .selectFrom("letters")
    .select(["id", "seal", "vhost", "message_id"])
    .where("id", "in", ids)
    .execute();
  const byMark = new Map<string | null, (typeof rows)[number]>(rows.map((row) => [markOf(row), row]));
  return new Map(
    arrivals.flatMap((arrival) => {
      const row = byMark.get(arrival.mark);
      if (row?.vhost !== vhost) return [];
      const canCompare = row.message_id !== null && !arrival.isEnvelope;
      return canCompare && row.message_id !== storableText(arrival.messageId ?? "") ? [] : [[arrival, row.id] as const];
    }),
  );
}

/** Adds new open letters to the totals by group, hour and minute. */
async function addToTotals({ inserts }: Archive, trx: Writing, { groups, hours, minute }: NewRows): Promise<void> {
  for (const statement of inserts(trx, "letter_groups", groups)) {
    await statement
      .onConflict((conflict) =>
        conflict.columns(["vhost", "queue", "group_id"]).doUpdateSet({
          open: sql`letter_groups.open + excluded.open`,
          first_at: sql`case when excluded.first_at < letter_groups.first_at then excluded.first_at else letter_groups.first_at end`,
          last_at: sql`case when excluded.last_at > letter_groups.last_at then excluded.last_at else letter_groups.last_at end`,
        }),
      )
      .execute();
  }
  for (const statement of inserts(trx, "group_hours", hours)) {
    const add = { count: sql<number>`group_hours.count + excluded.count` };
    await statement.onConflict((on) => on.columns(["vhost", "queue", "group_id", "hour"]).doUpdateSet(add)).execute();
  }
  await trx
    .insertInto("arrivals")
    .values(minute)
    .onConflict((conflict) =>
      conflict.columns(["vhost", "queue", "minute"]).doUpdateSet({ count: sql`arrivals.count + excluded.count` }),
    )
    .execute();
}
