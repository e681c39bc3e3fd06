import type { Writing } from "../database.js";
import type { Place } from "../letter.js";
import { readLetters } from "../read.js";
import type { ArrivingLetter } from "./arrival.js";
import { likenessOf, printOf } from "./likeness.js";

/**
 * The arrivals that need a row of their own. A redelivery or tail copy merges into an open letter with its likeness,
 * unless the same pass brought that letter: then they were in the queue side by side, and are two.
 */
export async function withoutStored(
  trx: Writing,
  place: Place,
  arrivals: readonly ArrivingLetter[],
): Promise<ArrivingLetter[]> {
  const merged = new Set<ArrivingLetter>();
  const suspects = arrivals.filter(({ seenBefore }) => seenBefore).flatMap(({ likeness }) => likeness ?? []);
  if (suspects.length === 0) return [...arrivals];
  const stored = await trx
    .selectFrom("letters")
    .select("print")
    .distinct()
    .where("print", "in", suspects.map(printOf))
    .execute();
  const storedPrints = new Set(stored.map(({ print }) => print));

  /** How many rows of each likeness this batch adds. */
  const kept = new Map<string, number>();
  for (const twins of twinsAmong(arrivals)) {
    const { likeness } = twins;
    const waiting = twins.arrivals.filter(({ seenBefore }) => seenBefore);
    const inRows = storedPrints.has(printOf(likeness)) ? await claimRows(trx, place, twins, waiting.length) : 0;
    const earlier = kept.get(likeness) ?? 0;
    const absorbed = waiting.slice(0, inRows + earlier);
    for (const arrival of absorbed) merged.add(arrival);
    kept.set(likeness, earlier + twins.arrivals.length - absorbed.length);
  }
  return arrivals.filter((arrival) => !merged.has(arrival));
}

interface Twins {
  likeness: string;
  pass: number;
  arrivals: ArrivingLetter[];
}

function twinsAmong(arrivals: readonly ArrivingLetter[]): Twins[] {
  const sets = new Map<string, Twins>();
  for (const arrival of arrivals) {
    const { likeness, pass } = arrival;
    if (likeness === null) continue;
    const twins = sets.get(likeness + pass) ?? { likeness, pass, arrivals: [] };
    sets.set(likeness + pass, twins);
    twins.arrivals.push(arrival);
  }
  return [...sets.values()];
}

/** Stamps up to `most` open letters of this likeness with the pass, so that each takes only one of its deliveries. */
async function claimRows(trx: Writing, place: Place, { likeness, pass }: Twins, most: number): Promise<number> {
  const rows = await trx
    .selectFrom("letters")
    .select("id")
    .where("print", "=", printOf(likeness))
    .where("state", "=", "open")
    .where("pass", "!=", pass)
    .limit(most)
    .execute();
  const same = (
    await readLetters(
      trx,
      rows.map(({ id }) => String(id)),
    )
  )
    .filter(({ vhost, queue }) => vhost === place.vhost && queue === place.queue)
    .filter(({ original, message }) => likenessOf(place, original ?? message) === likeness)
    .map(({ id }) => Number(id));
  if (same.length > 0) await trx.updateTable("letters").set({ pass }).where("id", "in", same).execute();
  return same.length;
}
