import { randomInt } from "node:crypto";
import { sql } from "kysely";
import type { MessageFormats } from "../../message/formats.js";
import type { WireMessage } from "../../message/message.js";
import { storableText } from "../columns.js";
import type { Archive, Writing } from "../database.js";
import { markOf, type Place } from "../letter.js";
import { HOUR_MS, MINUTE_MS, startOf } from "../overview.js";
import { changeState, tally } from "../states.js";
import {
  type ArrivingLetter,
  arrivalOf,
  type DeliveryRun,
  hashPrefix,
  type Incoming,
  newDeliveryRun,
} from "./arrival.js";
import { withoutStored } from "./deduplicate.js";

export { type DeliveryRun, newDeliveryRun } from "./arrival.js";

export interface Stored {
  archived: number;
  /** How many were duplicates of letters that the archive already had. */
  merged: number;
}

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
  const arrivals = messages.map((message) => arrivalOf(run, message, now));
  return archive.write(async (trx) => {
    const fresh = await withoutStored(trx, run, arrivals);
    if (fresh.length > 0) await insert(archive, trx, run, fresh, now);
    await alongside?.(trx);
    return { archived: fresh.length, merged: messages.length - fresh.length };
  });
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
    ...arrivalOf(run, { exchange, routingKey, properties, body, redelivered: false }, now),
    dedupHash: null,
  }));
  await archive.write(async (trx) => {
    const ids = await insert(archive, trx, place, arrivals, now);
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
async function insert(
  archive: Archive,
  trx: Writing,
  place: Place,
  arrivals: readonly ArrivingLetter[],
  now: number,
): Promise<number[]> {
  const earlier = await findReplayedLetters(trx, place, arrivals);
  const letters = arrivals.map((arrival) => ({
    vhost: place.vhost,
    queue: place.queue,
    state: "open" as const,
    group_id: arrival.group.id,
    message_id: arrival.messageId,
    print: arrival.dedupHash === null ? null : hashPrefix(arrival.dedupHash),
    pass: arrival.run,
    seal: randomInt(2 ** 47),
    failed_at: arrival.failedAt,
    archived_at: now,
    earlier_id: earlier.get(arrival) ?? null,
  }));
  const ids: number[] = [];
  for (const statement of archive.inserts(trx, "letters", letters)) {
    for (const { id } of await statement.returning("id").execute()) ids.push(id);
  }
  // Ids are given out in the order of the rows, but may be returned in any.
  ids.sort((a, b) => a - b);
  const contents = arrivals.map(({ message, failure }, index) => ({
    letter_id: ids[index] as number,
    exchange: Buffer.from(message.exchange),
    routing_key: Buffer.from(message.routingKey),
    failure,
    properties: message.properties.bytes,
    body: message.body,
  }));
  for (const statement of archive.inserts(trx, "letter_contents", contents)) await statement.execute();
  await addToTotals(archive, trx, place, arrivals, now);
  return ids;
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
  const ids = arrivals.flatMap(({ mark }) => /^\d{1,15}(?=\.)/.exec(mark ?? "") ?? []).map(Number);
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
async function addToTotals(
  { inserts }: Archive,
  trx: Writing,
  { vhost, queue }: Place,
  arrivals: readonly ArrivingLetter[],
  now: number,
): Promise<void> {
  const byTime = arrivals.toSorted((a, b) => a.failedAt - b.failedAt);
  const lastAt = new Map(byTime.map(({ group, failedAt }) => [group.id, failedAt]));
  const groups = tally(byTime, ({ group }) => [group.id]).map(([{ group, failedAt: first }, count]) => {
    const last = lastAt.get(group.id) ?? first;
    return {
      vhost,
      queue,
      group_id: group.id,
      failed_queue: group.failedQueue,
      error_type: group.errorType,
      pattern: group.pattern,
      reason: group.reason,
      first_at: first,
      last_at: last,
      first_archived_at: now,
      open: count,
      replaying: 0,
      replayed: 0,
      discarded: 0,
    };
  });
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
  const hours = arrivals.map(({ group, failedAt }) => ({ group_id: group.id, hour: startOf(failedAt, HOUR_MS) }));
  const counts = tally(hours, Object.values).map(([key, count]) => ({ vhost, queue, ...key, count }));
  for (const statement of inserts(trx, "group_hours", counts)) {
    const add = { count: sql<number>`group_hours.count + excluded.count` };
    await statement.onConflict((on) => on.columns(["vhost", "queue", "group_id", "hour"]).doUpdateSet(add)).execute();
  }
  await trx
    .insertInto("arrivals")
    .values({ vhost, queue, minute: startOf(now, MINUTE_MS), count: arrivals.length })
    .onConflict((conflict) =>
      conflict.columns(["vhost", "queue", "minute"]).doUpdateSet({ count: sql`arrivals.count + excluded.count` }),
    )
    .execute();
}
