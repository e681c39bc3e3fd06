import { BrokerError } from "../../amqp/broker-error.js";
import type { Archive } from "../../archive/database.js";
import type { Stored } from "../../archive/ingest/ingest.js";
import { hasCode, LazaretError } from "../../errors.js";
import { lockForReading } from "../../queue/lock.js";
import { type BrokerAccess, BrokerSession } from "../../queue/session.js";
import type { Controls } from "../select.js";
import { AttemptCounter, describeStop, FAILED_AFTER_MS } from "./attempts.js";
import { Drain, proveArchive } from "./drain.js";

export interface ArchiveReport extends Stored {
  queue: string;
  /** How many messages were there at the start. A few that arrived since may be archived too. */
  total: number;
  /** Why the run ended with some of them still in the queue, if it did. */
  stopped: string | null;
  warnings: string[];
}

const QUIET_MS = 250;
const SILENT_MS = 10_000;
const READ_ADVICE = ". The user needs read permission, and the queue must have no exclusive consumer.";

/** Moves what a queue holds now into the archive. Each message is acked only once it is on disk. */
export async function archiveQueue(
  archive: Archive,
  broker: BrokerAccess,
  queue: string,
  controls: Controls = {},
): Promise<ArchiveReport> {
  await proveArchive(archive, queue);
  return BrokerSession.run(broker, "lazaret archive", async (session) => {
    const release = await lockForReading(session, queue, controls.signal);
    return drainOnce(archive, session, queue, controls).finally(release);
  });
}

async function drainOnce(
  archive: Archive,
  session: BrokerSession,
  queue: string,
  { signal, onProgress }: Controls,
): Promise<ArchiveReport> {
  const counter = new AttemptCounter(archive, { vhost: session.vhost, queue, reader: "archiver" });
  const drain = await Drain.open(archive, session, queue, counter);
  const { total } = drain;
  const sum = { archived: 0, merged: 0 };
  const done = (): number => sum.archived + sum.merged;
  const add = ({ archived, merged }: Stored): void => {
    sum.archived += archived;
    sum.merged += merged;
    onProgress?.({ done: Math.min(total, done()), total });
  };
  let why: string | undefined;
  try {
    let heardAt = performance.now();
    let wasEmpty = false;
    while (done() < total && why === undefined && !counter.stop) {
      const patienceMs = SILENT_MS + (drain.isReading ? 0 : FAILED_AFTER_MS.withConsumer);
      const stored = signal?.aborted ? undefined : await drain.step(QUIET_MS);
      if (stored) {
        add(stored);
        [heardAt, wasEmpty] = [performance.now(), false];
      } else if (signal?.aborted) why = "it was interrupted";
      else if (wasEmpty) why = "another reader took the rest, or they expired";
      else if (performance.now() - heardAt > patienceMs) why = "the queue serves only another consumer";
      // What emptied the queue may still be on its way to us, so listen once more.
      else wasEmpty = (await session.counts(queue)).ready === 0;
    }
    add(await drain.finish());
  } catch (error) {
    if (!(error instanceof LazaretError)) throw error;
    const state = `Archived ${done()} of the ${total} messages in "${queue}". Run it again to go on.`;
    const advice = error instanceof BrokerError && hasCode(error, "ACCESS_REFUSED") ? READ_ADVICE : "";
    throw new LazaretError(error.code, `${error.message}${advice}\n${state}`, { cause: error });
  } finally {
    await drain.close();
  }
  const reason = counter.stop ? describeStop(counter.stop) : `Stopped after ${done()} of ${total} messages: ${why}.`;
  const stopped = done() < total ? reason : null;
  return { queue, total, ...sum, stopped, warnings: [...session.warnings] };
}
