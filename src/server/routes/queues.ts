import { listStops } from "../../archive/attempts.js";
import { summarizeQueues } from "../../archive/overview.js";
import type { DepthRange } from "../../archive/samples.js";
import { type Caller, maySee, redactorOn } from "../../auth/caller.js";
import { hasCode } from "../../errors.js";
import type { BrokerHealth, BrokerSnapshot, TopFailure } from "../../monitor/snapshot.js";
import { callerOf, type Parts, type RequestCaller, vhostOf, vhostsOf } from "../parts.js";
import { type Routes, VIEWER } from "../route.js";
import { type ApiQueue, type ApiQueueList, queueList, queuesQuery } from "../schemas/queues.js";
import { withoutNames } from "../views/other-queues.js";
import { iso } from "../views/time.js";

export const queueRoutes: Routes = (api, parts) => {
  const { monitor } = parts;
  api.get(
    "/api/queues",
    {
      config: VIEWER,
      schema: {
        operationId: "listQueues",
        summary: "Every DLQ, and whether the broker and the archive answer",
        querystring: queuesQuery,
        response: { 200: queueList },
      },
    },
    async (request) => {
      const { vhost, range } = request.query;
      const caller = callerOf(parts, request);
      const queues: ApiQueue[] = [];
      const vhosts: ApiQueueList["vhosts"] = [];
      for (const { name } of vhost === undefined ? vhostsOf(parts, request) : [vhostOf(parts, request, vhost)]) {
        const snapshot = monitor.snapshot(name);
        if (snapshot) queues.push(...(await queuesOf(parts, snapshot, range, caller)));
        const { at = null, broker, management } = snapshot ?? {};
        vhosts.push({
          name,
          polledAt: iso(at),
          broker: broker ? healthOf(broker) : null,
          management: management ? healthOf(management) : null,
          notes: snapshot ? notesOf(snapshot, caller) : [],
        });
      }
      const stops = await listStops(parts.archive).catch(unlessArchiveIsDown);
      const shown = stops?.filter((stop) => vhosts.some(({ name }) => name === stop.vhost) && maySee(caller, stop));
      return {
        queues: queues.sort((a, b) => (b.open ?? 0) - (a.open ?? 0)),
        vhosts,
        archive: archiveHealthOf(monitor.archive, caller),
        stops: shown?.map((stop) => ({ ...stop, since: iso(stop.since) })) ?? null,
      };
    },
  );
};

function healthOf(health: BrokerHealth): ApiQueueList["archive"] {
  return { ...health, since: iso(health.since) };
}

/** The archive's error can be that of any queue's archiver. */
function archiveHealthOf(health: BrokerHealth, caller: Caller): ApiQueueList["archive"] {
  if (health.ok || maySee(caller, { vhost: null })) return healthOf(health);
  return healthOf({ ...health, error: "The archive cannot be used. Tell whoever runs this service." });
}

/** Leaves out the notes about DLQs that the caller may not see. */
function notesOf({ vhost, dlqs, notes }: BrokerSnapshot, caller: Caller): string[] {
  const clean = withoutNames(dlqs.map(({ name }) => name).filter((queue) => !maySee(caller, { vhost, queue })));
  return notes.filter((note) => clean(note) === note);
}

/** The broker's counts are the last poll's. The archive's are read afresh, so that a discard shows at once. */
async function queuesOf(
  parts: Parts,
  { vhost, dlqs: all }: BrokerSnapshot,
  range: DepthRange,
  caller: RequestCaller,
): Promise<ApiQueue[]> {
  const isShown = (queue: string): boolean => maySee(caller, { vhost, queue });
  const dlqs = all.filter(({ name }) => isShown(name));
  const summaries = await summarizeQueues(parts.archive, { vhost }).catch(unlessArchiveIsDown);
  const depths = await parts.monitor
    .history(
      vhost,
      dlqs.map(({ name }) => name),
      range,
    )
    .catch(unlessArchiveIsDown);
  const queues: ApiQueue[] = [];
  for (const dlq of dlqs) {
    const { name, inBroker } = dlq;
    const stored = summaries?.find(({ queue }) => queue === name);
    const inArchive = stored ? stored.counts.open + stored.counts.replaying : dlq.inArchive;
    const known = (inBroker ?? 0) + (inArchive ?? 0);
    const open = known > 0 || (inBroker !== null && inArchive !== null) ? known : dlq.open && null;
    const polledOldest = stored && inBroker === 0 ? null : dlq.oldestAt;
    const times = [polledOldest, stored?.oldestAt ?? null].filter((time) => time !== null);
    const oldestAt = open === 0 || times.length === 0 ? null : Math.min(...times);
    const top: TopFailure | null = stored?.topGroup
      ? { ...stored.topGroup, count: stored.topGroup.counts.open }
      : open === 0
        ? null
        : dlq.topFailure;
    const place = { vhost, queue: name };
    const seen = top && (await redactorOn(caller, place).group(top, place).catch(unlessArchiveIsDown));
    const status = parts.archivers.statusOf(vhost, name);
    queues.push({
      ...dlq,
      sources: dlq.sources.filter(isShown),
      inArchive,
      open,
      oldestAt: iso(oldestAt),
      oldestAgeMs: oldestAt === null ? null : Math.max(0, Date.now() - oldestAt),
      topFailure: top && seen ? { ...seen, count: top.count, among: top.among } : null,
      history: depths
        ? { from: iso(depths.times[0] ?? 0), stepMs: depths.stepMs, open: depths.open.get(name) ?? [] }
        : null,
      archiver: status ? { state: status.state, problem: status.problem?.message ?? null } : null,
      look: parts.looks.latest(vhost, name) ?? null,
    });
  }
  return queues;
}

/** This route is where the console learns that the archive is down, so it must still answer. */
function unlessArchiveIsDown(error: unknown): undefined {
  if (!hasCode(error, "UNREACHABLE")) throw error;
}
