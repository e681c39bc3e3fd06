import { isDeepStrictEqual } from "node:util";
import { type Approval, firstNotOpen, newestEvent, waitingForJob } from "../../archive/approvals.js";
import { type Caller, LAZARET } from "../../auth/caller.js";
import { LazaretError } from "../../errors.js";
import { decide, draft, submit } from "../../operations/approvals/request.js";
import { ApprovalPolicy, AwaitsApproval } from "../../operations/approvals/rules.js";
import { checkFewGroups } from "../../operations/replay/canaries.js";
import { checkReplay, type ReplayPace } from "../../operations/replay/request.js";
import { pause } from "../../waiting.js";
import { type JobRecord, readRecord } from "../job.js";
import type { RunnerOptions } from "../runner.js";
import { checkState, paceOf, requireVersion } from "../transitions.js";
import { review } from "./review.js";

/** Shorter than a proxy's usual limit on a quiet request. */
const PLAN_WAIT_MS = 25_000;
const LOOK_EVERY_MS = 100;

/**
 * Call it before a person starts a job. It returns where the job needs no approval, and otherwise asks for one and
 * throws `AwaitsApproval`.
 */
export async function holdForApproval(
  { archive, approvals }: RunnerOptions,
  caller: Caller,
  job: JobRecord,
  { version, ...given }: ReplayPace & { version?: string },
): Promise<void> {
  const { id, request } = job;
  const { vhost, queue, selection } = request;
  const policy = new ApprovalPolicy(approvals, "replay", request);
  const most = Math.min(selection.ids?.length ?? Number.POSITIVE_INFINITY, selection.limit ?? Number.POSITIVE_INFINITY);
  if (job.startedAt !== null || job.isForeground || !policy.needsApproval(most)) return;

  // Only a finished plan has a count, and can be approved. It is never made again.
  let record = job;
  for (const end = Date.now() + PLAN_WAIT_MS; record.state === "planning"; record = await readRecord(archive.db, id)) {
    if (Date.now() > end) {
      const problem = `Job ${id} on "${queue}" is still planning, and only its plan shows whether it needs an approval.`;
      throw new LazaretError("UNSAFE", `${problem} Start it again when it is planned.`);
    }
    await pause(LOOK_EVERY_MS);
  }
  const count = record.journal.plan?.report.selected ?? 0;
  if (record.state !== "planned" || !policy.needsApproval(count)) return;

  const pace = paceOf(request, given);
  checkReplay({ ...request, ...pace });
  if (pace.canary) checkFewGroups(record.journal.plan?.canaries);
  const checkedEvent = await newestEvent(archive.db);
  const isInQueue = request.from === "queue";
  const gone = isInQueue ? undefined : await firstNotOpen(archive, id);
  if (gone !== undefined) {
    const problem = `Message ${gone} of "${queue}" is no longer open, so the plan of job ${id} is out of date.`;
    throw new LazaretError("UNSAFE", `${problem} Nothing was sent. Plan the replay again.`);
  }

  const approval = await archive.write(async (trx): Promise<Approval> => {
    const latest = await readRecord(trx, id);
    checkState(latest, "started", ["planned"]);
    for (const seen of [version, latest.version]) if (seen !== undefined) await requireVersion(latest, trx, seen);
    const earlier = await waitingForJob(trx, id);
    if (earlier && (await review(trx, earlier)).state === "waiting") {
      if (isDeepStrictEqual(paceOf(request, earlier.pace ?? {}), pace)) return earlier;
      await decide(trx, earlier, "voided", LAZARET.name, `${caller.name} asked to start the job with other options.`);
    }
    const change = { action: "replay" as const, count, checkedEvent, jobId: id, isInQueue, pace };
    return submit(trx, await draft(trx, { vhost, queue, caller, policy }, change));
  });
  throw new AwaitsApproval(approval);
}
