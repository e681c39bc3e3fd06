import { hasCode, LazaretError } from "../errors.js";
import { ExportWriter, type Sink } from "../queue/export-file.js";
import { type PeekReport, peek } from "./peek.js";
import { Plan, planning } from "./plan.js";
import { type Controls, type Filter, select } from "./select.js";
import type { DeadLetter, Range, Store } from "./store/store.js";

/** `selected` is always `discarded + failed + skipped`. */
export interface DiscardReport {
  queue: string;
  /** How many messages were there at the start. */
  total: number;
  selected: number;
  discarded: number;
  /** Stayed, because the copy could not be written or the message could no longer be acked. */
  failed: number;
  /** Was not reached, or had gone by then. */
  skipped: number;
  /** Why the run ended before it had seen all that it should, if it did. */
  stopped: string | null;
  warnings: string[];
  /** In the archive: the id by which it can be undone. Null where nothing was discarded. */
  actionId?: string | null;
}

/** What a discard would remove. */
export interface DiscardPlan {
  plan: Plan;
  report: PeekReport;
}

/** A dry run: it removes nothing and holds nothing afterwards. */
export async function planDiscard(store: Store, filter: Filter, controls: Controls): Promise<DiscardPlan> {
  const plan = new Plan();
  const adding = planning(filter, (item) => plan.add(item));
  return { plan, report: await peek(store, adding, controls) };
}

/** Removes the messages of a plan, and none that have arrived since. */
export async function discardPlanned(
  store: Store,
  { plan, report: planned }: DiscardPlan,
  state: Range["state"],
  copy: Sink | undefined,
  controls: Controls,
): Promise<DiscardReport> {
  const report = await discard(store, plan.filter(store.queue, state, store.formats), copy, controls);
  const skipped = plan.size - report.discarded - report.failed;
  const stopped = report.stopped ?? planned.stopped ?? whyLeft(store, skipped);
  return { ...report, total: planned.total, selected: plan.size, skipped, stopped, warnings: planned.warnings };
}

/** Removes the selected messages, each only after `copy` has taken it. The archive needs no copy: it keeps their bytes. */
export async function discard(
  store: Store,
  filter: Filter,
  copy: Sink | undefined,
  controls: Controls,
): Promise<DiscardReport> {
  const { queue } = store;
  if (!copy && store.kind === "queue") {
    throw new LazaretError("INVALID_INPUT", `A discard from "${queue}" needs a file for the copy.`);
  }
  const writer = copy && new ExportWriter<DeadLetter>(copy, store);
  const unwritable = new AbortController();
  let [tried, discarded] = [0, 0];
  const remove = async (written: Promise<DeadLetter[]> | DeadLetter[]): Promise<void> => {
    const letters = await Promise.resolve(written).catch((error: unknown) => {
      if (!hasCode(error, "UNSAFE")) throw error;
      unwritable.abort(error.message);
      return [];
    });
    tried += letters.length;
    discarded += await store.remove(letters);
  };
  const options = {
    ...controls,
    signal: AbortSignal.any([unwritable.signal, ...(controls.signal ? [controls.signal] : [])]),
    // Also after an early stop, the copy is whole: it holds all that was removed.
    beforeClose: async (hasFailed: boolean): Promise<void> => {
      if (writer && !hasFailed && !unwritable.signal.aborted) await remove(writer.end(true));
    },
  };
  const { total, selected, stopped, warnings } = await select(store, filter, options, (batch) => {
    const letters = batch.map(({ letter }) => letter);
    return remove(writer?.add(letters) ?? letters);
  }).catch((error: unknown) => {
    if (store.kind === "archive" || !hasCode(error, "UNREACHABLE")) throw error;
    const state = `Each message is in "${queue}", in the copy, or in both. Run the discard again to go on.`;
    throw new LazaretError("UNREACHABLE", `${error.message}\n${state}`, { cause: error });
  });
  const skipped = store.kind === "archive" ? tried - discarded : 0;
  const why: string | null = unwritable.signal.reason ?? stopped ?? whyLeft(store, skipped);
  return { queue, total, selected, discarded, failed: selected - discarded - skipped, skipped, stopped: why, warnings };
}

function whyLeft({ kind }: Store, skipped: number): string | null {
  if (skipped === 0) return null;
  if (kind === "archive") return `${skipped} were no longer open, and were left.`;
  return `${skipped} ${skipped === 1 ? "message" : "messages"} left the queue after the plan was made.`;
}
