import { parseAddress } from "../../amqp/address.js";
import type { Archive } from "../../archive/database.js";
import { LazaretError } from "../../errors.js";
import type { QueueKnowledge } from "../../queue/inspector.js";
import type { BrokerAccess } from "../../queue/session.js";
import { AttemptCounter, attemptsAllowed, describeStop } from "../archiver/attempts.js";
import type { Filter } from "../filter/filter.js";
import { type PeekControls, type PeekReport, peek } from "../peek.js";

/** `peek` for the service. Fails with UNSAFE, and touches no message, once too many in a row have broken off. */
export async function countedPeek(
  archive: Archive,
  broker: BrokerAccess,
  queue: string,
  selection: Filter,
  controls: PeekControls,
): Promise<PeekReport> {
  const counter = new AttemptCounter(archive, { vhost: parseAddress(broker.url).vhost, queue, reader: "look" });
  /** Set once a counted scan has ended in order. */
  let ended: QueueKnowledge | undefined;
  async function countRead(knowledge: QueueKnowledge): Promise<() => void> {
    const allowed = attemptsAllowed(knowledge);
    if (!Number.isFinite(allowed)) return () => {};
    if (!(await counter.begin(allowed))) {
      const isBusy = `Somebody is looking at "${queue}". Try again in a moment.`;
      throw new LazaretError("UNSAFE", counter.stop ? describeStop(counter.stop) : isBusy);
    }
    return () => {
      ended = knowledge;
    };
  }
  try {
    const report = await peek({ ...broker, countRead }, queue, selection, controls);
    const knowledge = ended;
    if (knowledge && report.stopped === null) await archive.write((trx) => counter.recordProgress(trx, knowledge));
    return report;
  } finally {
    if (ended) await counter.end();
  }
}
