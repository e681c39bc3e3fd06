import { setImmediate } from "node:timers/promises";
import { waitingForJob } from "../archive/approvals.js";
import type { Archive } from "../archive/database.js";
import { deleteJob, oldJobs, removeSomeItems } from "../archive/jobs.js";
import { changeRecord } from "./job.js";
import { CANCELLED, end } from "./transitions.js";

/** How long a plan waits to be started. */
const PLAN_MS = 3_600_000;
/** How long a finished job is kept. Its entries in the action log stay. */
const FINISHED_MS = 30 * 86_400_000;

/** Removes a job's items in short transactions. False where the signal stopped that. */
export async function removeItems(archive: Archive, id: number, signal?: AbortSignal): Promise<boolean> {
  while (await archive.write((trx) => removeSomeItems(trx, id))) {
    if (signal?.aborted) return false;
    await setImmediate();
  }
  return true;
}

/** Removes a job that is finished, or a plan that nobody has started, works on or has asked to have approved. */
export async function removeJob(archive: Archive, id: number, signal?: AbortSignal): Promise<void> {
  const { finishedAt } = await changeRecord(archive, id, async (record, trx) => {
    const isIdlePlan = record.finishedAt === null && record.startedAt === null && record.owner === null;
    if (isIdlePlan && !(await waitingForJob(trx, id))) await end(record, trx, CANCELLED);
  });
  if (finishedAt === null || !(await removeItems(archive, id, signal))) return;
  await archive.write((trx) => deleteJob(trx, id));
}

export async function removeOldJobs(archive: Archive, signal?: AbortSignal): Promise<void> {
  const now = Date.now();
  const old = await oldJobs(archive, now - FINISHED_MS, now - PLAN_MS);
  for (const { id } of old) if (!signal?.aborted) await removeJob(archive, id, signal);
}
