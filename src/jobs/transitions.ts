import { recordAction } from "../archive/actions.js";
import type { Writing } from "../archive/database.js";
import { newestLetter } from "../archive/jobs.js";
import { LazaretError, messageOf } from "../errors.js";
import { checkFew, GONE } from "../operations/replay/engine.js";
import { checkRequest } from "../operations/replay/request.js";
import { INTERRUPTED } from "../operations/replay/target.js";
import type { JobPace, JobState } from "./job.js";
import { type JobRecord, replayRequestOf } from "./record.js";
import { finalReport } from "./report.js";

// Every change of a job's state. Each alters the record, and logs itself in the transaction that stores it.

/** The actor of what nobody asked for. */
export const LAZARET = "lazaret";

export interface Ending {
  state: "done" | "stopped" | "cancelled" | "failed";
  problem: string | null;
}

export const CANCELLED: Ending = { state: "cancelled", problem: "The replay was cancelled." };

export async function start(record: JobRecord, trx: Writing, pace: JobPace, actor: string): Promise<void> {
  checkState(record, "started", record.startedAt === null ? ["planning", "planned"] : []);
  const { request } = record;
  const { canary = request.canary, canaryWaitMs = request.canaryWaitMs } = pace;
  const { rate = request.rate, maxDeaths = request.maxDeaths } = pace;
  Object.assign(request, { canary, canaryWaitMs, rate, maxDeaths });
  checkRequest(replayRequestOf(request));
  record.actor = actor;
  record.startedAt = Date.now();
  record.newestLetter = await newestLetter(trx);
  // A filter can quote message content, which the log must not hold.
  const { from, to, allowKeyChange, editBody } = request;
  const detail = { from, to, canary, canaryWaitMs, rate, maxDeaths, allowKeyChange, editBody };
  record.actionId = await log(record, trx, "replay", actor, detail);
  if (record.state === "planned") begin(record);
}

/** The selection is frozen. */
export async function planned(record: JobRecord, trx: Writing): Promise<void> {
  record.state = "planned";
  if (record.startedAt === null) return;
  try {
    begin(record);
  } catch (error) {
    await end(record, trx, { state: "failed", problem: messageOf(error) });
  }
}

/** Throws INVALID_INPUT, and changes nothing, where canaries are asked for and would be too many. */
function begin(record: JobRecord): void {
  const { request, standing } = record;
  if (request.canary) checkFew(standing.plan?.canaries);
  for (const canary of standing.canaries) canary.waitMs = request.canaryWaitMs ?? canary.waitMs;
  standing.progress = { done: 0, total: standing.plan?.report.selected ?? 0, waitingFor: null };
  record.state = "running";
}

export async function pause(record: JobRecord, trx: Writing, actor: string): Promise<void> {
  checkState(record, "paused", ["running"]);
  record.state = "paused";
  await log(record, trx, "replay-paused", actor);
}

export async function resume(record: JobRecord, trx: Writing, actor: string): Promise<void> {
  checkState(record, "resumed", ["paused"]);
  record.state = "running";
  record.attended = false;
  record.standing.problem = null;
  await log(record, trx, "replay-resumed", actor);
}

/** A job that somebody works on ends when they have settled what they hold. */
export async function cancel(record: JobRecord, trx: Writing, actor: string): Promise<void> {
  checkState(record, "cancelled", ["planning", "planned", "running", "paused"]);
  record.state = "cancelling";
  await log(record, trx, "replay-cancelled", actor);
  if (record.owner === null) await end(record, trx, CANCELLED);
}

export async function end(record: JobRecord, trx: Writing, { state, problem }: Ending): Promise<void> {
  const { standing } = record;
  record.state = state;
  record.finishedAt = Date.now();
  standing.problem = problem;
  if (record.startedAt === null) return;
  standing.report = finalReport(record, state === "done" ? GONE : INTERRUPTED, problem);
  const { selected, replayed, failed, skipped, canary } = standing.report;
  standing.progress = { done: selected, total: selected, waitingFor: null };
  await log(record, trx, "replay-ended", LAZARET, { state, selected, replayed, failed, skipped, canary });
}

/** A plan changes no message, so the log has nothing on a job until it is started. */
export async function log(
  { id, request: { vhost, queue }, startedAt }: JobRecord,
  trx: Writing,
  kind: string,
  actor: string,
  detail: Record<string, unknown> = {},
): Promise<string | null> {
  if (startedAt === null) return null;
  return recordAction(trx, { actor, kind, vhost, queue, detail: { job: String(id), ...detail } });
}

function checkState({ id, state, request }: JobRecord, change: string, allowed: readonly JobState[]): void {
  if (allowed.includes(state)) return;
  const now = state === "planning" && allowed.length === 0 ? "started already" : state;
  throw new LazaretError("INVALID_INPUT", `Job ${id} on "${request.queue}" is ${now}, so it cannot be ${change}.`);
}
