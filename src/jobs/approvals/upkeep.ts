import { setImmediate } from "node:timers/promises";
import { recordAction, recordEvents } from "../../archive/actions.js";
import {
  type Approval,
  changesTo,
  itemsIdOf,
  newestEvent,
  readApproval,
  removeApproval,
  saveApproval,
  unfinishedApprovals,
} from "../../archive/approvals.js";
import type { Archive, Writing } from "../../archive/database.js";
import { pageOfItems } from "../../archive/jobs.js";
import { changeState } from "../../archive/states.js";
import { removeItems } from "../remove.js";
import { actorOf, lapseOf, review } from "./review.js";

// Every instance does this. Each step reads the approval in the transaction that changes it, so none is done twice.

const DISCARDED_AT_ONCE = 500;
/** So many events in the letters' histories may be read at each check before the approval notes that it has seen them. */
const EVENTS_READ_AGAIN = 1000;
/** A draft this old was left by a process that died. */
const DRAFT_MS = 3_600_000;

/** Ends the approvals that have lapsed, completes the discards that a dead process left, and clears up after both. */
export async function tendApprovals(archive: Archive, signal: AbortSignal): Promise<void> {
  for (const stored of await unfinishedApprovals(archive.db)) {
    if (signal.aborted) return;
    const approval = await refreshed(archive, stored);
    const { id, state, jobId, requestedAt } = approval;
    if (state === "waiting" || (state === null && requestedAt > Date.now() - DRAFT_MS)) continue;
    await runDiscard(archive, approval, signal);
    if (signal.aborted || (jobId === null && !(await removeItems(archive, itemsIdOf(approval), signal)))) return;
    await changeApproval(archive, id, async (latest, trx) => {
      await (latest.state === null ? removeApproval(trx, latest) : saveApproval(trx, { ...latest, isFinished: true }));
    });
  }
}

/** The approval as it stands now. It writes only where there is something to note. */
export async function refreshed(archive: Archive, approval: Approval): Promise<Approval> {
  if (approval.state !== "waiting") return approval;
  const isBehind = (await newestEvent(archive.db)) - approval.checkedEvent > EVENTS_READ_AGAIN;
  if (!isBehind && !(await lapseOf(archive.db, approval))) return approval;
  return (await changeApproval(archive, approval.id, (latest, trx) => review(trx, latest))) ?? approval;
}

/** Takes an approved discard on from where it stands, to its end or until `signal` aborts. */
export async function runDiscard(archive: Archive, approval: Approval, signal?: AbortSignal): Promise<Approval> {
  let latest = approval;
  while (latest.progress?.isDone === false && !signal?.aborted) {
    const next = await changeApproval(archive, approval.id, discardSome);
    if (!next) break;
    latest = next;
    await setImmediate();
  }
  return latest;
}

/** A letter that has changed since the approval is left as it is. */
async function discardSome(approval: Approval, trx: Writing): Promise<void> {
  const { vhost, queue, filter, progress } = approval;
  if (!progress || progress.isDone) return;
  const items = await pageOfItems({ db: trx }, itemsIdOf(approval), progress.after, DISCARDED_AT_ONCE);
  const ids = items.map(({ position }) => position);
  const changed = new Set((await changesTo(trx, approval, [0, ...ids])).map(({ letter_id }) => letter_id));
  const unchanged = ids.filter((id) => !changed.has(id)).map(String);
  const moved = await changeState(trx, unchanged, { from: "open", to: "discarded" });
  if (moved.length > 0) {
    const action = { actor: actorOf(approval), kind: "discard", vhost, queue, detail: filter };
    progress.actionId ??= await recordAction(trx, action);
    await recordEvents(trx, moved, { actionId: progress.actionId, kind: "discarded" });
  }
  progress.count += moved.length;
  progress.after = ids.at(-1) ?? progress.after;
  progress.isDone = ids.length < DISCARDED_AT_ONCE;
  await saveApproval(trx, approval);
}

/** Gives `change` the latest approval in a transaction, and returns it. `undefined` where it has been removed. */
export function changeApproval(
  archive: Archive,
  id: number,
  change: (approval: Approval, trx: Writing) => Promise<unknown>,
): Promise<Approval | undefined> {
  return archive.write(async (trx) => {
    const approval = await readApproval(trx, id);
    if (approval) await change(approval, trx);
    return approval;
  });
}
