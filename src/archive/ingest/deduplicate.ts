import type { Writing } from "../database.js";
import type { Place } from "../letter.js";
import { readLetters } from "../read.js";
import type { ArrivingLetter } from "./arrival.js";
import { dedupHashOf, hashPrefix } from "./dedup-hash.js";

/**
 * Drops the arrivals that the archive already has. A redelivery or tail copy is a duplicate of an open letter with the
 * same deduplication hash, unless the same run delivered that letter: then the queue held both, and both are kept.
 */
export async function withoutStored(
  trx: Writing,
  place: Place,
  arrivals: readonly ArrivingLetter[],
): Promise<ArrivingLetter[]> {
  const merged = new Set<ArrivingLetter>();
  const hashes = arrivals.filter(({ seenBefore }) => seenBefore).flatMap(({ dedupHash }) => dedupHash ?? []);
  if (hashes.length === 0) return [...arrivals];
  const stored = await trx
    .selectFrom("letters")
    .select("print")
    .distinct()
    .where("print", "in", hashes.map(hashPrefix))
    .execute();
  const storedPrefixes = new Set(stored.map(({ print }) => print));

  /** How many letters with each hash this batch adds. */
  const kept = new Map<string, number>();
  for (const identical of groupIdentical(arrivals)) {
    const { dedupHash } = identical;
    const waiting = identical.arrivals.filter(({ seenBefore }) => seenBefore);
    const inRows = storedPrefixes.has(hashPrefix(dedupHash))
      ? await claimRows(trx, place, identical, waiting.length)
      : 0;
    const earlier = kept.get(dedupHash) ?? 0;
    const absorbed = waiting.slice(0, inRows + earlier);
    for (const arrival of absorbed) merged.add(arrival);
    kept.set(dedupHash, earlier + identical.arrivals.length - absorbed.length);
  }
  return arrivals.filter((arrival) => !merged.has(arrival));
}

interface IdenticalArrivals {
  dedupHash: string;
  run: number;
  arrivals: ArrivingLetter[];
}

function groupIdentical(arrivals: readonly ArrivingLetter[]): IdenticalArrivals[] {
  const sets = new Map<string, IdenticalArrivals>();
  for (const arrival of arrivals) {
    const { dedupHash, run } = arrival;
    if (dedupHash === null) continue;
    const identical = sets.get(dedupHash + run) ?? { dedupHash, run, arrivals: [] };
    sets.set(dedupHash + run, identical);
    identical.arrivals.push(arrival);
  }
  return [...sets.values()];
}

/** Assigns up to `most` open letters with this hash to the run, so that each absorbs only one of its deliveries. */
async function claimRows(
  trx: Writing,
  place: Place,
  { dedupHash, run }: IdenticalArrivals,
  most: number,
): Promise<number> {
  const rows = await trx
    .selectFrom("letters")
    .select("id")
    .where("print", "=", hashPrefix(dedupHash))
    .where("state", "=", "open")
    .where("pass", "!=", run)
    .limit(most)
    .execute();
  const ids = rows.map(({ id }) => String(id));
  const same = (await readLetters(trx, ids))
    .filter(({ vhost, queue }) => vhost === place.vhost && queue === place.queue)
    .filter(({ original, message }) => dedupHashOf(place, original ?? message) === dedupHash)
    .map(({ id }) => Number(id));
  if (same.length > 0) await trx.updateTable("letters").set({ pass: run }).where("id", "in", same).execute();
  return same.length;
}
