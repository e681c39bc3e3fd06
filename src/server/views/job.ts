import { maySee, redactorOn } from "../../auth/caller.js";
import type { Job } from "../../jobs/job.js";
import type { CanaryReport, ReplayReport } from "../../operations/replay/report.js";
import type { RequestCaller } from "../parts.js";
import type { ApiJob } from "../schemas/jobs.js";
import { OTHER_QUEUE, shownName } from "./other-queues.js";
import { iso } from "./time.js";

const WITHHELD = "The details are not shown, since this replay also goes to another team's queue.";

/** `isArchived`: whether the service drains the job's queue into the archive. */
export async function jobOf(job: Job, caller: RequestCaller, isArchived: boolean): Promise<ApiJob> {
  const { request, plan, report } = job;
  const { vhost, queue, from, to = "failed", canary = false, rate = null, selection } = request;
  const { where = null, search = null, since = null, limit = null, ids } = selection;
  const redactor = redactorOn(caller, request);
  const nameOf = (name: string | null): string | null => name && shownName(caller, vhost, name);
  const isHidden = (name: string | null): boolean => name !== null && !maySee(caller, { vhost, queue: name });
  const destinations = [plan?.report, report].flatMap((each) => each?.destinations ?? []);
  const leavesScope = [...destinations, ...(typeof to === "object" ? [to] : [])].some((each) => isHidden(each.queue));
  // A sentence about a destination can quote its name, its limits and the broker's errors.
  const sentence = <Text extends string | null>(text: Text): Text | string =>
    leavesScope && text !== null ? WITHHELD : redactor.quote(text);

  const canaryOf = async <Canary extends CanaryReport>(one: Canary): Promise<Canary> => ({
    ...one,
    group: await redactor.group(one.group, { vhost, queue }),
    value: one.value === undefined ? undefined : redactor.quote(one.value),
    messageId: redactor.quote(one.messageId),
    queue: nameOf(one.queue),
    detail: sentence(one.detail),
  });
  const outcomeOf = (full: ReplayReport): ReplayReport => ({
    ...full,
    destinations: full.destinations.map((each) =>
      isHidden(each.queue) ? { ...each, exchange: null, queue: OTHER_QUEUE } : each,
    ),
    reasons: full.reasons.map((stay) => ({ ...stay, detail: sentence(stay.detail) })),
    stopped: sentence(full.stopped),
    warnings: leavesScope ? full.warnings.slice(0, 1).map(sentence) : full.warnings.map(sentence),
  });

  const canaries = await Promise.all(job.canaries.map(canaryOf));
  return {
    id: job.id,
    state: job.state,
    vhost,
    queue,
    from,
    to: typeof to === "object" ? { queue: shownName(caller, vhost, to.queue) } : to,
    canary,
    groupBy: redactor.quote(request.groupBy ?? null),
    rate,
    allowKeyChange: request.allowKeyChange ?? false,
    editBody: request.editBody ?? false,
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
    problemCode: job.problemCode ?? null,
    problem: sentence(job.problem),
  };
}
