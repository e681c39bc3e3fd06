import { randomInt } from "node:crypto";
import type { WireMessage } from "../../message/message.js";
import type { Archive, Writing } from "../database.js";
import type { Place } from "../letter.js";
import { changeState } from "../states.js";
import { type ArrivingLetter, arrivalOf, type Incoming, newPass, type Pass } from "./arrival.js";
import { countIn } from "./counts.js";
import { printOf } from "./likeness.js";
import { earlierLives } from "./links.js";
import { withoutStored } from "./merge.js";

export { type Incoming, newPass, type Pass } from "./arrival.js";

export interface Stored {
  archived: number;
  /** Were in the archive already. */
  merged: number;
}

const PROOF_BYTES = { least: 64 * 1024, most: 64 * 2 ** 20 };

/**
 * Stores at most 10,000 messages in one transaction, of which `alongside` is part. Once it resolves they are on disk,
 * and may be acked.
 */
export async function storeLetters(
  archive: Archive,
  pass: Pass,
  messages: readonly Incoming[],
  now: number = Date.now(),
  alongside?: (trx: Writing) => Promise<void>,
): Promise<Stored> {
  if (messages.length === 0) return { archived: 0, merged: 0 };
  const arrivals = messages.map((message) => arrivalOf(pass, message, now));
  return archive.write(async (trx) => {
    const fresh = await withoutStored(trx, pass, arrivals);
    await insert(archive, trx, pass, fresh, now);
    if (fresh.length > 0) await countIn(archive, trx, pass, fresh, now);
    await alongside?.(trx);
    return { archived: fresh.length, merged: messages.length - fresh.length };
  });
}

/**
 * Stores at most 10,000 copies of messages that have not been moved into the archive, as closed letters. No later
 * arrival is merged with one, since that would hide an open dead letter.
 */
export async function storeCopies(
  archive: Archive,
  place: Place,
  messages: readonly WireMessage[],
  state: "replayed" | "discarded",
): Promise<void> {
  const [pass, now] = [newPass(place), Date.now()];
  const arrivals = messages.map(({ exchange, routingKey, properties, body }) => ({
    ...arrivalOf(pass, { exchange, routingKey, properties, body, redelivered: false }, now),
    likeness: null,
  }));
  await archive.write(async (trx) => {
    const ids = await insert(archive, trx, place, arrivals, now);
    await countIn(archive, trx, place, arrivals, now);
    await changeState(trx, ids.map(String), { from: "open", to: state });
  });
}

/** Throws unless the archive can take about so many bytes now. */
export async function proveWrite(archive: Archive, bytes = 0): Promise<void> {
  const filler = Buffer.alloc(Math.min(PROOF_BYTES.most, Math.max(PROOF_BYTES.least, bytes)));
  await archive.write(async (trx) => {
    // A kill may have left the last proof behind.
    await trx.deleteFrom("write_proofs").execute();
    await trx.insertInto("write_proofs").values({ filler }).execute();
  });
  await archive.write((trx) => trx.deleteFrom("write_proofs").execute());
}

async function insert(
  { inserts }: Archive,
  trx: Writing,
  place: Place,
  arrivals: readonly ArrivingLetter[],
  now: number,
): Promise<number[]> {
  const earlier = await earlierLives(trx, place, arrivals);
  const letters = arrivals.map((arrival) => ({
    vhost: place.vhost,
    queue: place.queue,
    state: "open" as const,
    group_id: arrival.group.id,
    message_id: arrival.messageId,
    print: arrival.likeness === null ? null : printOf(arrival.likeness),
    pass: arrival.pass,
    seal: randomInt(2 ** 47),
    failed_at: arrival.failedAt,
    archived_at: now,
    earlier_id: earlier.get(arrival) ?? null,
  }));
  const ids: number[] = [];
  for (const statement of inserts(trx, "letters", letters)) {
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
  for (const statement of inserts(trx, "letter_contents", contents)) await statement.execute();
  return ids;
}
