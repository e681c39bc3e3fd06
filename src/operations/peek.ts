import { Examined } from "../message/examined.js";
import type { Group } from "../message/group.js";
import { Inspector } from "../queue/inspector.js";
import { Scan } from "../queue/scan.js";
import { type BrokerAccess, BrokerSession } from "../queue/session.js";
import { type Source, whyIncomplete } from "../queue/source.js";
import type { Filter } from "./filter/filter.js";

export interface GroupCount extends Group {
  count: number;
  /** The earliest and latest time of failure among its messages. */
  firstAt: string | null;
  lastAt: string | null;
}

export interface PeekReport {
  queue: string;
  /** How many messages were there at the start. */
  total: number;
  scanned: number;
  selected: number;
  /** Not selected, because the filter does not apply to them. */
  undecided: number;
  /** The largest first. */
  groups: GroupCount[];
  /** Selected messages that are in none of `groups`, because there were too many of those. */
  ungrouped: number;
  /** Why the scan ended before it had seen all that it should, if it did. */
  stopped: string | null;
  warnings: string[];
}

export interface PeekControls {
  signal?: AbortSignal;
  onProgress?(progress: { done: number; total: number }): void;
  /** Gets the selected messages, batch by batch, when they are safely left. The scan waits for it. */
  onMessages?(messages: readonly Examined[]): void | Promise<void>;
}

export const MAX_GROUPS = 10_000;

/** Looks at what a queue holds now, and leaves it all there. */
export function peek(
  broker: BrokerAccess,
  queue: string,
  selection: Filter,
  controls: PeekControls = {},
): Promise<PeekReport> {
  return BrokerSession.run(broker, "lazaret peek", async (session) => {
    const scan = await Scan.open(session, new Inspector(session, broker.management), queue, {
      signal: controls.signal,
      checksHeld: true,
    });
    const report = await peekAt(scan, queue, selection, controls);
    session.checkConnected();
    return { ...report, warnings: [...session.warnings, ...report.warnings] };
  });
}

/** `peek` over any source, which it closes. */
export async function peekAt(
  source: Source,
  queue: string,
  selection: Filter,
  { signal, onProgress, onMessages }: PeekControls,
): Promise<PeekReport> {
  const { total } = source;
  const limit = selection.limit ?? Number.POSITIVE_INFINITY;
  const groups = new Map<string, GroupCount>();
  let [scanned, selected, ungrouped] = [0, 0, 0];
  try {
    while (selected < limit && !signal?.aborted) {
      // Batches grow with the number passed over, or a filter with a small limit would read one message at a time.
      const batch = await source.next(Math.max(limit - selected, scanned - selected));
      if (batch.length === 0) break;
      await source.leave(batch);
      const chosen: Examined[] = [];
      for (const letter of batch) {
        if (selected + chosen.length >= limit) break;
        const examined = new Examined(letter, queue);
        if (selection.selects(examined)) chosen.push(examined);
        scanned++;
      }
      for (const examined of chosen) if (!count(groups, examined)) ungrouped++;
      selected += chosen.length;
      onProgress?.({ done: scanned, total });
      if (chosen.length > 0) await onMessages?.(chosen);
    }
  } finally {
    await source.close();
  }
  const stopped = selected >= limit ? null : whyIncomplete(source, scanned);
  if (stopped === null) selection.assertDecided();
  return {
    queue,
    total: total + (source.outOfReach ?? 0),
    scanned,
    selected,
    undecided: selection.undecided,
    groups: [...groups.values()].sort((a, b) => b.count - a.count),
    ungrouped,
    stopped,
    warnings: selection.warnings(),
  };
}

function count(groups: Map<string, GroupCount>, { group, time }: Examined): boolean {
  const entry = groups.get(group.id) ?? { ...structuredClone(group), count: 0, firstAt: time, lastAt: time };
  if (entry.count === 0 && groups.size >= MAX_GROUPS) return false;
  groups.set(group.id, entry);
  entry.count++;
  if (time !== null && (entry.firstAt === null || time < entry.firstAt)) entry.firstAt = time;
  if (time !== null && (entry.lastAt === null || time > entry.lastAt)) entry.lastAt = time;
  return true;
}
