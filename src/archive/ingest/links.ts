import type { Writing } from "../database.js";
import { markOf, type Place } from "../letter.js";
import { storableText } from "../schema/columns.js";
import type { ArrivingLetter } from "./arrival.js";

/**
 * The letter that each arrival is a replay of, where it proves that. Its mark must hold that letter's seal, which
 * another archive's mark does not, and it must have that letter's message id if that is known, which a message that
 * merely inherited the headers does not.
 */
export async function earlierLives(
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
