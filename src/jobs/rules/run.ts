import { setImmediate } from "node:timers/promises";
import type { Archive } from "../../archive/database.js";
import { newestLetter, selectJob } from "../../archive/jobs.js";
import { changeRuleState, dueLetters, type RuleState, readRuleState } from "../../archive/rules.js";
import { pause } from "../../waiting.js";
import { isFinished, type JobRecord, recordOf, saveRecord } from "../job.js";
import type { JobRunner } from "../runner.js";
import { cancel } from "../transitions.js";
import { assignNext } from "./assign.js";
import { beginAttempts, endAttempts, judgeAttempts } from "./attempts.js";
import { logRule } from "./back-off.js";
import { actorOf, placesOf, type ReplayRule, type RulesContext } from "./rule.js";

const EVERY_MS = 250;
const RETRY_MS = 2000;

/**
 * Runs the rules until `signal` aborts, and never fails. Of several instances only one does so at a time. That only
 * saves work: every step checks the stored state again in its transaction.
 */
export async function runRules(
  context: RulesContext,
  jobs: JobRunner,
  signal: AbortSignal,
  onError: (error: unknown) => void,
): Promise<void> {
  if (context.rules.length === 0) return;
  const vhosts = [...new Set(context.rules.map(({ vhost }) => vhost))].sort();
  while (!signal.aborted) {
    await context.archive
      .exclusively(`replay rules ${JSON.stringify(vhosts)}`, async (lost) => {
        const ended = AbortSignal.any([signal, lost]);
        while (!ended.aborted) {
          await advanceRules(context, (job) => jobs.changed(job), ended);
          await pause(EVERY_MS, ended);
        }
      })
      .catch(onError);
    await pause(RETRY_MS, signal);
  }
}

/** Does what is due now. With nothing to do it writes nothing, and reads a few index entries for each rule and queue. */
export async function advanceRules(
  context: RulesContext,
  onJobChanged: (job: JobRecord) => void,
  signal?: AbortSignal,
): Promise<void> {
  const { archive, rules } = context;
  // Deaths come first, or a rule could take one for a recovery.
  for (const place of placesOf(rules)) {
    const newest = await newestLetter(archive.db);
    while (!signal?.aborted && ((await assignNext(context, place, true)) ?? newest) < newest) await setImmediate();
  }
  for (const rule of rules) {
    if (signal?.aborted) return;
    if ((await stepsDue(archive.db, rule, await readRuleState(archive.db, rule))).size === 0) continue;
    let changed: JobRecord | undefined;
    await archive.write((trx) =>
      changeRuleState(trx, rule, async (state) => {
        const steps = await stepsDue(trx, rule, state);
        const job = await jobOf(trx, state);
        const now = Date.now();
        if (steps.has("judge")) await judgeAttempts(trx, rule, state, now);
        if (steps.has("end")) await endAttempts(trx, rule, state, job, now);
        if (steps.has("begin") && now >= state.next_job_at) changed = await beginAttempts(trx, rule, state, now);
        if (!steps.has("cancel") || !job) return;
        if (job.state === "paused" && state.paused_at === null) {
          state.paused_at = now;
          await logRule(trx, rule, "rule-paused");
        }
        await cancel(job, trx, actorOf(rule));
        await saveRecord(trx, job);
        changed = job;
      }),
    );
    if (changed) onJobChanged(changed);
  }
}

type Step = "begin" | "cancel" | "end" | "judge";

async function stepsDue(db: Archive["db"], rule: ReplayRule, state: RuleState): Promise<Set<Step>> {
  const now = Date.now();
  const steps = new Set<Step>();
  if ((await dueLetters(db, rule, "sent", now, 1)).length > 0) steps.add("judge");
  if (state.job_id === null) {
    const mayBegin = state.paused_at === null && now >= state.next_job_at;
    if (mayBegin && (await dueLetters(db, rule, "waiting", now, 1)).length > 0) steps.add("begin");
    return steps;
  }
  const job = await jobOf(db, state);
  if (!job || isFinished(job.state)) return steps.add("end");
  const mustStop = state.paused_at !== null || (state.backing_off_at !== null && state.probe_id === null);
  // A paused job would hold up its rule unseen, so it pauses the rule.
  if (job.state === "paused" || (mustStop && job.state !== "cancelling")) steps.add("cancel");
  return steps;
}

async function jobOf(db: Archive["db"], { job_id }: RuleState): Promise<JobRecord | undefined> {
  const row = job_id === null ? undefined : await selectJob(db, job_id);
  return row && recordOf(row);
}
