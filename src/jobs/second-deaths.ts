import type { Archive } from "../archive/database.js";
import { arrivalsAfter, newestLetter } from "../archive/jobs.js";
import { fewEnoughToRead, readLetters } from "../archive/read.js";
import { hasCode } from "../errors.js";
import { carries, deathsInQueue, type SecondDeaths } from "../operations/replay/second-deaths.js";
import { QueueStore } from "../operations/store/queue.js";
import type { Store } from "../operations/store/store.js";
import type { BrokerSession } from "../queue/session.js";
import type { JobRecord } from "./job.js";

interface Search {
  session: BrokerSession;
  store: Store;
  signal: AbortSignal | undefined;
}

/** Where a job's messages turn up if they die again. Each search also tells `onCounted` how many have. */
export function secondDeathsOf(
  archive: Archive,
  record: JobRecord,
  search: Search,
  onCounted: (count: number) => void,
): SecondDeaths {
  const { session, store, signal } = search;
  const deaths =
    store.kind === "archive"
      ? deathsInArchive(archive, record.newestLetter, search)
      : deathsInQueue(session, store, signal);
  return {
    ...deaths,
    async search(visit) {
      let ours = 0;
      await deaths.search((message) => {
        if (carries(message, record.replayId)) ours++;
        visit(message);
      });
      onCounted(ours);
    },
  };
}

/** A second death is in the DLQ until an archiver takes it, and in the archive from then on, so this looks at both. */
function deathsInArchive(archive: Archive, after: number, { session, store, signal }: Search): SecondDeaths {
  const { vhost, queue } = store;
  const counts = (): Promise<{ ready: number; consumers: number }> =>
    session.counts(queue).catch((error: unknown) => {
      if (!hasCode(error, "NOT_FOUND")) throw error;
      session.warnings.add(`"${queue}" no longer exists, so a second death is seen only if it reaches the archive.`);
      return { ready: 0, consumers: 0 };
    });
  return {
    countsSource: false,
    depth: async () => (await counts()).ready + (await newestLetter(archive.db)) - after,
    // A search misses what an archiver holds, and its commit leaves the sum as it was.
    stamp: async () => `${(await counts()).ready} ${await newestLetter(archive.db)}`,
    async search(visit) {
      const { ready, consumers } = await counts();
      // What an archiver takes from under the scan is not missed: the archive is searched afterwards.
      const onShortfall = consumers > 0 ? () => {} : undefined;
      if (ready > 0) await deathsInQueue(session, new QueueStore(session, queue), signal, onShortfall).search(visit);
      for await (const ids of arrivalsAfter(archive, vhost, after)) {
        while (ids.length > 0 && !signal?.aborted) {
          const some = ids.splice(0, (await fewEnoughToRead(archive.db, ids)).length);
          for (const { original, message } of await readLetters(archive.db, some)) visit(original ?? message);
        }
        if (signal?.aborted) return;
      }
    },
  };
}
