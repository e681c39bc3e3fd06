import { type Item, releaseLetters } from "../archive/jobs.js";
import { CanaryMonitor } from "../operations/replay/canary-monitor.js";
import type { SkipReason } from "../operations/replay/report.js";
import type { ReplayControls } from "../operations/replay/request.js";
import { ReplayRun } from "../operations/replay/run.js";
import { canaryMarks, notSent, waitProgress, warnOfBlindSpot } from "../operations/replay/send-canaries.js";
import { passes } from "../operations/replay/verdict.js";
import type { BrokerAccess } from "../queue/session.js";
import type { Wanted } from "./draw.js";
import { drawFromArchive } from "./from-archive.js";
import { drawFromQueue } from "./from-queue.js";
import type { JobJournal } from "./journal.js";
import { canariesOf, replayRequestOf, type StoredCanary } from "./record.js";
import { returnsOfJob } from "./returns.js";
import type { Ending } from "./transitions.js";

export interface JobControls extends ReplayControls {
  signal: AbortSignal;
}

const UNTRIED: SkipReason = {
  reason: "canary",
  detail: "None of its group could be sent when the plan was made, so the group has no canary. Plan again.",
};

/** Takes a job up where its books stand. Gives its ending, or `undefined` where the signal stopped it first. */
export async function send(
  books: JobJournal,
  broker: BrokerAccess,
  controls: JobControls,
): Promise<Ending | undefined> {
  const { record, standing, tally } = books;
  const { signal } = controls;
  const canaries = canariesOf(record, standing);
  const onProgress: ReplayControls["onProgress"] = (progress) => {
    standing.progress.waitingFor = progress.waitingFor ?? null;
    controls.onProgress?.(progress);
  };
  const { stopped } = await ReplayRun.start(
    broker,
    {
      request: replayRequestOf(record.request),
      controls: { ...controls, onProgress },
      dryRun: false,
      resumable: { id: record.replayId, tally },
      returnsOf: (session, inspector) => returnsOfJob(books, session, inspector, signal),
    },
    async (run) => {
      books.warnings = run.session.warnings;
      standing.problem = null;
      // An outage can have cut the last stretch off before it let its letters go.
      await books.save((_, trx) => releaseLetters(trx, record.id));
      if (canaries.some(({ verdict }) => verdict === null)) await judgeCanaries(run, books, canaries);
      if (signal.aborted) return;
      const held = canaries.filter(({ verdict }) => verdict === null || !passes(verdict));
      const heldGroups = new Set(held.map(({ group }) => group.id));
      const count = held.reduce((rest, { pending }) => rest - pending, standing.progress.total - tally.counts.selected);
      const judged = new Set(canaries.map(({ group }) => group.id));
      const holdBack = (item: Item): SkipReason | undefined =>
        record.request.canary && !judged.has(item.group_id) ? UNTRIED : undefined;
      if (count > 0) await pass(run, books, { count, wants: (item) => !heldGroups.has(item.group_id) }, { holdBack });
    },
  );
  if (signal.aborted) return undefined;
  return { state: stopped === null ? "done" : "stopped", problem: stopped };
}

interface Following {
  holdBack?(item: Item): SkipReason | undefined;
  marksFor?(item: Item): Record<string, string | undefined>;
  onOutcome?(item: Item, stay?: SkipReason): void;
}

async function pass(run: ReplayRun, books: JobJournal, wanted: Wanted, following: Following = {}): Promise<void> {
  const { itemOf, marksFor, ...mode } =
    books.record.request.from === "archive"
      ? drawFromArchive(books, wanted, run.controls.signal)
      : await drawFromQueue(books, wanted);
  const settle = (item: Item, stay?: SkipReason): void => {
    books.settle(item, stay);
    following.onOutcome?.(item, stay);
  };
  await run.pass({
    ...mode,
    holdBack: (letter) => following.holdBack?.(itemOf(letter)),
    marksFor: (letter) => ({ ...marksFor?.(letter), ...following.marksFor?.(itemOf(letter)) }),
    onReplayed: (letter) => settle(itemOf(letter)),
    onStay: (letter, stay) => settle(itemOf(letter), stay),
  });
  await books.save();
}

/**
 * Sends the canaries that have not gone, and waits for those without a verdict. A wait that was cut off begins again
 * in full: while the broker was away, a canary's retries were too.
 */
async function judgeCanaries(run: ReplayRun, books: JobJournal, canaries: readonly StoredCanary[]): Promise<void> {
  const { replayId, startedAt } = books.record;
  const { signal, onCanaries, onProgress } = run.controls;
  const trial = await CanaryMonitor.open(run.session, { id: replayId, since: new Date(startedAt ?? 0) });
  try {
    const unsent = canaries.filter(({ sentAt, verdict }) => sentAt === null && verdict === null);
    if (unsent.length > 0) await launch(run, books, trial, unsent);
    if (signal?.aborted) return;
    const flying = canaries.filter(({ verdict }) => verdict === null);
    if (flying.length > 0) onCanaries?.(flying);
    warnOfBlindSpot(run);
    const judgements = await trial.judge(flying, run.returns, {
      signal,
      onWait: (waiting, remainingMs) => onProgress?.(waitProgress(flying.length, waiting, remainingMs)),
      onStanding(id, standing) {
        const news =
          "verdict" in standing
            ? { ...standing, deadline: null }
            : { deadline: Math.round(Date.now() + standing.remainingMs) };
        Object.assign(flying.find((canary) => canary.id === id) ?? {}, news);
      },
    });
    for (const [index, canary] of flying.entries()) Object.assign(canary, judgements[index], { deadline: null });
    await books.save();
    if (signal?.aborted) return;
    onCanaries?.(canaries);
    await trial.conclude();
  } finally {
    await trial.close();
  }
}

/** Where the planned message has gone, the next one of its group goes in its place. */
async function launch(
  run: ReplayRun,
  books: JobJournal,
  trial: CanaryMonitor,
  unsent: readonly StoredCanary[],
): Promise<void> {
  const byGroup = new Map(unsent.map((canary) => [canary.group.id, canary]));
  const awaited = new Map(byGroup);
  const wanted: Wanted = {
    count: unsent.length,
    wants: (item) => item.position >= (awaited.get(item.group_id)?.position ?? Number.POSITIVE_INFINITY),
    onTaken: (item) => awaited.delete(item.group_id),
  };
  await pass(run, books, wanted, {
    marksFor: (item) => canaryMarks(byGroup.get(item.group_id)?.id, trial),
    onOutcome(item, stay) {
      const outcome = stay ? notSent(stay.detail) : { sentAt: Date.now() };
      Object.assign(byGroup.get(item.group_id) ?? {}, { messageId: item.message_id, ...outcome });
    },
  });
  if (run.controls.signal?.aborted) return;
  for (const canary of awaited.values()) Object.assign(canary, notSent(run.stopped ?? "None of its group is left."));
}
