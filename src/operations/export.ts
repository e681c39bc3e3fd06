import { ExportWriter, type Origin, type Sink } from "../queue/export-writer.js";
import { Inspector } from "../queue/inspector.js";
import { Scan } from "../queue/scan.js";
import { type BrokerAccess, BrokerSession } from "../queue/session.js";
import type { Source } from "../queue/source.js";
import { unknownIfHeld } from "../queue/unseen.js";
import { type Choice, type SiftControls, sift } from "./export/sift.js";
import type { Filter } from "./filter/filter.js";

export interface ExportReport {
  queue: string;
  /** How many messages were there at the start. */
  total: number;
  exported: number;
  /** Why the scan ended before it had seen all that it should, if it did. */
  stopped: string | null;
  warnings: string[];
}

/** Writes the selected messages of a queue to `sink`, and leaves them all in the queue. */
export function exportQueue(
  broker: BrokerAccess,
  queue: string,
  selection: Filter,
  sink: Sink,
  controls: SiftControls = {},
): Promise<ExportReport> {
  return BrokerSession.run(broker, "lazaret export", async (session) => {
    const scan = await Scan.open(session, new Inspector(session, broker.management), queue, {
      signal: controls.signal,
      checksHeld: true,
    });
    const report = await exportFrom(scan, { vhost: session.reader.address.vhost, queue }, selection, sink, controls);
    session.checkConnected();
    if (report.stopped === null) selection.assertDecided();
    // Whoever exports and then purges has to know, even where nothing points to another reader.
    if (scan.outOfReach === undefined) session.warnings.add(unknownIfHeld(queue));
    return { ...report, warnings: [...session.warnings, ...selection.warnings()] };
  });
}

/** `exportQueue` over any source, which it closes, also when the sink fails. */
export async function exportFrom(
  source: Source,
  origin: Origin,
  choice: Choice,
  sink: Sink,
  controls: SiftControls = {},
): Promise<Omit<ExportReport, "warnings">> {
  const writer = new ExportWriter(sink, origin);
  let stopped: string | null;
  try {
    stopped = await sift(source, choice, controls, async (letters) => {
      // A message near its delivery limit must not wait in our hands for a slow reader.
      await source.leave(letters);
      await writer.add(letters);
    });
  } finally {
    await source.close();
  }
  await writer.end(stopped === null);
  return { queue: origin.queue, total: source.total + (source.outOfReach ?? 0), exported: writer.written, stopped };
}
