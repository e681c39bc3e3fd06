import type { Archive } from "../archive/database.js";
import { authorizeChange, type Caller } from "../auth/caller.js";
import { LazaretError } from "../errors.js";
import type { MessageFormats } from "../message/formats.js";
import { type Operations, operationsOn, type ReplayRequest } from "../operations/operations.js";
import { checkFewGroups } from "../operations/replay/canaries.js";
import type { ReplayControls } from "../operations/replay/engine.js";
import { type PlannedReplay, withReplayState } from "../operations/replay/from-queue.js";
import { INTERRUPTED, type ReplayReport } from "../operations/replay/report.js";
import type { ReplayPace } from "../operations/replay/request.js";
import type { BrokerAccess } from "../queue/session.js";
import { changeRecord, readRecord } from "./job.js";
import { LEASE_MS, recoverJobs } from "./lease.js";
import { removeJob, removeOldJobs } from "./remove.js";
import { cancel, create, finalReport, start } from "./transitions.js";
import { work } from "./worker.js";

/** The operations of a command or a program that has an archive. Its replays from there are jobs that it runs itself. */
export async function operationsWithArchive(
  archive: Archive,
  broker: BrokerAccess,
  caller: Caller,
  formats?: MessageFormats,
): Promise<Operations> {
  // No service may be running to free the letters of a replay that was killed.
  await recoverJobs(archive);
  const operations: Operations = operationsOn(broker, caller, {
    archive,
    formats,
    planJob: (request, controls) => planJob(archive, operations, caller, request, controls),
  });
  return operations;
}

/** A job that runs while somebody waits. An outage ends it, and so does the signal. */
async function planJob(
  archive: Archive,
  operations: Operations,
  caller: Caller,
  request: ReplayRequest,
  controls: ReplayControls,
): Promise<PlannedReplay> {
  await removeOldJobs(archive);
  const { id } = await create(archive, request, caller.name, true);
  let isStarted = false;
  const close = async (): Promise<void> => {
    if (!isStarted) await removeJob(archive, id);
  };

  async function execute(pace: ReplayPace, controls: ReplayControls): Promise<ReplayReport> {
    authorizeChange(caller, request);
    await changeRecord(archive, id, async (record, trx) => {
      await start(record, trx, pace, caller);
      // Covers a death before the worker has its own lease.
      record.leaseUntil = Date.now() + LEASE_MS;
    });
    isStarted = true;
    await work(id, { ...controls, archive, operations }).catch(async (error: unknown) => {
      const { report } = (await readRecord(archive.db, id)).journal;
      throw withReplayState(error, `the archive of "${request.queue}"`, report?.replayed ?? 0);
    });
    const record = await changeRecord(archive, id, async (record, trx) => {
      if (record.isForeground && record.state === "running") await cancel(record, trx, caller.name);
    });
    const { plan, report } = record.journal;
    const paused = `Job ${id} was paused in the service, and goes on there when it is resumed.`;
    const final = record.finishedAt !== null && report ? report : finalReport(record, INTERRUPTED, paused);
    return { ...final, warnings: [...new Set([...(plan?.report.warnings ?? []), ...final.warnings])] };
  }

  try {
    await work(id, { ...controls, archive, operations });
    const { plan } = (await readRecord(archive.db, id)).journal;
    if (!plan) controls.signal?.throwIfAborted();
    if (!plan) throw new LazaretError("CLOSED", `Job ${id} on "${request.queue}" was cancelled. Nothing was replayed.`);
    if (request.canary) checkFewGroups(plan.canaries);
    return { ...plan, execute, close };
  } catch (error) {
    await close();
    throw error;
  }
}
