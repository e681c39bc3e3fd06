import type { Archive, Writing } from "../archive/database.js";
import { insertJob, type JobRow, selectJob, updateJob } from "../archive/jobs.js";
import { type ErrorCode, LazaretError } from "../errors.js";
import type { ReplayRequest } from "../operations/operations.js";
import type { Canary } from "../operations/replay/canaries.js";
import type { ReplayState } from "../operations/replay/journal.js";
import type { ReplayReport } from "../operations/replay/report.js";

/**
 * - `planning`: the selection is being frozen. `planned`: it waits to be started, and is dropped after an hour.
 * - `running`, `paused`, and `cancelling` while the messages that it holds are settled.
 * - `done`: every selected message has its outcome, which may be a failure or a canary that held it back.
 * - `stopped`: it ended early, as when too many died again. `failed`: an error ended it. See `problem` for both.
 */
export type JobState = "planning" | "planned" | "running" | "paused" | "cancelling" | FinalState;
export type FinalState = "done" | "stopped" | "cancelled" | "failed";

/** The part of a job that its worker writes. The rest is for those who control it. */
export interface JobProgress extends ReplayState {
  /** While planning, the messages read. Then the selected messages that have their outcome. */
  progress: { done: number; total: number; waitingFor: string | null };
  /** The outcomes so far; at the end, of every selected message. `null` until it runs. */
  report: ReplayReport | null;
  /** How many of its messages are known to be dead letters again. It can grow after the job has ended. */
  diedAgain: number;
  /** When a live queue was searched to its end for `diedAgain`, after the last message had been sent. */
  deathsCountedAt?: number;
  /** Why it ended early or, while it runs, what it is waiting for. */
  problem: string | null;
  /** The code of the error that ended it. */
  problemCode?: ErrorCode;
  /** How many scans in a row have broken off. One that is under way is among them, since a kill would leave no trace. */
  brokenReads?: number;
  /** The lowest and the highest position in the plan. */
  span: [number, number];
}

/** A replay that outlives its process, as it is stored. Times are epoch milliseconds. */
export interface JobRecord {
  id: number;
  state: JobState;
  request: ReplayRequest;
  /** Who started it, or planned it if nobody has. */
  actor: string;
  createdAt: number;
  startedAt: number | null;
  finishedAt: number | null;
  /** What its copies carry as their replay id. */
  replayId: string;
  /** A command runs it, and so no service does. */
  isForeground: boolean;
  /** The newest letter of the archive when it was started. A second death is a later one. */
  newestLetter: number;
  /** The archive's version when the job was created. */
  version?: string;
  /** Where it was started with a version: it sends no letter that was edited after that. */
  startedWithVersion?: string;
  /** Whether a worker has died while it was sending. */
  wasInterrupted?: boolean;
  /** The entry in the action log that counts its messages. */
  actionId: string | null;
  /** The worker that has its lease. */
  owner: string | null;
  leaseUntil: number | null;
  journal: JobProgress;
}

/** A job as its callers see it. */
export interface Job
  extends Pick<JobRecord, "state" | "request" | "version" | "actor" | "createdAt" | "startedAt" | "finishedAt">,
    Omit<JobProgress, "brokenReads" | "span"> {
  id: string;
}

export function isFinished(state: JobState): boolean {
  return state === "done" || state === "stopped" || state === "cancelled" || state === "failed";
}

export function needsWork({ state }: { state: string }): boolean {
  return state === "planning" || state === "running";
}

/** The canaries that the job sends. */
export function canariesOf({ request, startedAt }: JobRecord, { canaries }: JobProgress): Canary[] {
  return request.canary && startedAt !== null ? canaries : [];
}

export function noSuchJob(id: number | string): LazaretError {
  return new LazaretError("NOT_FOUND", `There is no job ${id}. A plan is kept for an hour: plan the replay again.`);
}

export async function addRecord(trx: Writing, record: Omit<JobRecord, "id">): Promise<JobRecord> {
  return recordOf(await insertJob(trx, rowOf(record)));
}

export async function readRecord(db: Archive["db"], id: number): Promise<JobRecord> {
  const row = await selectJob(db, id);
  if (!row) throw noSuchJob(id);
  return recordOf(row);
}

/** Lets `change` alter the latest record, and stores it in the same transaction as whatever else `change` writes. */
export function changeRecord(
  archive: Archive,
  id: number,
  change: (record: JobRecord, trx: Writing) => Promise<void>,
): Promise<JobRecord> {
  return archive.write(async (trx) => {
    const record = await readRecord(trx, id);
    await change(record, trx);
    await saveRecord(trx, record);
    return record;
  });
}

export function saveRecord(trx: Writing, { id, ...stored }: JobRecord): Promise<void> {
  return updateJob(trx, id, rowOf(stored));
}

// The stored document has its own names for two fields: `attended` and `standing`.

export function recordOf(row: JobRow): JobRecord {
  const { attended, standing, ...document } = JSON.parse(row.document);
  return {
    ...document,
    isForeground: attended,
    journal: standing,
    id: row.id,
    state: row.state,
    owner: row.owner,
    leaseUntil: row.lease_until,
    createdAt: row.created_at,
    startedAt: row.started_at,
    finishedAt: row.finished_at,
  };
}

function rowOf(record: Omit<JobRecord, "id">): Omit<JobRow, "id"> {
  const { state, owner, leaseUntil, createdAt, startedAt, finishedAt, isForeground, journal, ...document } = record;
  return {
    vhost: record.request.vhost,
    queue: record.request.queue,
    state,
    owner,
    lease_until: leaseUntil,
    created_at: createdAt,
    started_at: startedAt,
    finished_at: finishedAt,
    document: JSON.stringify({ ...document, attended: isForeground, standing: journal }),
  };
}
