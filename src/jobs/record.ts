import type { Kysely, Selectable } from "kysely";
import type { Archive, Tables, Writing } from "../archive/database.js";
import { LazaretError } from "../errors.js";
import type { ReplayRequest } from "../operations/replay/request.js";
import type { Job, JobCanary, JobRequest, JobState } from "./job.js";

export interface StoredCanary extends JobCanary {
  /** Its `lazaret-canary-id`. */
  id: string;
  /** The position of its group's first message that can be sent. */
  position: number;
  /** How many of its group have no outcome yet. */
  pending: number;
}

/** What the worker of a job writes. The rest of the record is for those who control it. */
export interface JobProgress extends Pick<Job, "progress" | "plan" | "report" | "diedAgain" | "problem"> {
  /** Those of the plan. They go only where the request asks for canaries. */
  canaries: StoredCanary[];
  /** How many scans in a row have broken off. One that is under way is among them, since a kill would leave no trace. */
  brokenReads?: number;
  /** The lowest and the highest position in the selection. */
  span: [number, number];
}

/** A job as it is stored. */
export interface JobRecord extends Pick<Job, "state" | "request" | "actor" | "createdAt" | "startedAt" | "finishedAt"> {
  id: number;
  /** What its copies carry as their replay id. */
  replayId: string;
  /** A command runs it, and so no service does. */
  attended: boolean;
  /** The newest letter of the archive when it was started. A second death is a later one. */
  newestLetter: number;
  /** The entry in the action log that counts its messages. */
  actionId: string | null;
  owner: string | null;
  leaseUntil: number | null;
  standing: JobProgress;
}

export async function addRecord(trx: Writing, record: Omit<JobRecord, "id">): Promise<JobRecord> {
  return recordOf(await trx.insertInto("jobs").values(rowOf(record)).returningAll().executeTakeFirstOrThrow());
}

export async function readRecord(db: Kysely<Tables>, id: number): Promise<JobRecord> {
  const row = await db.selectFrom("jobs").selectAll().where("id", "=", id).executeTakeFirst();
  if (row) return recordOf(row);
  throw new LazaretError("NOT_FOUND", `There is no job ${id}. A plan is kept for an hour: plan the replay again.`);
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
    const { id: _, ...stored } = record;
    await trx.updateTable("jobs").set(rowOf(stored)).where("id", "=", id).execute();
    return record;
  });
}

export function recordOf(row: Selectable<Tables["jobs"]>): JobRecord {
  return {
    ...JSON.parse(row.document),
    ...{ id: row.id, state: row.state as JobState, owner: row.owner, leaseUntil: row.lease_until },
    ...{ createdAt: row.created_at, startedAt: row.started_at, finishedAt: row.finished_at },
  };
}

function rowOf(record: Omit<JobRecord, "id">): Omit<Tables["jobs"], "id"> {
  const { state, owner, leaseUntil, createdAt, startedAt, finishedAt, ...document } = record;
  const { vhost, queue } = record.request;
  return {
    ...{ vhost, queue, state, owner, lease_until: leaseUntil, document: JSON.stringify(document) },
    ...{ created_at: createdAt, started_at: startedAt, finished_at: finishedAt },
  };
}

/** The canaries that the job sends. */
export function canariesOf({ request, startedAt }: JobRecord, standing: JobProgress): StoredCanary[] {
  return request.canary && startedAt !== null ? standing.canaries : [];
}

/** The request as the replay code takes it, but for its selection. */
export function replayRequestOf({ vhost, from, selection, ...request }: JobRequest): ReplayRequest {
  return request;
}

export function jobOf(record: JobRecord): Job {
  const { id, state, request, actor, createdAt, startedAt, finishedAt, standing } = record;
  const { progress, plan, report, diedAgain, problem } = standing;
  const canaries = canariesOf(record, standing).map(({ id, position, pending, ...canary }) => canary);
  return {
    ...{ id: String(id), state, request, actor, createdAt, startedAt, finishedAt },
    ...{ progress, plan, report, canaries, diedAgain, problem },
  };
}
