import { formatDuration } from "../../duration.js";
import { HEADER } from "../../message/headers.js";
import { fingerprint } from "../../queue/fingerprint.js";
import type { Letter } from "../../queue/source.js";
import type { Canary } from "./canaries.js";
import { CanaryMonitor } from "./canary-monitor.js";
import type { ReplayProgress } from "./pass.js";
import type { CanaryReport, SkipReason } from "./report.js";
import type { ReplayRun } from "./run.js";
import type { CanaryVerdict, Judgement } from "./verdict.js";

/** The report on a canary that has no verdict yet. */
export function plannedReport({ group, messageId, queue, waitMs }: Canary): CanaryReport {
  return { group, messageId, queue, waitMs, verdict: null, detail: null };
}

/** The headers that make a copy the canary with this id. */
export function canaryMarks(id: string | undefined, trial: CanaryMonitor): Record<string, string | undefined> {
  return { [HEADER.canaryId]: id, [HEADER.canaryReply]: trial.replyQueue };
}

export function notSent(why: string): Judgement {
  return { verdict: "not-consumed", detail: `It could not be sent. ${why}` };
}

/** Why the rest of a group stays. */
export function heldBack(groupId: string, verdict: CanaryVerdict): SkipReason {
  return { reason: "canary", detail: `The canary of group ${groupId} did not pass (${verdict}).` };
}

/** Warns where canaries go to a queue whose dead letters may end up out of sight. */
export function warnOfBlindSpot({ session, request }: ReplayRun): void {
  if (typeof request.to !== "object") return;
  session.warnings.add(
    `A canary's second death is seen only if it returns to "${request.queue}", or a Lazaret consumer reports it.`,
  );
}

/** The progress of a wait for verdicts. */
export function waitProgress(total: number, waiting: number, remainingMs: number): ReplayProgress {
  const detail = `canaries judged; ${formatDuration(Math.ceil(remainingMs / 1000) * 1000)} to wait`;
  return { done: total - waiting, total, detail };
}

/** Sends the canaries, waits for their verdicts and puts those in the run's report. Gives the ones that were counted. */
export async function sendCanaries(run: ReplayRun, canaries: readonly Canary[]): Promise<Canary[]> {
  const { session, controls } = run;
  const reports = new Map(canaries.map((canary) => [canary, plannedReport(canary)]));
  run.canaries.push(...reports.values());
  const trial = await CanaryMonitor.open(session);
  try {
    const awaited = new Set(canaries);
    const taken = new Map<Letter, Canary>();
    const unsent = new Map<Canary | undefined, string>();
    await run.pass({
      limit: canaries.length,
      select(letter) {
        const print = fingerprint(letter);
        const canary = [...awaited].find((candidate) => candidate.print === print);
        if (canary) taken.set(letter, canary);
        return canary !== undefined && awaited.delete(canary);
      },
      marksFor: (letter) => canaryMarks(taken.get(letter)?.id, trial),
      onStay: (letter, { detail }) => unsent.set(taken.get(letter), detail),
    });
    for (const canary of awaited) unsent.set(canary, "It had left the queue.");
    const sent = canaries.filter((canary) => !unsent.has(canary));
    if (sent.length > 0) controls.onCanaries?.(sent.map(plannedReport));
    warnOfBlindSpot(run);

    const judgements = await trial.judge(sent, run.returns, {
      signal: controls.signal,
      onWait: (waiting, remainingMs) => controls.onProgress?.(waitProgress(sent.length, waiting, remainingMs)),
    });
    for (const [canary, report] of reports) {
      const why = controls.signal?.aborted ? undefined : unsent.get(canary);
      Object.assign(report, why ? notSent(why) : judgements[sent.indexOf(canary)]);
    }
    if (!controls.signal?.aborted) controls.onCanaries?.(run.canaries);
    return [...taken.values()];
  } finally {
    await trial.close();
  }
}
