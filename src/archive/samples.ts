import { setImmediate } from "node:timers/promises";
import type { Archive } from "./database.js";
import type { Place } from "./letter.js";
import { HOUR_MS, MINUTE_MS, startOf, summarizeQueues } from "./overview.js";

/** Each range is kept at its own resolution, so a queue never has more than about 400 rows. */
export const DEPTH_RANGES = {
  "1h": { stepMs: 30_000, steps: 120 },
  "24h": { stepMs: 10 * MINUTE_MS, steps: 144 },
  "30d": { stepMs: 6 * HOUR_MS, steps: 120 },
} as const;

export type DepthRange = keyof typeof DEPTH_RANGES;

export interface DepthHistory {
  stepMs: number;
  /** The start of each step, the earliest first. The last is the one under way. */
  times: number[];
  /** For each queue, the most open dead letters in each step. Null where nothing was counted. */
  open: Map<string, (number | null)[]>;
}

/** The queue name of the row that records a poll. No real queue has this name. */
const POLLED = "";
const QUEUES_AT_ONCE = 25;

/** Notes one poll of a vhost, and removes the samples of any vhost that have grown too old. */
export async function recordDepths(
  archive: Archive,
  vhost: string,
  queues: readonly { name: string; open: number | null }[],
  now: number,
): Promise<void> {
  // The poll's row holds the time, so every poll writes something and thus notices an archive that cannot be written.
  const sampled = [{ name: POLLED, open: now }, ...queues.filter(({ open }) => open !== 0)];
  await archive.write(async (trx) => {
    for (const { stepMs: step, steps } of Object.values(DEPTH_RANGES)) {
      const at = startOf(now, step);
      const rows = sampled.map(({ name, open }) => ({ vhost, step, at, queue: name, open }));
      for (const statement of archive.inserts(trx, "depth_samples", rows)) {
        await statement
          .onConflict((conflict) =>
            conflict
              .columns(["step", "vhost", "queue", "at"])
              .doUpdateSet(({ ref }) => ({ open: ref("excluded.open") }))
              .where((eb) => eb("excluded.open", ">", eb.fn.coalesce("depth_samples.open", eb.lit(0)))),
          )
          .execute();
      }
      await trx
        .deleteFrom("depth_samples")
        .where("step", "=", step)
        .where("at", "<=", at - step * steps)
        .execute();
    }
  });
}

/** A queue that had more open dead letters at a poll than the archive has of it now. */
export interface Unarchived extends Place {
  /** About how many more. Null where the poll could not count them. */
  count: number | null;
  polledAt: string;
}

/** Goes by the latest poll of each vhost. Null where none is recorded. */
export async function unarchivedQueues(archive: Archive): Promise<Unarchived[] | null> {
  const samples = archive.db.selectFrom("depth_samples").where("step", "=", DEPTH_RANGES["1h"].stepMs);
  const polls = await samples
    .select(({ fn }) => ["vhost", fn.max("at").as("at")])
    .groupBy("vhost")
    .orderBy("vhost")
    .execute();
  if (polls.length === 0) return null;
  const unarchived: Unarchived[] = [];
  for (const { vhost, at } of polls) {
    const summaries = await summarizeQueues(archive, { vhost });
    const archived = new Map(summaries.map(({ queue, counts }) => [queue, counts.open + counts.replaying]));
    const latest = samples.where((eb) => eb.and({ vhost, at })).where("queue", "!=", POLLED);
    for (const { queue, open } of await latest.select(["queue", "open"]).orderBy("queue").execute()) {
      const count = open === null ? null : open - (archived.get(queue) ?? 0);
      if (count === null || count > 0) unarchived.push({ vhost, queue, count, polledAt: new Date(at).toISOString() });
    }
  }
  return unarchived;
}

export async function readDepths(
  { db }: Archive,
  vhost: string,
  queues: readonly string[],
  range: DepthRange,
  now: number,
): Promise<DepthHistory> {
  const { stepMs, steps } = DEPTH_RANGES[range];
  const first = startOf(now, stepMs) - (steps - 1) * stepMs;
  const times = Array.from({ length: steps }, (_, index) => first + index * stepMs);
  const samples = db
    .selectFrom("depth_samples")
    .select(["queue", "at", "open"])
    .where((eb) => eb.and({ step: stepMs, vhost }))
    .where((eb) => eb.between("at", first, now));
  const polled = new Set((await samples.where("queue", "=", POLLED).execute()).map(({ at }) => at));
  const open = new Map(queues.map((queue) => [queue, times.map((at): number | null => (polled.has(at) ? 0 : null))]));
  const named = queues.filter((queue) => queue !== POLLED);
  for (let from = 0; from < named.length; from += QUEUES_AT_ONCE) {
    for (const row of await samples.where("queue", "in", named.slice(from, from + QUEUES_AT_ONCE)).execute()) {
      const series = open.get(row.queue);
      if (series) series[(row.at - first) / stepMs] = row.open;
    }
    await setImmediate();
  }
  return { stepMs, times, open };
}
