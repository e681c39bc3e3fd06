import { arrivalsAfter, newestLetter } from "../archive/jobs.js";
import { fewEnoughToRead, readLetters } from "../archive/read.js";
import { hasCode } from "../errors.js";
import type { WireMessage } from "../message/message.js";
import { carries, returnsTo, type SecondDeaths } from "../operations/replay/second-deaths.js";
import type { Inspector } from "../queue/inspector.js";
import type { BrokerSession } from "../queue/session.js";
import type { JobJournal } from "./journal.js";

/** Where a job's messages turn up if they die again. Each search also tells the books how many have. */
export function returnsOfJob(
  books: JobJournal,
  session: BrokerSession,
  inspector: Inspector,
  signal: AbortSignal,
): SecondDeaths {
  const { request, replayId } = books.record;
  const returns =
    request.from === "archive"
      ? returnsToArchive(books, session, inspector, signal)
      : returnsTo(session, inspector, request.queue, signal);
  return {
    ...returns,
    async search(visit) {
      let ours = 0;
      await returns.search((message) => {
        if (carries(message, replayId)) ours++;
        visit(message);
      });
      books.standing.diedAgain = Math.max(books.standing.diedAgain, Math.min(ours, books.tally.counts.replayed));
    },
  };
}

/** A second death is in the DLQ until an archiver takes it, and in the archive from then on, so this looks at both. */
function returnsToArchive(
  books: JobJournal,
  session: BrokerSession,
  inspector: Inspector,
  signal: AbortSignal,
): SecondDeaths {
  const { archive, record } = books;
  const { vhost, queue } = record.request;
  const since = record.newestLetter;
  const counts = (): Promise<{ ready: number; consumers: number }> =>
    session.counts(queue).catch((error: unknown) => {
      if (!hasCode(error, "NOT_FOUND")) throw error;
      session.warnings.add(`"${queue}" no longer exists, so a second death is seen only if it reaches the archive.`);
      return { ready: 0, consumers: 0 };
    });

  async function searchArchive(visit: (message: WireMessage) => void): Promise<void> {
    for await (const ids of arrivalsAfter(archive, vhost, since)) {
      while (ids.length > 0 && !signal.aborted) {
        const some = ids.splice(0, (await fewEnoughToRead(archive.db, ids)).length);
        for (const { original, message } of await readLetters(archive.db, some)) visit(original ?? message);
      }
      if (signal.aborted) return;
    }
  }

  return {
    countsSource: false,
    depth: async () => (await counts()).ready + (await newestLetter(archive.db)) - since,
    // A search misses what an archiver has in hand, and its commit leaves the sum as it was.
    stamp: async () => `${(await counts()).ready} ${await newestLetter(archive.db)}`,
    async search(visit) {
      const { ready, consumers } = await counts();
      // What an archiver takes from under the scan is not missed: the archive is searched afterwards.
      const onShortfall = consumers > 0 ? () => {} : undefined;
      if (ready > 0) await returnsTo(session, inspector, queue, signal, onShortfall).search(visit);
      await searchArchive(visit);
    },
  };
}
