import { type Actor, recordAction } from "../../archive/actions.js";
import type { Writing } from "../../archive/database.js";
import { latestAttempts, type RuleLetter, type RuleState } from "../../archive/rules.js";
import { actorOf, type ReplayRule } from "./rule.js";

const FEWEST_REPLAYS = 20;
const MOST_REPLAYS = 40;
const RECENT_MS = 86_400_000;
/** The wait between two probes doubles this many times. */
const MOST_DOUBLINGS = 4;

/** Whether so many of the attempts have failed that the cause is probably not in the messages. */
export function isOutage(failures: readonly boolean[]): boolean {
  return failures.length >= FEWEST_REPLAYS && failures.filter(Boolean).length * 2 > failures.length;
}

/** How long after probe number `probes` the next may go. */
export function probeWait({ recoveredAfter }: ReplayRule, probes: number): number {
  return recoveredAfter * 2 ** Math.min(Math.max(0, probes - 1), MOST_DOUBLINGS);
}

/** Call it when an attempt has failed, with that attempt as `last`. */
export async function backOffIfFailing(
  trx: Writing,
  rule: ReplayRule,
  state: RuleState,
  last: RuleLetter,
  now: number,
): Promise<void> {
  if (state.backing_off_at !== null) return;
  const recent = { since: Math.max(state.resumed_at, now - RECENT_MS), limit: MOST_REPLAYS };
  // The very latest replays may still be on their way, so those just before the failure are looked at too.
  if (
    !isOutage(await latestAttempts(trx, rule, recent)) &&
    !isOutage(await latestAttempts(trx, rule, { ...recent, last }))
  )
    return;
  state.backing_off_at = now;
  state.probes = 0;
  state.probe_id = null;
  state.next_job_at = Math.max(state.next_job_at, now + probeWait(rule, 0));
  await logRule(trx, rule, "rule-backing-off");
}

/** A probe has recovered. */
export async function endBackOff(trx: Writing, rule: ReplayRule, state: RuleState, now: number): Promise<void> {
  state.backing_off_at = null;
  state.probe_id = null;
  state.resumed_at = now;
  state.next_job_at = now;
  await logRule(trx, rule, "rule-back-off-ended");
}

export async function logRule(
  trx: Writing,
  rule: ReplayRule,
  kind: string,
  actor: Actor = actorOf(rule),
): Promise<void> {
  const queue = rule.queues.length === 1 ? rule.queues[0] : undefined;
  await recordAction(trx, { actor, kind, vhost: rule.vhost, queue, detail: { rule: rule.name } });
}
