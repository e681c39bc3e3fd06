import { randomUUID } from "node:crypto";
import { type Actor, nameOf, recordAction } from "../archive/actions.js";
import type { Archive, Writing } from "../archive/database.js";
import { newestLetter } from "../archive/jobs.js";
import { rowId } from "../archive/letter.js";
import { currentVersion, editsAfter } from "../archive/versions.js";
import { LAZARET } from "../auth/caller.js";
import { LazaretError, messageOf } from "../errors.js";
import type { ReplayRequest } from "../operations/operations.js";
import { checkFewGroups } from "../operations/replay/canaries.js";
import { reportOf, skipTheRest } from "../operations/replay/journal.js";
import { GONE, INTERRUPTED, type ReplayReport, type SkipReason, Tally } from "../operations/replay/report.js";
import { checkReplay, type ReplayPace } from "../operations/replay/request.js";
import { addRecord, canariesOf, type FinalState, type JobRecord, type JobState } from "./job.js";

// Every change of a job's state. Each alters the record, and logs itself in the transaction that stores it.

export interface Ending {
  state: FinalState;
  problem: string | null;
}

export const CANCELLED: Ending = { state: "cancelled", problem: "The replay was cancelled." };

const PROBABLY_SENT: SkipReason = {
  reason: "probably-sent",
  detail: "The replay was interrupted before it had counted all that it sent, and these have left the queue.",
};
const MAY_HAVE_SENT_MORE = "The replay was interrupted, so a few that are counted as not sent were probably sent.";

export const MAX_IDS = 10_000;

/** Stores a job as `planning`. Check its request with `Operations.replayFilter` first. */
export function create(
  archive: Archive,
  request: ReplayRequest,
  actor: string,
  isForeground: boolean,
): Promise<JobRecord> {
  return archive.write((trx) => createIn(trx, request, actor, isForeground));
}

/** The same, as a part of a larger transaction. */
export async function createIn(
  trx: Writing,
  request: ReplayRequest,
  actor: string,
  isForeground: boolean,
): Promise<JobRecord> {
  const { ids } = request.selection;
  if (ids && (ids.length === 0 || ids.length > MAX_IDS)) {
    const problem = `A replay of "${request.queue}" takes 1 to ${MAX_IDS} ids, not ${ids.length}.`;
    throw new LazaretError("INVALID_INPUT", `${problem} Select more by group or by filter.`);
  }
  if (request.from === "archive") ids?.forEach(rowId);
  const progress = { done: 0, total: 0, waitingFor: null };
  return addRecord(trx, {
    version: await currentVersion(trx),
    request,
    actor,
    isForeground,
    state: "planning",
    replayId: randomUUID(),
    actionId: null,
    createdAt: Date.now(),
    startedAt: null,
    finishedAt: null,
    owner: null,
    leaseUntil: null,
    newestLetter: 0,
    journal: { progress, plan: null, report: null, diedAgain: 0, problem: null, canaries: [], span: [0, 0] },
  });
}

/** Ties a replay from the archive to what its starter saw. Throws UNSAFE where a planned letter is newer already. */
export async function requireVersion(record: JobRecord, trx: Writing, version: string): Promise<void> {
  if (record.request.from !== "archive" || record.startedAt !== null) return;
  const [newer] = await editsAfter(trx, version, { jobId: record.id });
  if (newer) {
    const problem = `Message ${newer.id} of "${record.request.queue}" was edited by ${newer.actor} after you read it.`;
    throw new LazaretError("UNSAFE", `${problem} Nothing was sent. Look at that edit, and plan the replay again.`);
  }
  record.startedWithVersion = version;
}

/** The pace that was planned, with what was chosen at the start in its place. */
export function paceOf(planned: ReplayPace, chosen: ReplayPace): ReplayPace {
  const { canary = planned.canary, canaryWaitMs = planned.canaryWaitMs } = chosen;
  const { rate = planned.rate, maxDeaths = planned.maxDeaths } = chosen;
  return { canary, canaryWaitMs, rate, maxDeaths };
}

export async function start(record: JobRecord, trx: Writing, pace: ReplayPace, actor: Actor): Promise<void> {
  checkState(record, "started", record.startedAt === null ? ["planning", "planned"] : []);
  const { request } = record;
  const { canary, canaryWaitMs, rate, maxDeaths } = paceOf(request, pace);
  Object.assign(request, { canary, canaryWaitMs, rate, maxDeaths });
  checkReplay(request);
  record.actor = nameOf(actor);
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
  const { request, journal } = record;
  if (request.canary) checkFewGroups(journal.plan?.canaries);
  for (const canary of journal.canaries) canary.waitMs = request.canaryWaitMs ?? canary.waitMs;
  journal.progress = { done: 0, total: journal.plan?.report.selected ?? 0, waitingFor: null };
  record.state = "running";
}

export async function pause(record: JobRecord, trx: Writing, actor: Actor): Promise<void> {
  checkState(record, "paused", ["running"]);
  record.state = "paused";
  await log(record, trx, "replay-paused", actor);
}

export async function resume(record: JobRecord, trx: Writing, actor: Actor): Promise<void> {
  checkState(record, "resumed", ["paused"]);
  record.state = "running";
  record.isForeground = false;
  record.journal.problem = null;
  await log(record, trx, "replay-resumed", actor);
}

/** A job that somebody works on ends when they have settled what they hold. */
export async function cancel(record: JobRecord, trx: Writing, actor: Actor): Promise<void> {
  checkState(record, "cancelled", ["planning", "planned", "running", "paused"]);
  record.state = "cancelling";
  await log(record, trx, "replay-cancelled", actor);
  if (record.owner === null) await end(record, trx, CANCELLED);
}

export async function end(record: JobRecord, trx: Writing, { state, problem }: Ending): Promise<void> {
  const { journal } = record;
  record.state = state;
  record.finishedAt = Date.now();
  journal.problem = problem;
  if (record.startedAt === null) return;
  journal.report = finalReport(record, state === "done" ? GONE : INTERRUPTED, problem);
  const { selected, replayed, failed, skipped, canary } = journal.report;
  journal.progress = { done: selected, total: selected, waitingFor: null };
  await log(record, trx, "replay-ended", LAZARET.name, { state, selected, replayed, failed, skipped, canary });
}

/** The report of a job that ends now. */
export function finalReport(record: JobRecord, rest: SkipReason, stopped: string | null): ReplayReport {
  const { plan, report } = record.journal;
  const tally = new Tally(false, report ?? undefined);
  const canaries = canariesOf(record, record.journal);
  const { total = 0, selected = 0 } = plan?.report ?? {};
  // A live queue's ack and the job's count are separate steps. The archive does both in one transaction.
  const mayHaveSentMore = record.wasInterrupted && record.request.from === "queue";
  skipTheRest(tally, selected, canaries, mayHaveSentMore && rest === GONE ? PROBABLY_SENT : rest);
  const warnings = [...(report?.warnings ?? []), ...(mayHaveSentMore && rest !== GONE ? [MAY_HAVE_SENT_MORE] : [])];
  const { queue } = record.request;
  return reportOf(tally, canaries, { queue, dryRun: false, total, stopped, warnings });
}

/** A plan changes no message, so the log has nothing on a job until it is started. */
export async function log(
  { id, request: { vhost, queue }, startedAt }: JobRecord,
  trx: Writing,
  kind: string,
  actor: Actor,
  detail: Record<string, unknown> = {},
): Promise<string | null> {
  if (startedAt === null) return null;
  return recordAction(trx, { actor, kind, vhost, queue, detail: { job: String(id), ...detail } });
}

export function checkState({ id, state, request }: JobRecord, change: string, allowed: readonly JobState[]): void {
  if (allowed.includes(state)) return;
  const now = state === "planning" && allowed.length === 0 ? "started already" : state;
  throw new LazaretError("INVALID_INPUT", `Job ${id} on "${request.queue}" is ${now}, so it cannot be ${change}.`);
}
