import type { Archive } from "../../archive/database.js";
import { discardLetters } from "../../archive/discard.js";
import type { Sink } from "../../queue/export-writer.js";
import type { Letter } from "../../queue/source.js";
import type { DiscardReport } from "../discard.js";
import type { SiftControls } from "../export/sift.js";
import { exportFrom } from "../export.js";
import type { Filter } from "../filter/filter.js";
import type { PeekReport } from "../peek.js";
import { peekArchived } from "./look.js";
import { ArchiveSource, type Shelf } from "./source.js";
import { storedAs } from "./stored-as.js";

/** The open letters that a discard would close. */
export interface ArchivedDiscardPlan {
  readonly shelf: Shelf;
  readonly report: PeekReport;
  readonly ids: ReadonlySet<string>;
}

export interface ArchivedDiscardReport extends DiscardReport {
  /** By which it can be undone. Null where nothing was discarded. */
  actionId: string | null;
}

export async function planArchivedDiscard(
  archive: Archive,
  shelf: Omit<Shelf, "state">,
  selection: Filter,
  controls: SiftControls = {},
): Promise<ArchivedDiscardPlan> {
  const ids = new Set<string>();
  const report = await peekArchived(archive, shelf, selection, {
    ...controls,
    onMessages: (batch) => {
      for (const { message } of batch) ids.add(storedAs(message)?.id ?? "");
    },
  });
  return { shelf, report, ids };
}

/** Discards the planned letters that are still open. With `copy`, only once that has taken them all. */
export async function executeArchivedDiscard(
  archive: Archive,
  { shelf, report: { queue, total }, ids }: ArchivedDiscardPlan,
  { actor, copy, ...controls }: SiftControls & { actor: string; copy?: Sink },
): Promise<ArchivedDiscardReport> {
  if (copy) {
    const choice = { limit: ids.size, selects: (letter: Letter): boolean => ids.has(storedAs(letter)?.id ?? "") };
    await exportFrom(await ArchiveSource.open(archive, shelf), shelf, choice, copy, controls);
  }
  const isStopped = controls.signal?.aborted === true;
  const { actionId, count } = await discardLetters(archive, isStopped ? [] : [...ids], {
    actor,
    vhost: shelf.vhost,
    queue,
  });
  const skipped = ids.size - count;
  const why = isStopped ? "Stopped before anything was discarded." : `${skipped} were no longer open, and were left.`;
  const counts = { selected: ids.size, discarded: count, failed: 0, skipped };
  return { queue, total, ...counts, stopped: skipped > 0 ? why : null, warnings: [], actionId };
}
