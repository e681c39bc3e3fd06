import { setImmediate } from "node:timers/promises";
import { type Approval, waitingApprovals } from "../archive/approvals.js";
import { listStops, type Stop } from "../archive/attempts.js";
import type { Archive } from "../archive/database.js";
import { countArrivals, listGroups, summarizeQueues } from "../archive/overview.js";
import type { RuleStatus } from "../jobs/rules/rules.js";
import { listDlqs } from "../operations/list.js";
import type { BrokerReading } from "./broker-reader.js";
import type { DepthTracker } from "./depth-tracker.js";
import type { FollowedQueues } from "./followed-queues.js";
import {
  type BrokerSnapshot,
  currentModel,
  type DlqFigures,
  type NewGroup,
  type TopFailure,
  topFailureOf,
  type WatchedDlq,
} from "./snapshot.js";

/** What the archive held for one vhost at one poll. */
export interface ArchiveReading {
  queues: Map<string, { open: number; oldestAt: number | null; topFailure: TopFailure | null; arrivals: number }>;
  newGroups: NewGroup[];
  stops: Stop[];
  approvals?: Approval[];
  /** For the queues of replay rules: the same as `queues`, without the letters that a rule will still retry. */
  withoutRetries?: ArchiveReading["queues"];
  rules?: RuleStatus[];
}

/** Over how many milliseconds arrivals and new groups are counted: the settings of the alert rules that use them. */
export interface CountingWindows {
  rate: { within: number };
  newGroup: { enabled: boolean; within: number };
}

/** The limit for each queue. Error texts with no common pattern can make a group of every message. */
const MAX_NEW_GROUPS = 100;
/** How long messages may wait for the archiver, with their queue never shrinking, before alerts count them. */
const ARCHIVER_PATIENCE_MS = 60_000;

export async function readArchive(
  archive: Archive,
  vhost: string,
  { rate, newGroup }: CountingWindows,
  now: number,
): Promise<ArchiveReading> {
  const stored: ArchiveReading = { queues: new Map(), newGroups: [], stops: await listStops(archive, { vhost }) };
  stored.approvals = (await waitingApprovals(archive.db)).filter((approval) => approval.vhost === vhost);
  for (const { queue, counts, oldestAt, topGroup } of await summarizeQueues(archive, { vhost })) {
    stored.queues.set(queue, {
      // A letter that is being replayed counts as open, since it is open again if its job stops.
      open: counts.open + counts.replaying,
      oldestAt,
      topFailure: topGroup && topFailureOf(topGroup, topGroup.counts.open),
      arrivals: await countArrivals(archive, { vhost, queue }, now - rate.within),
    });
    const query = { vhost, queue, newSince: now - newGroup.within, limit: MAX_NEW_GROUPS };
    for (const group of newGroup.enabled ? await listGroups(archive, query) : []) {
      stored.newGroups.push({ queue, id: group.id, failure: topFailureOf(group, group.counts.open) });
    }
    await setImmediate();
  }
  return stored;
}

/** Combines what the broker and the archive said. `stored` is undefined if the archive could not be read. */
export function composeSnapshot(
  reading: BrokerReading,
  followed: Pick<FollowedQueues, "queues" | "notes">,
  stored: ArchiveReading | undefined,
  depths: DepthTracker,
  at: number,
): BrokerSnapshot {
  const { vhost, broker, management, model } = reading;
  const listed = new Map(listDlqs(model ? [model] : []).map((dlq) => [dlq.name, dlq]));
  const named = new Map(followed.queues.map(({ name, archived }) => [name, archived]));
  const names = new Set([...listed.keys(), ...named.keys(), ...(stored?.queues.keys() ?? [])]);
  depths.forgetAllBut(names);

  const dlqs = [...names].map((name): WatchedDlq => {
    const archived = named.get(name) === true;
    const counted = countInBroker(reading, name, archived);
    const trend = depths.follow(name, counted.inBroker, at);
    const figuresOf = (queues: ArchiveReading["queues"] | undefined, inBroker: number | null): DlqFigures => {
      const held = queues?.get(name);
      const inArchive = queues ? (held?.open ?? 0) : null;
      const times = [held?.oldestAt ?? null, inBroker === 0 ? null : trend.heldSince].filter((time) => time !== null);
      return {
        inBroker,
        inArchive,
        open: inBroker === null || inArchive === null ? null : inBroker + inArchive,
        oldestAt: times.length > 0 ? Math.min(...times) : null,
        topFailure: held?.topFailure ?? trend.failure,
        arrivals: archived ? (queues ? (held?.arrivals ?? 0) : null) : trend.arrivals,
      };
    };
    // Whether a rule will retry a message is known only once it is archived, so those on their way there can wait.
    // That holds without a consumer too, since the first poll can come before the archiver has connected.
    const isDraining = at - (trend.heldSince ?? at) < ARCHIVER_PATIENCE_MS;
    return {
      vhost,
      name,
      type: model?.queues.get(name)?.type ?? null,
      sources: listed.get(name)?.sources ?? [],
      archived,
      ...counted,
      ...figuresOf(stored?.queues, counted.inBroker),
      withoutRetries: stored?.withoutRetries?.has(name)
        ? figuresOf(stored.withoutRetries, isDraining && counted.inBroker !== null ? 0 : counted.inBroker)
        : undefined,
    };
  });
  const absent = dlqs.filter(({ name, missing }) => missing && named.has(name));
  return {
    vhost,
    at,
    broker,
    management,
    model,
    archiveRead: stored !== undefined,
    dlqs: dlqs.sort((a, b) => weight(b) - weight(a) || a.name.localeCompare(b.name)),
    arrivalWindowMs: depths.windowMs,
    newGroups: stored?.newGroups ?? [],
    stops: stored?.stops ?? [],
    approvals: stored?.approvals ?? [],
    rules: stored?.rules ?? [],
    notes: [
      ...reading.notes,
      ...followed.notes,
      ...absent.map(({ name }) => `The config names "${name}", but there is no such queue. Check the name.`),
    ],
  };
}

/** The sort key. A queue with an unknown count comes after those that hold something, and before the empty ones. */
function weight({ inBroker, inArchive, open }: WatchedDlq): number {
  return open ?? (inBroker ?? 0) + (inArchive ?? 0) + 0.5;
}

function countInBroker(
  reading: BrokerReading,
  name: string,
  archived: boolean,
): Pick<WatchedDlq, "inBroker" | "consumers" | "missing"> {
  const exact = reading.counts.get(name);
  const model = currentModel(reading);
  const lagging = model?.queues.get(name)?.counts;
  if (exact === "missing" || (!exact && model && !lagging)) return { inBroker: 0, consumers: 0, missing: true };
  if (!exact) return { inBroker: lagging?.messages ?? null, consumers: lagging?.consumers ?? null, missing: false };
  // The API's count of a queue that is being drained includes messages that are in the archive by now.
  const inBroker = archived ? exact.ready : Math.max(exact.ready, lagging?.messages ?? 0);
  return { inBroker, consumers: exact.consumers, missing: false };
}
