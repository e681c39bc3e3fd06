import { sql } from "kysely";
import type { Archive, Writing } from "../database.js";
import type { Place } from "../letter.js";
import { HOUR_MS, MINUTE_MS, startOf } from "../overview.js";
import { tally } from "../states.js";
import type { ArrivingLetter } from "./arrival.js";

/** Adds new open letters to the sums. */
export async function countIn(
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
      ...{ vhost, queue, group_id: group.id, failed_queue: group.failedQueue, error_type: group.errorType },
      ...{ pattern: group.pattern, reason: group.reason, first_at: first, last_at: last, first_archived_at: now },
      ...{ open: count, replaying: 0, replayed: 0, discarded: 0 },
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
    await statement
      .onConflict((conflict) =>
        conflict
          .columns(["vhost", "queue", "group_id", "hour"])
          .doUpdateSet({ count: sql`group_hours.count + excluded.count` }),
      )
      .execute();
  }
  await trx
    .insertInto("arrivals")
    .values({ vhost, queue, minute: startOf(now, MINUTE_MS), count: arrivals.length })
    .onConflict((conflict) =>
      conflict.columns(["vhost", "queue", "minute"]).doUpdateSet({ count: sql`arrivals.count + excluded.count` }),
    )
    .execute();
}
