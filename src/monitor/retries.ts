import type { Archive } from "../archive/database.js";
import type { StateCounts } from "../archive/letter.js";
import { listGroups, MINUTE_MS, type StoredGroup, startOf } from "../archive/overview.js";
import { LAZARET } from "../auth/caller.js";
import type { ReplayRules, Retrying } from "../jobs/rules/rules.js";
import type { ArchiveReading, CountingWindows } from "./compose.js";
import { type TopFailure, topFailureOf } from "./snapshot.js";

const MAX_GROUPS = 500;

/** Adds the replay rules to a reading, and for each of their queues what it holds that no rule will retry. */
export async function withRetries(
  stored: ArchiveReading,
  { archive, replayRules }: { archive: Archive; replayRules: ReplayRules },
  vhost: string,
  { rate }: CountingWindows,
  now: number,
): Promise<ArchiveReading> {
  const withoutRetries: ArchiveReading["queues"] = new Map();
  let { newGroups } = stored;
  for (const retrying of await replayRules.retrying(vhost, now)) {
    const { queue, oldestOtherAt } = retrying;
    const { open = 0, arrivals = 0 } = stored.queues.get(queue) ?? {};
    const retried = await replayRules.retriedArrivals(retrying, startOf(now - rate.within, MINUTE_MS), now);
    // The totals were read a moment earlier, so they can include letters that a rule has replayed since.
    const others = oldestOtherAt === null ? 0 : Math.max(0, open - retrying.count);
    const largest = async (query: { groups?: string[]; limit: number }): Promise<TopFailure[]> =>
      others === 0 ? [] : notRetried(await listGroups(archive, { vhost, queue, ...query }), retrying);

    const [topFailure = null] = await largest({ limit: Math.min(retrying.groups.size + 1, MAX_GROUPS) });
    withoutRetries.set(queue, {
      open: others,
      oldestAt: others === 0 ? null : oldestOtherAt,
      topFailure,
      arrivals: Math.max(0, arrivals - retried),
    });
    const groups = newGroups.filter((group) => group.queue === queue).map(({ id }) => id);
    const kept = groups.length === 0 ? [] : await largest({ groups, limit: groups.length });
    newGroups = [
      ...newGroups.filter((group) => group.queue !== queue),
      ...kept.map((failure) => ({ queue, id: failure.id, failure })),
    ];
  }
  return { ...stored, newGroups, withoutRetries, rules: await replayRules.list({ ...LAZARET, vhosts: [vhost] }) };
}

/** The groups with letters that no rule will retry, counted without the others, the largest first. */
function notRetried(groups: readonly StoredGroup[], retrying: Retrying): TopFailure[] {
  const notClosed = ({ open, replaying }: StateCounts): number => open + replaying;
  return groups
    .map((group) => topFailureOf(group, notClosed(group.counts) - (retrying.groups.get(group.id) ?? 0)))
    .filter(({ count }) => count > 0)
    .sort((a, b) => b.count - a.count);
}
