import type { Redactor } from "../../auth/caller.js";
import type { Job } from "../../jobs/job.js";
import type { CanaryReport, ReplayReport } from "../../operations/replay/report.js";
import type { ApiJob } from "../schemas/jobs.js";
import { iso } from "./time.js";

/** `isArchived`: whether the service drains the job's queue into the archive. */
export async function jobOf(job: Job, redactor: Redactor, isArchived: boolean): Promise<ApiJob> {
  const { request, plan, report } = job;
  const { vhost, queue, from, to = "failed", canary = false, rate = null, selection } = request;
  const { where = null, search = null, since = null, limit = null, ids } = selection;

  const canaryOf = async <Canary extends CanaryReport>(one: Canary): Promise<Canary> => ({
    ...one,
    group: await redactor.group(one.group, { vhost, queue }),
    value: one.value === undefined ? undefined : redactor.quote(one.value),
    messageId: redactor.quote(one.messageId),
    detail: redactor.quote(one.detail),
  });
  const outcomeOf = (full: ReplayReport): ReplayReport => ({
    ...full,
    reasons: full.reasons.map((stay) => ({ ...stay, detail: redactor.quote(stay.detail) })),
    stopped: redactor.quote(full.stopped),
    warnings: full.warnings.map(redactor.quote),
  });

  const canaries = await Promise.all(job.canaries.map(canaryOf));
  return {
    id: job.id,
    state: job.state,
    vhost,
    queue,
    from,
    to,
    canary,
    groupBy: redactor.quote(request.groupBy ?? null),
    rate,
    actor: job.actor,
    selection: {
      where: redactor.quote(where),
      search: redactor.quote(search),
      group: redactor.quote(selection.group?.join(", ") ?? null),
      since,
      limit,
      ids: ids?.length ?? null,
    },
    createdAt: iso(job.createdAt),
    startedAt: iso(job.startedAt),
    finishedAt: iso(job.finishedAt),
    progress: job.progress,
    plan: plan && {
      sendable: plan.sendable,
      report: outcomeOf(plan.report),
      canaries: plan.canaries && (await Promise.all(plan.canaries.map(canaryOf))),
    },
    report: report && outcomeOf(report),
    canaries: canaries.map((one) => ({ ...one, sentAt: iso(one.sentAt), deadline: iso(one.deadline) })),
    diedAgain: job.diedAgain,
    deathsFollowed: isArchived && from === "archive",
    deathsCountedAt: iso(job.deathsCountedAt ?? null),
    version: job.version ?? "0",
    problem: redactor.quote(job.problem),
    problemCode: job.problemCode ?? null,
  };
}
