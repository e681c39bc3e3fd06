import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import type { Archive, Writing } from "../archive/database.js";
import { releaseLetters, unfinishedJobs } from "../archive/jobs.js";
import { LAZARET } from "../auth/caller.js";
import { changeRecord, type JobRecord } from "./job.js";
import { CANCELLED, end, log, pause } from "./transitions.js";

// A lease only decides when a job is taken from its worker. Every write of a worker checks that it is still the owner,
// so taking a job from a live one, by a wrong clock or a process id from another namespace, costs duplicates at worst.

export const LEASE_MS = 15_000;

/** A new name for one worker at one job. */
export function newOwner(): string {
  return `${process.pid} ${randomUUID()} ${hostname()}`;
}

/** Ends the owner's lease: the letters that it still holds are open again. */
export async function endLease(record: JobRecord, trx: Writing): Promise<void> {
  await releaseLetters(trx, record.id);
  record.owner = null;
  record.leaseUntil = null;
  record.journal.progress.waitingFor = null;
  for (const canary of record.journal.canaries) canary.deadline = null;
  if (record.state === "cancelling") await end(record, trx, CANCELLED);
}

/**
 * Frees the letters and the jobs of workers that have died, and gives the ids of those jobs. A service's job is then
 * free to be resumed. A command's job is paused, since whoever killed the command may have meant to stop it.
 */
export async function recoverJobs(archive: Archive): Promise<number[]> {
  const leases = (await unfinishedJobs(archive)).map((row) => ({ ...row, leaseUntil: row.lease_until }));
  const ids = leases.filter(isAbandoned).map(({ id }) => id);
  for (const id of ids) {
    await changeRecord(archive, id, async (record, trx) => {
      if (!isAbandoned(record)) return;
      await log(record, trx, "replay-interrupted", LAZARET.name);
      if (record.journal.report) record.wasInterrupted = true;
      await endLease(record, trx);
      if (!record.isForeground || record.state !== "running") return;
      await pause(record, trx, LAZARET.name);
      record.journal.problem = "The command that ran it has died. Resume it here, or cancel it.";
    });
  }
  return ids;
}

function isAbandoned({ owner, leaseUntil }: Pick<JobRecord, "owner" | "leaseUntil">): boolean {
  if (leaseUntil === null) return false;
  const [pid, , ...host] = owner?.split(" ") ?? [];
  return leaseUntil < Date.now() || (host.join(" ") === hostname() && !exists(Number(pid)));
}

function exists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== "ESRCH";
  }
}
