import { type ReplayReport, type SkipReason, Tally } from "../operations/replay/report.js";
import { heldBack } from "../operations/replay/send-canaries.js";
import { passes, worstOf } from "../operations/replay/verdict.js";
import { canariesOf, type JobProgress, type JobRecord } from "./record.js";

/** The report of a job whose outcomes so far are in `tally`. */
export function reportOf(
  record: JobRecord,
  standing: JobProgress,
  tally: Tally,
  warnings: Iterable<string>,
): ReplayReport {
  const canaries = canariesOf(record, standing).map(({ id, position, pending, sentAt, deadline, ...rest }) => rest);
  return {
    ...tally.counts,
    canary: worstOf(canaries.flatMap(({ verdict }) => verdict ?? [])),
    canaries,
    queue: record.request.queue,
    dryRun: false,
    total: standing.plan?.report.total ?? 0,
    ...tally.details(),
    stopped: null,
    warnings: [...new Set([...(standing.report?.warnings ?? []), ...warnings])],
  };
}

/** The report of a job that ends now. What has no outcome stays for its group's canary, or else for `rest`. */
export function finalReport(record: JobRecord, rest: SkipReason, stopped: string | null): ReplayReport {
  const { standing } = record;
  const tally = new Tally(false, standing.report ?? undefined);
  for (const { group, verdict, pending } of canariesOf(record, standing)) {
    if (verdict !== null && !passes(verdict) && pending > 0)
      tally.skipped(heldBack(group.id, verdict), undefined, pending);
  }
  const remaining = (standing.plan?.report.selected ?? 0) - tally.counts.selected;
  if (remaining > 0) tally.skipped(rest, undefined, remaining);
  return { ...reportOf(record, standing, tally, []), stopped };
}
