import type { Archive } from "../../archive/database.js";
import { LazaretError } from "../../errors.js";
import { Inspector } from "../inspector.js";
import { type PeekControls, type PeekReport, peekAt } from "../peek.js";
import { Scan } from "../scan.js";
import type { Selection } from "../selection.js";
import { type BrokerAccess, Session } from "../session.js";
import { AttemptCounter, attemptsAllowed, describeStop } from "./attempts.js";

/** `peek` for the service. Fails with UNSAFE, and touches no message, once too many in a row have broken off. */
export function countedPeek(
  archive: Archive,
  broker: BrokerAccess,
  queue: string,
  selection: Selection,
  controls: PeekControls,
): Promise<PeekReport> {
  return Session.run(broker, "lazaret peek", async (session) => {
    const inspector = new Inspector(session, broker.management);
    const scan = await Scan.open(session, inspector, queue, { signal: controls.signal, checksHeld: true });
    const knowledge = await inspector.queue(queue);
    const allowed = attemptsAllowed(knowledge);
    const counter = new AttemptCounter(archive, { vhost: session.reader.address.vhost, queue, reader: "look" });
    const isCounted = scan.total > 0 && Number.isFinite(allowed);
    try {
      if (isCounted && !(await counter.begin(allowed))) {
        const isBusy = `Somebody is looking at "${queue}". Try again in a moment.`;
        throw new LazaretError("UNSAFE", counter.stop ? describeStop(counter.stop) : isBusy);
      }
      const report = await peekAt(scan, queue, selection, controls);
      session.checkConnected();
      if (isCounted && report.stopped === null) await archive.write((trx) => counter.recordProgress(trx, knowledge));
      return { ...report, warnings: [...session.warnings, ...report.warnings] };
    } finally {
      if (!session.isLost) await counter.end();
    }
  });
}
