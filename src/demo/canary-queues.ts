import { Connection } from "../amqp/connection.js";
import { openArchive } from "../archive/database.js";
import { startedJobs } from "../archive/jobs.js";
import { recordOf } from "../jobs/job.js";
import { CANARY_QUEUE_PREFIX } from "../message/canary.js";
import type { BrokerAccess } from "../queue/session.js";

/**
 * Deletes the canary queues of interrupted replays. The service keeps those for its next start, but the demo has no
 * next start. Call this once the service has closed.
 */
export async function deleteCanaryQueues({ url, tls }: BrokerAccess, db: string): Promise<void> {
  const archive = await openArchive(db);
  const jobs = await startedJobs(archive).finally(() => archive.close());
  if (jobs.length === 0) return;
  const connection = await Connection.open(url, { name: "lazaret demo (cleaning up)", tls });
  try {
    for (const { replayId } of jobs.map(recordOf)) {
      // A user without the right to such a queue never had one.
      await connection.withChannel((channel) => channel.deleteQueue(CANARY_QUEUE_PREFIX + replayId)).catch(() => {});
    }
  } finally {
    await connection.close();
  }
}
