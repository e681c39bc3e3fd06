import { listStops } from "../../archive/attempts.js";
import { summarizeQueues } from "../../archive/overview.js";
import type { DepthRange } from "../../archive/samples.js";
import type { Redactor } from "../../auth/caller.js";
import { hasCode } from "../../errors.js";
import type { BrokerHealth, BrokerSnapshot, TopFailure } from "../../monitor/snapshot.js";
import { callerOf, type Parts, vhostOf } from "../parts.js";
import { type Routes, VIEWER } from "../route.js";
import { type ApiQueue, type ApiQueueList, queueList, queuesQuery } from "../schemas/queues.js";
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
      const queues: ApiQueue[] = [];
      const vhosts: ApiQueueList["vhosts"] = [];
      for (const { name } of vhost === undefined ? parts.vhosts : [vhostOf(parts, vhost)]) {
        const snapshot = monitor.snapshot(name);
        if (snapshot) queues.push(...(await queuesOf(parts, snapshot, range, callerOf(parts, request).redactor)));
        const { at = null, broker, management, notes = [] } = snapshot ?? {};
        vhosts.push({
          name,
          polledAt: iso(at),
          broker: broker ? healthOf(broker) : null,
          management: management ? healthOf(management) : null,
          notes,
        });
      }
      const stops = await listStops(parts.archive).catch(unlessArchiveIsDown);
      const shown = stops?.filter((stop) => vhosts.some(({ name }) => name === stop.vhost));
      return {
        queues: queues.sort((a, b) => (b.open ?? 0) - (a.open ?? 0)),
        vhosts,
        archive: healthOf(monitor.archive),
        stops: shown?.map((stop) => ({ ...stop, since: iso(stop.since) })) ?? null,
      };
    },
  );
};

function healthOf(health: BrokerHealth): ApiQueueList["archive"] {
  return { ...health, since: iso(health.since) };
}

/** The broker's counts are the last poll's. The archive's are read afresh, so that a discard shows at once. */
async function queuesOf(
  parts: Parts,
  { vhost, dlqs }: BrokerSnapshot,
  range: DepthRange,
  redactor: Redactor,
): Promise<ApiQueue[]> {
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
    const seen = top && (await redactor.group(top, { vhost, queue: name }).catch(unlessArchiveIsDown));
    const status = parts.archivers.statusOf(vhost, name);
    queues.push({
      ...dlq,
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
