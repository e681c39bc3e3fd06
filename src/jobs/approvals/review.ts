import type { Actor } from "../../archive/actions.js";
import { type Approval, changesTo, claimedLetter, newestEvent, saveApproval } from "../../archive/approvals.js";
import type { Archive, Writing } from "../../archive/database.js";
import { selectJob } from "../../archive/jobs.js";
import { LAZARET } from "../../auth/caller.js";
import { decide } from "../../operations/approvals/request.js";

interface Lapse {
  state: "expired" | "voided";
  cause: string;
}

/** Why a waiting approval can no longer be given, if that is so. */
export async function lapseOf(db: Archive["db"], approval: Approval): Promise<Lapse | undefined> {
  const voided = (cause: string): Lapse => ({ state: "voided", cause });
  if (approval.expiresAt <= Date.now()) return { state: "expired", cause: "Nobody decided in time." };
  if (approval.jobId !== null) {
    const job = await selectJob(db, approval.jobId);
    if (job?.state !== "planned") {
      return voided(`Job ${approval.jobId} was ${job?.started_at ? "started without it" : "cancelled"}.`);
    }
  }
  // In a live queue, a plan's positions are no letters, and its fingerprints match only unchanged messages.
  if (approval.isInQueue) return undefined;
  const [change] = await changesTo(db, approval);
  if (change) {
    const what = change.kind.startsWith("removed") ? "removed by retention" : `${change.kind} by ${change.actor}`;
    return voided(`Message ${change.letter_id} was ${what} after the request.`);
  }
  const claimed = await claimedLetter(db, approval);
  return claimed === undefined ? undefined : voided(`Message ${claimed} was taken by a replay after the request.`);
}

/** Ends a waiting approval that has expired or whose plan has changed. It alters `approval`, and returns it. */
export async function review(trx: Writing, approval: Approval): Promise<Approval> {
  if (approval.state !== "waiting") return approval;
  const lapse = await lapseOf(trx, approval);
  if (lapse) {
    await decide(trx, approval, lapse.state, LAZARET.name, lapse.cause);
  } else {
    approval.checkedEvent = await newestEvent(trx);
    await saveApproval(trx, approval);
  }
  return approval;
}

/** Who the action log names for an approved change: its requester, and the second person beside them. */
export function actorOf({ id, requestedBy, reason, decision }: Approval): Actor {
  return { name: requestedBy, reason, approval: { id: String(id), by: decision?.by } };
}
