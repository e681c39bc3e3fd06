import { setImmediate } from "node:timers/promises";
import { recordAction } from "../../archive/actions.js";
import type { ApprovalState } from "../../archive/approval-names.js";
import {
  type Approval,
  addApproval,
  addContent,
  addLetters,
  newestEvent,
  removeContent,
  saveApproval,
} from "../../archive/approvals.js";
import type { Archive, Writing } from "../../archive/database.js";
import { type Edit, editableLetter } from "../../archive/edit.js";
import { type Place, rowId } from "../../archive/letter.js";
import type { Caller } from "../../auth/caller.js";
import type { DiscardPlan } from "../discard.js";
import { type ApprovalPolicy, AwaitsApproval } from "./rules.js";

// An approval's start and end. Each logs itself in the transaction that stores it.

/** Who asks, for which queue, why, and under which rules. */
export interface Asking extends Place {
  caller: Caller;
  policy: ApprovalPolicy;
}

type Change = Pick<Approval, "action" | "count" | "checkedEvent"> &
  Partial<Pick<Approval, "jobId" | "isInQueue" | "pace" | "letterId" | "filter" | "groups">>;

const STORED_AT_ONCE = 2000;
const SHOWN_GROUPS = 10;

/** Stores a request, which nobody is shown until `submit`. */
export function draft(trx: Writing, asking: Asking, change: Change): Promise<Approval> {
  const { vhost, queue, caller, policy } = asking;
  const now = Date.now();
  return addApproval(trx, {
    vhost,
    queue,
    jobId: null,
    ...change,
    state: null,
    isFinished: false,
    requestedBy: caller.name,
    requestedAt: now,
    expiresAt: now + policy.expiresAfter(change.count),
    reason: caller.reason,
  });
}

export async function submit(trx: Writing, approval: Approval): Promise<Approval> {
  approval.state = "waiting";
  await saveApproval(trx, approval);
  await log(trx, approval, "approval-requested", approval.requestedBy, approval.reason);
  return approval;
}

/** Ends the wait. */
export async function decide(
  trx: Writing,
  approval: Approval,
  state: Exclude<ApprovalState, "waiting">,
  by: string,
  reason?: string,
): Promise<void> {
  approval.state = state;
  approval.decision = { at: Date.now(), by, reason };
  await saveApproval(trx, approval);
  await removeContent(trx, approval);
  await log(trx, approval, `approval-${state}`, by, reason);
}

export function requestEdit(archive: Archive, asking: Asking, letterId: string, edit: Edit): Promise<Approval> {
  return archive.write(async (trx) => {
    const { message } = await editableLetter(trx, letterId, edit.version);
    const { body = message.body, properties = message.properties } = edit;
    const checkedEvent = await newestEvent(trx);
    const approval = await draft(trx, asking, { action: "edit", count: 1, checkedEvent, letterId });
    await addLetters(trx, approval, [rowId(letterId)]);
    await addContent(trx, approval, { body, properties });
    return submit(trx, approval);
  });
}

/**
 * Plans a discard from the archive. It returns a plan that is too small to need an approval. Otherwise it stores the
 * plan, in short transactions, and throws `AwaitsApproval`.
 */
export async function planOrHoldDiscard(
  archive: Archive,
  asking: Asking,
  filter: Approval["filter"],
  makePlan: () => Promise<DiscardPlan>,
): Promise<DiscardPlan> {
  const checkedEvent = await newestEvent(archive.db);
  const { plan, report } = await makePlan();
  if (!asking.policy.needsApproval(plan.size)) return { plan, report };
  const groups = report.groups.slice(0, SHOWN_GROUPS).map(({ id, failedQueue, errorType, pattern, reason, count }) => ({
    group: { id, failedQueue, errorType, pattern, reason },
    count,
  }));
  const change = { action: "discard" as const, count: plan.size, checkedEvent, filter, groups };
  const approval = await archive.write((trx) => draft(trx, asking, change));
  for (let at = 0; at < plan.size; at += STORED_AT_ONCE) {
    await archive.write((trx) => addLetters(trx, approval, plan.positions.slice(at, at + STORED_AT_ONCE)));
    await setImmediate();
  }
  throw new AwaitsApproval(await archive.write((trx) => submit(trx, approval)));
}

async function log(trx: Writing, approval: Approval, kind: string, actor: string, reason?: string): Promise<void> {
  const { id, vhost, queue, action, count, requestedBy, jobId } = approval;
  const job = jobId === null ? undefined : String(jobId);
  const detail = { approval: String(id), action, messages: count, requestedBy, job };
  await recordAction(trx, { actor: { name: actor, reason }, kind, vhost, queue, detail });
}
