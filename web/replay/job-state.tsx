import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import type { ApiJob } from "../../src/server/schemas/jobs";
import { LIVE_MS, useRead } from "../api/read";
import { figure } from "../ui/figures";
import { Badge, type Tone } from "../ui/states";

const FOLLOW_MS = 400;

export function isFinished({ finishedAt }: ApiJob): boolean {
  return finishedAt !== null;
}

/** A finished job is still followed, since its messages can die again later. */
export function useJob(id: string): UseQueryResult<ApiJob> {
  return useRead<ApiJob>(`jobs/${encodeURIComponent(id)}`, {}, (job) =>
    job && !isFinished(job) && job.state !== "planned" ? FOLLOW_MS : LIVE_MS,
  );
}

/** How many left the queue uncounted when the replay's process died. */
export function probablySent({ report }: ApiJob): number {
  return report?.reasons.find(({ reason }) => reason === "probably-sent")?.count ?? 0;
}

/** Whether `diedAgain` is only what happened to be seen. */
export function lacksDeathCount(job: ApiJob): boolean {
  const hasSent = (job.report?.replayed ?? 0) + probablySent(job) > 0;
  return hasSent && !job.deathsFollowed && job.deathsCountedAt === null;
}

export function diedAgainText(job: ApiJob): string {
  if (!lacksDeathCount(job)) return figure(job.diedAgain);
  return job.diedAgain > 0 ? `≥ ${figure(job.diedAgain)}` : "not counted";
}

/** "Done" alone would hide a canary that held everything back. */
export function standingOf(job: ApiJob): [Tone, string] {
  const { state, report, diedAgain } = job;
  if (state === "failed" || state === "stopped") return ["bad", state];
  if (state === "paused" || state === "cancelled") return ["warn", state];
  if (state !== "done") return ["busy", state];
  if (report?.canary === "died-again" || report?.canary === "not-consumed") return ["bad", "held back"];
  if (diedAgain > 0) return ["bad", "died again"];
  if (probablySent(job) > 0) return ["warn", "interrupted"];
  if (report && report.replayed < report.selected) return ["warn", "partly done"];
  return lacksDeathCount(job) ? ["plain", "sent"] : ["good", "done"];
}

export function JobBadge({ job }: { job: ApiJob }): ReactNode {
  const [tone, text] = standingOf(job);
  return <Badge tone={tone}>{text}</Badge>;
}
