import type { Approval } from "../../archive/approvals.js";
import type { Redactor } from "../../auth/caller.js";
import type { ApprovalDetail } from "../../jobs/approvals/approvals.js";
import type { ApiApproval, ApiApprovalDetail } from "../schemas/approvals.js";
import { contentOf } from "./message.js";
import { iso } from "./time.js";

/** It holds nothing from a message. */
export function approvalOf(approval: Approval): ApiApproval {
  const { action, vhost, queue, count, requestedBy, decision, jobId, pace, progress } = approval;
  const { canary = false, canaryWaitMs = null, rate = null, maxDeaths = null } = pace ?? {};
  return {
    id: String(approval.id),
    state: approval.state ?? "waiting",
    action,
    vhost,
    queue,
    count,
    requestedBy,
    requestedAt: iso(approval.requestedAt),
    expiresAt: iso(approval.expiresAt),
    reason: approval.reason ?? null,
    decidedBy: decision?.by ?? null,
    decidedAt: iso(decision?.at ?? null),
    decisionReason: decision?.reason ?? null,
    jobId: jobId === null ? null : String(jobId),
    pace: pace ? { canary, canaryWaitMs, rate, maxDeaths } : null,
    letterId: approval.letterId ?? null,
    result: progress?.isDone ? { actionId: progress.actionId, count: progress.count } : null,
  };
}

export async function approvalDetailOf(detail: ApprovalDetail, redactor: Redactor): Promise<ApiApprovalDetail> {
  const { approval, mayDecide, edit } = detail;
  const { queue, filter = {}, groups = [] } = approval;
  let versions: ApiApprovalDetail["edit"] = null;
  if (edit) {
    const { letter, content } = edit;
    const after = { ...letter.message, ...content };
    // A value that is masked in one version is masked in the others too.
    const original = letter.original ?? letter.message;
    versions = {
      before: contentOf(redactor.examine({ ...letter.message, stored: { message: after, original } }, queue)),
      after: contentOf(redactor.examine({ ...after, stored: { message: letter.message, original } }, queue)),
    };
  }
  return {
    ...approvalOf(approval),
    mayDecide,
    filter: Object.fromEntries(Object.entries(filter).map(([key, value]) => [key, redactor.quote(String(value))])),
    groups: await Promise.all(
      groups.map(async ({ group, count }) => ({ ...(await redactor.group(group, approval)), count })),
    ),
    edit: versions,
  };
}
