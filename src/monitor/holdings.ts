import { setImmediate as nextTurn } from "node:timers/promises";
import type { TopFailure } from "../alerts/alert.js";
import type { RulesConfig } from "../alerts/config.js";
import { listStops, type Stop } from "../archive/attempts.js";
import type { Archive } from "../archive/database.js";
import { countArrivals, listGroups, type StoredGroup, summarizeQueues } from "../archive/overview.js";
import type { NewGroup } from "./snapshot.js";

/** What the archive has of one vhost. */
export interface Holdings {
  queues: Map<string, { open: number; oldestAt: number | null; topFailure: TopFailure | null; arrivals: number }>;
  newGroups: NewGroup[];
  stops: Stop[];
}

/** For each queue. Error texts that do not fold can make a group of every message. */
const MAX_NEW_GROUPS = 100;

export async function readHoldings(
  archive: Archive,
  vhost: string,
  { rate, newGroup }: RulesConfig,
  now: number,
): Promise<Holdings> {
  const holdings: Holdings = { queues: new Map(), newGroups: [], stops: await listStops(archive, { vhost }) };
  for (const { queue, counts, oldestAt, topGroup } of await summarizeQueues(archive, { vhost })) {
    holdings.queues.set(queue, {
      // One that is being replayed is open again if its job stops.
      open: counts.open + counts.replaying,
      oldestAt,
      topFailure: topGroup && failureOf(topGroup),
      arrivals: await countArrivals(archive, { vhost, queue }, now - rate.within),
    });
    const query = { vhost, queue, newSince: now - newGroup.within, limit: MAX_NEW_GROUPS };
    for (const group of newGroup.enabled ? await listGroups(archive, query) : []) {
      holdings.newGroups.push({ queue, id: group.id, failure: failureOf(group) });
    }
    await nextTurn();
  }
  return holdings;
}

function failureOf({ id, failedQueue, errorType, pattern, reason, counts }: StoredGroup): TopFailure {
  return { id, failedQueue, errorType, pattern, reason, count: counts.open };
}
