import { messageOf } from "../errors.js";
import { carries, deathsInQueue } from "../operations/replay/second-deaths.js";
import { QueueStore } from "../operations/store/queue.js";
import type { BrokerSession } from "../queue/session.js";
import { pause } from "../waiting.js";
import type { JobJournal } from "./journal.js";

const POLL_MS = 100;
/** Consumers are taken to be through once no depth has changed for this long. */
const QUIET_MS = 1500;
const LONGEST_WAIT_MS = 10_000;
const LONGEST_SEARCH_MS = 20_000;

/**
 * Counts the second deaths of a replay from a live queue, where no archiver will link them to the job. It runs after
 * the last message has gone, so a search that fails or is cut short does not fail the job: it leaves `deathsCountedAt`
 * unset.
 */
export async function countDeathsAtEnd(session: BrokerSession, journal: JobJournal, stop: AbortSignal): Promise<void> {
  const { queue } = journal.record.request;
  const targets = journal.tally.details().destinations.flatMap((to) => (to.replayed > 0 && to.queue) || []);
  let found = 0;
  let isWhole = true;
  try {
    await waitForConsumers(session, queue, targets, stop);
    const startedAt = Date.now();
    const signal = AbortSignal.any([stop, AbortSignal.timeout(LONGEST_SEARCH_MS)]);
    const deaths = deathsInQueue(session, new QueueStore(session, queue), signal, () => {
      isWhole = false;
    });
    await deaths.search((message) => void (carries(message, journal.replayId) && found++));
    if (isWhole && !signal.aborted) journal.state.deathsCountedAt = startedAt;
  } catch (error) {
    if (!stop.aborted)
      session.warnings.add(`"${queue}" could not be searched for messages that died again. ${messageOf(error)}`);
  }
  journal.noteDeaths(found);
}

async function waitForConsumers(
  session: BrokerSession,
  dlq: string,
  targets: readonly string[],
  signal: AbortSignal,
): Promise<void> {
  const deadline = performance.now() + LONGEST_WAIT_MS;
  let last = { depths: "", at: 0 };
  while (!signal.aborted && performance.now() < deadline) {
    const counts = [];
    for (const target of targets) counts.push(await session.counts(target));
    if (targets.length > 0 && counts.every(({ consumers }) => consumers === 0)) return;
    const depths = [await session.counts(dlq), ...counts].map(({ ready }) => ready).join();
    if (depths !== last.depths) last = { depths, at: performance.now() };
    else if (performance.now() - last.at >= QUIET_MS) return;
    await pause(POLL_MS, signal);
  }
}
