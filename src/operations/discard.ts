import { hasCode, LazaretError } from "../errors.js";
import { ExportWriter, type Origin, type Sink } from "../queue/export-writer.js";
import { Census, fingerprint } from "../queue/fingerprint.js";
import { Inspector } from "../queue/inspector.js";
import { Scan } from "../queue/scan.js";
import { type BrokerAccess, BrokerSession } from "../queue/session.js";
import type { Letter, Source } from "../queue/source.js";
import { type Choice, type SiftControls, sift } from "./export/sift.js";
import type { Filter } from "./filter/filter.js";
import { type PeekReport, peek } from "./peek.js";

/** `selected` is always `discarded + failed + skipped`. */
export interface DiscardReport {
  queue: string;
  /** How many messages were there at the start. */
  total: number;
  selected: number;
  discarded: number;
  /** Stayed, because the copy could not be written or the message could no longer be acked. */
  failed: number;
  /** Was planned, and then not reached or no longer found. */
  skipped: number;
  /** Why the run ended before it had seen all that it should, if it did. */
  stopped: string | null;
  warnings: string[];
}

/** What a discard would remove. */
export interface DiscardPlan {
  readonly selection: Filter;
  readonly report: PeekReport;
  readonly selected: Census;
}

/** Removes the selected messages of a queue, each only after `sink` has taken its copy. */
export async function discard(
  broker: BrokerAccess,
  queue: string,
  selection: Filter,
  sink: Sink,
  controls: SiftControls = {},
): Promise<DiscardReport> {
  const report = await discardChosen(broker, queue, selection, sink, controls);
  if (report.stopped === null) selection.assertDecided();
  return { ...report, warnings: [...report.warnings, ...selection.warnings()] };
}

/** A dry run: it removes nothing and holds nothing afterwards. */
export async function planDiscard(
  broker: BrokerAccess,
  queue: string,
  selection: Filter,
  controls: SiftControls = {},
): Promise<DiscardPlan> {
  const selected = new Census();
  const report = await peek(broker, queue, selection, {
    ...controls,
    onMessages: (batch) => {
      for (const { message } of batch) selected.add(fingerprint(message));
    },
  });
  return { selection, report, selected };
}

/** Removes the messages that `plan` selected, and none that have arrived since. */
export async function executeDiscard(
  broker: BrokerAccess,
  plan: DiscardPlan,
  sink: Sink,
  controls: SiftControls = {},
): Promise<DiscardReport> {
  const { queue, selected } = plan.report;
  const awaited = plan.selected.roll();
  // Messages that differ only in a header can share a fingerprint, so the selection is asked again.
  const selects = (letter: Letter): boolean => plan.selection.selects(letter) && awaited.take(fingerprint(letter));
  const report = await discardChosen(broker, queue, { limit: selected, selects }, sink, controls);
  return { ...report, selected, skipped: selected - report.selected };
}

/** `discard` over any source, which it closes. A sink that fails with UNSAFE stops it, and the report says so. */
export async function discardFrom(
  source: Source,
  origin: Origin,
  choice: Choice,
  sink: Sink,
  controls: SiftControls = {},
): Promise<Omit<DiscardReport, "warnings">> {
  const writer = new ExportWriter(sink, origin);
  let [selected, discarded] = [0, 0];
  const remove = (written: readonly Letter[]): void => {
    for (const letter of written) if (letter.ack()) discarded++;
  };
  let stopped: string | null;
  try {
    stopped = await sift(source, choice, controls, async (letters) => {
      selected += letters.length;
      remove(await writer.add(letters));
    });
    // Also after an early stop, the copy holds all that was removed.
    remove(await writer.end(true));
  } catch (error) {
    if (!hasCode(error, "UNSAFE")) throw error;
    stopped = error.message;
  } finally {
    await source.close();
  }
  const counts = { selected, discarded, failed: selected - discarded, skipped: 0 };
  return { queue: origin.queue, total: source.total, ...counts, stopped };
}

function discardChosen(
  broker: BrokerAccess,
  queue: string,
  choice: Choice,
  sink: Sink,
  controls: SiftControls,
): Promise<DiscardReport> {
  return BrokerSession.run(broker, "lazaret discard", async (session) => {
    const scan = await Scan.open(session, new Inspector(session, broker.management), queue, {
      signal: controls.signal,
      checksHeld: true,
    });
    try {
      const report = await discardFrom(scan, { vhost: session.reader.address.vhost, queue }, choice, sink, controls);
      session.checkConnected();
      return { ...report, warnings: [...session.warnings] };
    } catch (error) {
      if (!hasCode(error, "UNREACHABLE")) throw error;
      const state = `Each message is in "${queue}", in the copy, or in both. Run the discard again to go on.`;
      throw new LazaretError("UNREACHABLE", `${error.message}\n${state}`, { cause: error });
    }
  });
}
