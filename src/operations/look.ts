import type { Archive } from "../archive/database.js";
import type { Place } from "../archive/letter.js";
import { LazaretError } from "../errors.js";
import type { QueueKnowledge } from "../queue/inspector.js";
import type { BrokerAccess } from "../queue/session.js";
import { AttemptCounter, attemptsAllowed, describeStop } from "./archiver/attempts.js";

/** Somebody waits for the answer to a look, so it does not wait long for another reader. */
const LOCK_WAIT_MS = 5000;

/** Runs a service's peek at a live queue. Fails with UNSAFE, and touches no message, once too many in a row have broken off. */
export async function countedLook<Report extends { stopped: string | null }>(
  archive: Archive,
  { vhost, queue }: Place,
  peek: (access: Partial<BrokerAccess>) => Promise<Report>,
): Promise<Report> {
  const counter = new AttemptCounter(archive, { vhost, queue, reader: "look" });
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
    const report = await peek({ countRead, lockWaitMs: LOCK_WAIT_MS });
    const knowledge = ended;
    if (knowledge && report.stopped === null) await archive.write((trx) => counter.recordProgress(trx, knowledge));
    return report;
  } finally {
    if (ended) await counter.end();
  }
}
