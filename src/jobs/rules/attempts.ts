import type { Writing } from "../../archive/database.js";
import {
  diedAgainAmong,
  dueLetters,
  jobOutcomes,
  nextProbe,
  openAmong,
  type RuleLetter,
  type RuleState,
  readRuleLetters,
  updateRuleLetters,
} from "../../archive/rules.js";
import { type JobRecord, saveRecord } from "../job.js";
import { createIn, MAX_IDS, start } from "../transitions.js";
import { backOffIfFailing, endBackOff, probeWait } from "./back-off.js";
import { actorOf, nextTry, type ReplayRule } from "./rule.js";

// The steps of an attempt. Each alters the rule's state, and is stored in one transaction with it.

const EVER = Number.MAX_SAFE_INTEGER;
/** Letters that fall due one after another share a job, which keeps the action log readable. */
const BETWEEN_JOBS_MS = 1000;
/** With a rate, a job takes no more than it can send in this time, so that a rule's other queues get their turn. */
const JOB_SECONDS = 60;

const idsOf = (rows: readonly RuleLetter[]): number[] => rows.map((row) => row.letter_id);

/**
 * Starts a job for the letters that are due, or for one probe. Their attempts are counted before anything is sent, so
 * no crash can lose one.
 */
export async function beginAttempts(
  trx: Writing,
  rule: ReplayRule,
  state: RuleState,
  now: number,
): Promise<JobRecord | undefined> {
  const isProbe = state.backing_off_at !== null;
  const most = Math.min(MAX_IDS, Math.ceil((rule.rate ?? MAX_IDS) * JOB_SECONDS));
  const due = isProbe ? await chooseProbe(trx, rule, state, now) : await dueLetters(trx, rule, "waiting", now, most);
  const open = await openAmong(trx, idsOf(due));
  const isOurs = (row: RuleLetter): boolean => open.has(row.letter_id) && rule.queues.includes(row.queue);
  await updateRuleLetters(trx, idsOf(due.filter((row) => !isOurs(row))), { status: "left" });
  const first = due.find(isOurs);
  if (!first) return undefined;

  const { vhost, queue } = first;
  const ids = idsOf(due.filter((row) => isOurs(row) && row.queue === queue));
  await updateRuleLetters(
    trx,
    ids,
    { status: "sending", sent_at: now, failed: 0, ...(isProbe && { probed_at: now }) },
    1,
  );
  const job = await createIn(
    trx,
    { vhost, queue, from: "archive", selection: { ids: ids.map(String) } },
    actorOf(rule),
    false,
  );
  await start(job, trx, { rate: rule.rate }, actorOf(rule));
  await saveRecord(trx, job);
  state.job_id = job.id;
  state.next_job_at = now + (due.length < most ? BETWEEN_JOBS_MS : 0);
  if (isProbe) {
    state.probe_id = first.letter_id;
    state.next_job_at = now + probeWait(rule, ++state.probes);
  }
  return job;
}

/** One letter, or none while the last probe is undecided or only its message is due. */
async function chooseProbe(trx: Writing, rule: ReplayRule, state: RuleState, now: number): Promise<RuleLetter[]> {
  const last = state.probe_id === null ? undefined : (await readRuleLetters(trx, [state.probe_id])).get(state.probe_id);
  const isUndecided = last?.status === "sent" && last.failed === 0;
  const next = isUndecided ? undefined : await nextProbe(trx, rule, now);
  const isRepeat = next !== undefined && next.probed_at === last?.probed_at;
  if (next && (!isRepeat || (await nextProbe(trx, rule, EVER))?.probed_at === next.probed_at)) return [next];
  state.next_job_at = now + probeWait(rule, 0);
  return [];
}

/** Records the outcomes of the rule's finished job. `job` is missing if it has been removed since. */
export async function endAttempts(
  trx: Writing,
  rule: ReplayRule,
  state: RuleState,
  job: JobRecord | undefined,
  now: number,
): Promise<void> {
  const rows = await dueLetters(trx, rule, "sending", EVER, MAX_IDS);
  const outcomes = await jobOutcomes(trx, job?.id ?? 0);
  const open = await openAmong(trx, idsOf(rows));
  const wasSent = rows.some((row) => outcomes.get(row.letter_id) === "replayed");
  // Otherwise the attempt is used up: it may have been sent, or the next job would fail in the same way for ever.
  const givesBack = !job?.wasInterrupted && (job?.state === "cancelled" || (job?.state === "stopped" && wasSent));

  const sent: RuleLetter[] = [];
  const taken: RuleLetter[] = [];
  const untried: RuleLetter[] = [];
  const failed: RuleLetter[] = [];
  for (const row of rows) {
    const outcome = outcomes.get(row.letter_id) ?? "pending";
    if (outcome === "replayed") sent.push(row);
    else if (!open.has(row.letter_id)) taken.push(row);
    else if (givesBack && outcome !== "failed" && row.failed === 0) untried.push(row);
    else failed.push(row);
  }
  await updateRuleLetters(trx, idsOf(sent), { status: "sent", due_at: now + rule.recoveredAfter });
  await updateRuleLetters(trx, idsOf(taken), { status: "left" });
  await updateRuleLetters(trx, idsOf(untried), { status: "waiting", sent_at: null }, -1);
  for (const attempts of new Set(failed.map((row) => row.attempts))) {
    const ids = idsOf(failed.filter((row) => row.attempts === attempts));
    const dueAt = nextTry(rule, attempts, now);
    await updateRuleLetters(trx, ids, {
      status: dueAt === null ? "given-up" : "waiting",
      due_at: dueAt ?? 0,
      failed: 1,
    });
    if (dueAt === null) state.given_up += ids.length;
  }
  state.retried += sent.length;
  state.job_id = null;

  const wasCancelledByHand = job?.state === "cancelled" && state.paused_at === null && state.backing_off_at === null;
  const wait = Math.max(wasCancelledByHand ? rule.recoveredAfter : 0, rule.rate ? Math.ceil(1000 / rule.rate) : 0);
  state.next_job_at = Math.max(state.next_job_at, (job?.finishedAt ?? now) + wait);
  const last = failed.at(-1);
  if (last) await backOffIfFailing(trx, rule, state, last, now);
}

/** Decides whether the replays that have been watched for long enough have recovered. A probe that has ends a back-off. */
export async function judgeAttempts(trx: Writing, rule: ReplayRule, state: RuleState, now: number): Promise<void> {
  const rows = await dueLetters(trx, rule, "sent", now, MAX_IDS / 4);
  // The message can have died into a queue that no rule looks at.
  const linked = await diedAgainAmong(trx, idsOf(rows));
  const hasDied = (row: RuleLetter): boolean => row.failed === 1 || linked.has(row.letter_id);
  const recovered = idsOf(rows.filter((row) => !hasDied(row)));
  await updateRuleLetters(trx, recovered, { status: "recovered" });
  await updateRuleLetters(trx, idsOf(rows.filter(hasDied)), { status: "died", failed: 1 });
  state.recovered += recovered.length;
  if (state.probe_id !== null && recovered.includes(state.probe_id)) return endBackOff(trx, rule, state, now);
  const last = rows.findLast((row) => row.failed === 0 && hasDied(row));
  if (last) await backOffIfFailing(trx, rule, state, last, now);
}
