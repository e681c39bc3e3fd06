import type { Archive } from "../archive/database.js";
import { hasCode, LazaretError } from "../errors.js";
import type { ReplayReport } from "../operations/replay/report.js";
import { cutOff } from "../operations/replay/run.js";
import { INTERRUPTED } from "../operations/replay/target.js";
import type { BrokerAccess } from "../queue/session.js";
import { createJob } from "./create.js";
import type { JobPace, JobPlan, JobRequest } from "./job.js";
import { LEASE_MS } from "./lease.js";
import { changeRecord, type JobRecord, readRecord } from "./record.js";
import { removeJob, removeOldJobs } from "./remove.js";
import { finalReport } from "./report.js";
import type { JobControls } from "./send.js";
import { cancel, start } from "./transitions.js";
import { work } from "./worker.js";

/** A job that a command runs while a person waits. An outage ends it, and so does Ctrl-C. */
export class AttendedJob {
  readonly #archive: Archive;
  readonly #broker: BrokerAccess;
  #record: JobRecord;

  private constructor(archive: Archive, broker: BrokerAccess, record: JobRecord) {
    this.#archive = archive;
    this.#broker = broker;
    this.#record = record;
  }

  /** First removes old jobs, since there may be no service to do that. */
  static async create(
    archive: Archive,
    broker: BrokerAccess,
    request: JobRequest,
    actor: string,
  ): Promise<AttendedJob> {
    await removeOldJobs(archive);
    return new AttendedJob(archive, broker, await createJob(archive, request, { actor, attended: true }));
  }

  /** Throws the signal's reason where that stops it. */
  async plan(controls: JobControls): Promise<JobPlan> {
    const { id, request, standing } = await this.#work(controls);
    if (standing.plan) return standing.plan;
    controls.signal.throwIfAborted();
    throw new LazaretError("CLOSED", `Job ${id} on "${request.queue}" was cancelled. Nothing was replayed.`);
  }

  async execute(pace: JobPace, controls: JobControls): Promise<ReplayReport> {
    const { id, actor, request } = this.#record;
    this.#record = await changeRecord(this.#archive, id, async (record, trx) => {
      await start(record, trx, pace, actor);
      // Covers a death before the worker has its own lease.
      record.leaseUntil = Date.now() + LEASE_MS;
    });
    await this.#work(controls).catch((error: unknown) => {
      const replayed = this.#record.standing.report?.replayed ?? 0;
      throw hasCode(error, "UNREACHABLE") ? cutOff(error, `the archive of "${request.queue}"`, replayed) : error;
    });
    const record = await changeRecord(this.#archive, id, async (record, trx) => {
      if (record.attended && record.state === "running") await cancel(record, trx, actor);
    });
    if (record.finishedAt !== null && record.standing.report) return record.standing.report;
    return finalReport(
      record,
      INTERRUPTED,
      `Job ${id} was paused in the service, and goes on there when it is resumed.`,
    );
  }

  /** Removes a plan that was never started. */
  async close(): Promise<void> {
    if (this.#record.startedAt === null) await removeJob(this.#archive, this.#record.id);
  }

  async #work(controls: JobControls): Promise<JobRecord> {
    const { id } = this.#record;
    try {
      await work(id, { ...controls, archive: this.#archive, broker: this.#broker });
    } finally {
      this.#record = await readRecord(this.#archive.db, id);
    }
    return this.#record;
  }
}
