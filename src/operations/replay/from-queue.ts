import { hasCode, LazaretError } from "../../errors.js";
import type { SelectionFilter } from "../filter/filter.js";
import { type LogEntry, withEntries } from "../log-entry.js";
import { checkFewGroups } from "./canaries.js";
import type { ReplayControls, ReplayEngine } from "./engine.js";
import { type Journal, MemoryJournal, type ReplayPreview, reportOf, skipTheRest } from "./journal.js";
import { GONE, INTERRUPTED, type ReplayReport } from "./report.js";
import type { ReplayPace } from "./request.js";

/** A replay that waits for somebody to agree to it. Close it in a `finally`. */
export interface PlannedReplay extends ReplayPreview {
  execute(pace: ReplayPace, controls: ReplayControls): Promise<ReplayReport>;
  close(): Promise<void>;
}

/** A replay from a live queue that runs in this process, and not as a job. */
export interface QueueReplay {
  queue: string;
  canary: boolean | undefined;
  /** Checks the caller's right to change the queue, and gives the action log's entry for the change. */
  authorize(): LogEntry;
  /** Connects, and lets `work` plan or run the replay, with canaries or without. */
  withEngine<T>(
    canary: boolean | undefined,
    journal: Journal,
    controls: ReplayControls,
    work: (engine: ReplayEngine) => Promise<T>,
  ): Promise<T>;
}

/** Sends each selected message as it is read, without a plan. */
export function streamFromQueue(
  replay: QueueReplay,
  filter: SelectionFilter,
  controls: ReplayControls,
): Promise<ReplayReport> {
  return runLogged(replay, new MemoryJournal(), controls, (engine) => engine.stream(filter));
}

/** Reads the queue for a plan, which is kept in memory. Executing it reads the queue again. */
export async function planFromQueue(
  replay: QueueReplay,
  filter: SelectionFilter,
  controls: ReplayControls,
): Promise<PlannedReplay> {
  const journal = new MemoryJournal();
  const { plan, canaries } = await replay.withEngine(replay.canary, journal, controls, (engine) => engine.plan(filter));
  Object.assign(journal.state, { plan, canaries });
  if (replay.canary) checkFewGroups(plan.canaries);
  const execute = ({ canary = replay.canary }: ReplayPace, controls: ReplayControls): Promise<ReplayReport> => {
    if (canary) checkFewGroups(plan.canaries);
    return runLogged({ ...replay, canary }, journal, controls, async (engine) => {
      const stopped = await engine.run();
      const sent = canary ? canaries : [];
      skipTheRest(journal.tally, plan.report.selected, sent, controls.signal?.aborted || stopped ? INTERRUPTED : GONE);
      const warnings = [...plan.report.warnings, ...engine.session.warnings];
      const outcome = { ...plan.report, dryRun: false, stopped: stopped ?? plan.report.stopped, warnings };
      return reportOf(journal.tally, sent, outcome);
    });
  };
  return { ...plan, execute, close: async () => {} };
}

/** The replay is in the action log before `work` sends anything, and gets its count however that ends. */
async function runLogged(
  replay: QueueReplay,
  journal: MemoryJournal,
  controls: ReplayControls,
  work: (engine: ReplayEngine) => Promise<ReplayReport>,
): Promise<ReplayReport> {
  const entry = replay.authorize();
  const { counts } = journal.tally;
  return withEntries([entry], () =>
    replay.withEngine(replay.canary, journal, controls, async (engine) => {
      await entry.begin();
      try {
        return await work(engine);
      } catch (error) {
        throw withReplayState(error, `"${replay.queue}"`, counts.replayed);
      } finally {
        entry.count = counts.replayed;
      }
    }),
  );
}

/** Adds to the error of an outage where the replay stands. `place` is where its messages come from. */
export function withReplayState(error: unknown, place: string, replayed: number): unknown {
  if (!hasCode(error, "UNREACHABLE")) return error;
  const state = `${replayed} messages were replayed and the rest are still in ${place}. Some may be in both places.`;
  return new LazaretError("UNREACHABLE", `${error.message}\n${state} Run the replay again to go on.`, { cause: error });
}
