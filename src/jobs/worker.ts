import type { Archive } from "../archive/database.js";
import { releaseLetters } from "../archive/jobs.js";
import { hasCode, LazaretError, messageOf } from "../errors.js";
import { attemptsAllowed } from "../operations/archiver/attempts.js";
import type { Operations } from "../operations/operations.js";
import type { ReplayControls, ReplayEngine } from "../operations/replay/engine.js";
import type { Progress } from "../operations/select.js";
import type { QueueKnowledge } from "../queue/inspector.js";
import type { BrokerAccess } from "../queue/session.js";
import { backoff, pause } from "../waiting.js";
import { countDeathsAtEnd } from "./final-count.js";
import { JobJournal } from "./journal.js";
import { endLease } from "./lease.js";
import { removeItems } from "./remove.js";
import { type Ending, end, planned } from "./transitions.js";

export interface WorkerOptions extends ReplayControls {
  archive: Archive;
  operations: Operations;
  /** Called after each commit. */
  onSaved?(): void;
}

/** `undefined`: the signal stopped it first. */
type StepResult = Ending | "planned" | undefined;

const HEARTBEAT_MS = 500;
const LONGEST_RETRY_MS = 5000;

/**
 * Takes a job's lease, and plans it or runs it. It does nothing where the job needs no work or has a worker.
 * An error that ends the job is stored as its problem, and also thrown.
 */
export async function work(id: number, options: WorkerOptions): Promise<void> {
  const journal = await JobJournal.open(options.archive, id, () => options.onSaved?.());
  if (!journal) return;
  let result: StepResult;
  try {
    result = await outlastOutages(journal, options);
  } catch (error) {
    if (error instanceof LazaretError) journal.state.problemCode = error.code;
    result = { state: "failed", problem: messageOf(error) };
    throw error;
  } finally {
    await journal.save(async (record, trx) => {
      await endLease(record, trx);
      if (record.finishedAt !== null || result === undefined) return;
      await (result === "planned" ? planned(record, trx) : end(record, trx, result));
    });
  }
}

/** Waits out outages, unless somebody is waiting for the answer: at a command, or at a plan that is not started. */
async function outlastOutages(journal: JobJournal, options: WorkerOptions): Promise<StepResult> {
  const signal = AbortSignal.any([journal.signal, ...(options.signal ? [options.signal] : [])]);
  let unsaved = new AbortController();
  // Work whose outcomes cannot be stored, and whose lease cannot be renewed, must not go on.
  const heartbeat = setInterval(() => journal.save().catch((error: unknown) => unsaved.abort(error)), HEARTBEAT_MS);
  try {
    for (let failures = 0; !signal.aborted; failures++) {
      const done = journal.tally.counts.selected;
      unsaved = new AbortController();
      try {
        const result = await step(journal, options, AbortSignal.any([signal, unsaved.signal]));
        if (result === undefined) unsaved.signal.throwIfAborted();
        return result;
      } catch (error) {
        if (signal.aborted) break;
        const { isForeground, startedAt } = journal.record;
        if (isForeground || startedAt === null || !hasCode(error, "UNREACHABLE", "BROKER_ERROR")) throw error;
        journal.state.problem = `${error.message} The replay waits, and goes on by itself.`;
        for (const canary of journal.state.canaries) canary.deadline = null;
        if (journal.tally.counts.selected > done) failures = 0;
        await pause(backoff(failures, LONGEST_RETRY_MS), signal);
      }
    }
    return undefined;
  } finally {
    clearInterval(heartbeat);
  }
}

/** Plans the job afresh, or resumes it from its saved progress, on one connection to the broker. */
function step(journal: JobJournal, options: WorkerOptions, signal: AbortSignal): Promise<StepResult> {
  const { archive, operations } = options;
  const { state } = journal;
  const { id, request, isForeground } = journal.record;
  const isPlanning = journal.record.state === "planning";

  function onProgress(progress: Progress): void {
    if (isPlanning) state.progress = { done: progress.done, total: progress.total, waitingFor: null };
    else state.progress.waitingFor = progress.waitingFor ?? null;
    options.onProgress?.(progress);
  }

  async function plan(engine: ReplayEngine): Promise<StepResult> {
    await journal.save();
    if (!(await removeItems(archive, id, signal))) return undefined;
    state.span = [0, 0];
    const result = await engine.plan(await operations.replayFilter(request));
    if (signal.aborted) return undefined;
    Object.assign(state, result, { problem: null });
    return "planned";
  }

  async function run(engine: ReplayEngine): Promise<StepResult> {
    journal.warnings = engine.session.warnings;
    state.problem = null;
    // An outage can have cut the last step off before it let its letters go.
    await journal.save((_, trx) => releaseLetters(trx, id));
    const stopped = await engine.run();
    if (request.from === "queue" && stopped === null && journal.tally.counts.replayed > 0 && !signal.aborted) {
      await countDeathsAtEnd(engine.session, journal, signal);
    }
    return signal.aborted ? undefined : { state: stopped === null ? "done" : "stopped", problem: stopped };
  }

  const access: Partial<BrokerAccess> = { countRead: (knowledge) => countRead(journal, knowledge) };
  if (!isForeground) {
    access.lockWaitMs = Number.POSITIVE_INFINITY;
    access.onLockWait = (notice) => {
      state.problem = notice;
    };
  }
  const controls = { signal, onProgress, onCanaries: options.onCanaries };
  return operations.withEngine(request, journal, controls, isPlanning ? plan : run, access);
}

/** A scan that breaks off uses up a delivery of what it held, so a job does not try again for ever. */
async function countRead(journal: JobJournal, knowledge: QueueKnowledge): Promise<() => void> {
  const { state, record } = journal;
  const broken = state.brokenReads ?? 0;
  if (broken >= attemptsAllowed(knowledge)) {
    throw new LazaretError(
      "UNSAFE",
      `Reading "${record.request.queue}" keeps breaking off, and each try brings a message nearer to the queue's ` +
        "delivery limit. Check the link to the broker and the process's memory, and then plan the replay again.",
    );
  }
  state.brokenReads = broken + 1;
  await journal.save();
  return () => {
    state.brokenReads = 0;
  };
}
