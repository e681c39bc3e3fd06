import type { Archive, Writing } from "../archive/database.js";
import { rowId } from "../archive/letter.js";
import { LazaretError } from "../errors.js";
import type { BrokerAccess } from "../queue/session.js";
import { Condition } from "../waiting.js";
import { createJob } from "./create.js";
import type { Job, JobPace, JobRequest } from "./job.js";
import { wantsWork } from "./journal.js";
import { recoverJobs } from "./lease.js";
import { countDiedAgain, type MessagePage, type MessageQuery, messagesOf } from "./messages.js";
import { changeRecord, type JobRecord, jobOf, readRecord, recordOf } from "./record.js";
import { removeOldJobs } from "./remove.js";
import * as transitions from "./transitions.js";
import { work } from "./worker.js";

export interface JobsOptions {
  archive: Archive;
  /** The broker of each vhost whose jobs this instance may run. */
  brokers: ReadonlyMap<string, BrokerAccess>;
  /** Told of failures that no caller waits for. */
  onError?(error: unknown): void;
}

export interface JobQuery {
  vhost?: string;
  queue?: string;
  cursor?: string;
  /** Default: 50. */
  limit?: number;
}

const LOOK_EVERY_MS = 1000;
const REMOVE_EVERY_MS = 600_000;
/** Each has two connections. Further jobs wait their turn. Plans are counted apart, since somebody waits for them. */
const MOST_AT_ONCE = 16;

/** Replay jobs. A method fails with NOT_FOUND for an unknown job, and INVALID_INPUT where its state forbids the change. */
export class Jobs {
  readonly #options: JobsOptions;
  readonly #archive: Archive;
  readonly #listeners = new Set<(id: string) => void>();
  readonly #turns = new Map<number, { state: string; stop: AbortController; ended: Promise<void> }>();
  readonly #closing = new AbortController();
  readonly #changed = new Condition();
  #isDue = false;
  #running: Promise<unknown> | undefined;

  constructor(options: JobsOptions) {
    this.#options = options;
    this.#archive = options.archive;
  }

  /** Checks the request and gives the job at once, as `planning`. Nothing is sent until `start`. */
  async plan(request: JobRequest, actor: string): Promise<Job> {
    if (!this.#options.brokers.has(request.vhost)) {
      const problem = `"${request.queue}" cannot be replayed: this service does not cover vhost "${request.vhost}".`;
      throw new LazaretError("NOT_FOUND", `${problem} Add it to the config.`);
    }
    const record = await createJob(this.#archive, request, { actor, attended: false });
    this.#announce(record.id);
    this.#wake();
    return jobOf(record);
  }

  /** Starts a job that is `planned`, or one that is `planning` as soon as its selection is frozen. */
  start(id: string, pace: JobPace, actor: string): Promise<Job> {
    return this.#change(id, async (record, trx) => {
      if (record.attended) {
        throw new LazaretError("INVALID_INPUT", `Job ${id} is a command's plan. Answer that command, or plan anew.`);
      }
      await transitions.start(record, trx, pace, actor);
    });
  }

  async get(id: string): Promise<Job> {
    return this.#jobOf(await readRecord(this.#archive.db, rowId(id)));
  }

  /** Started jobs, newest first. */
  async list({ vhost, queue, cursor, limit = 50 }: JobQuery = {}): Promise<{ jobs: Job[]; cursor: string | null }> {
    let query = this.#archive.db.selectFrom("jobs").selectAll().where("started_at", "is not", null);
    if (vhost !== undefined) query = query.where("vhost", "=", vhost);
    if (queue !== undefined) query = query.where("queue", "=", queue);
    if (cursor !== undefined) query = query.where("id", "<", rowId(cursor));
    const rows = await query
      .orderBy("id", "desc")
      .limit(limit + 1)
      .execute();
    const jobs: Job[] = [];
    for (const row of rows.slice(0, limit)) jobs.push(await this.#jobOf(recordOf(row)));
    return { jobs, cursor: rows.length > limit ? (jobs.at(-1)?.id ?? null) : null };
  }

  /** A job's frozen selection, with what became of each message. */
  async messages(id: string, query: MessageQuery = {}): Promise<MessagePage> {
    return messagesOf(this.#archive, await readRecord(this.#archive.db, rowId(id)), query);
  }

  /** The messages that are on their way still arrive, and are counted, just after this. */
  pause(id: string, actor: string): Promise<Job> {
    return this.#change(id, (record, trx) => transitions.pause(record, trx, actor));
  }

  resume(id: string, actor: string): Promise<Job> {
    return this.#change(id, (record, trx) => transitions.resume(record, trx, actor));
  }

  cancel(id: string, actor: string): Promise<Job> {
    return this.#change(id, (record, trx) => transitions.cancel(record, trx, actor));
  }

  /** Calls `listener` with a job's id when this instance has changed it. Gives the way to stop that. */
  onChange(listener: (id: string) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** Begins to run jobs in the background, also those that a dead process left. */
  run(): void {
    const { signal } = this.#closing;
    this.#running ??= Promise.all([
      this.#repeat(
        LOOK_EVERY_MS,
        () => this.#isDue,
        () => this.#takeUpJobs(),
      ),
      this.#repeat(
        REMOVE_EVERY_MS,
        () => false,
        () => removeOldJobs(this.#archive, signal),
      ),
    ]);
  }

  /** Settles the messages in hand. Unfinished jobs go on in the next instance that runs. */
  async close(): Promise<void> {
    this.#closing.abort();
    this.#changed.notify();
    await this.#running;
    for (const { stop } of this.#turns.values()) stop.abort();
    await Promise.all([...this.#turns.values()].map(({ ended }) => ended));
  }

  async #repeat(ms: number, isDue: () => boolean, task: () => Promise<void>): Promise<void> {
    const { signal } = this.#closing;
    while (!signal.aborted) {
      await task().catch((error: unknown) => this.#options.onError?.(error));
      await this.#changed.until(() => signal.aborted || isDue(), ms);
    }
  }

  async #takeUpJobs(): Promise<void> {
    this.#isDue = false;
    for (const id of await recoverJobs(this.#archive)) this.#announce(id);
    const waiting = await this.#archive.db
      .selectFrom("jobs")
      .selectAll()
      .where("finished_at", "is", null)
      .where("owner", "is", null)
      .where("state", "in", ["planning", "running"])
      .orderBy("id")
      .execute();
    for (const { id, state, attended, request } of waiting.map(recordOf)) {
      const broker = this.#options.brokers.get(request.vhost);
      const alike = [...this.#turns.values()].filter((turn) => turn.state === state).length;
      if (!broker || attended || this.#turns.has(id) || alike >= MOST_AT_ONCE) continue;
      const stop = new AbortController();
      const ended = work(id, { archive: this.#archive, broker, signal: stop.signal, onSaved: () => this.#announce(id) })
        .then(
          () => true,
          (error: unknown) => this.#options.onError?.(error),
        )
        .then((wentWell) => {
          this.#turns.delete(id);
          // After an error, waking at once could spin.
          if (wentWell) this.#wake();
        });
      this.#turns.set(id, { state, stop, ended });
    }
  }

  async #change(id: string, change: (record: JobRecord, trx: Writing) => Promise<void>): Promise<Job> {
    const record = await changeRecord(this.#archive, rowId(id), change);
    // Another instance's worker finds out at its next save.
    if (!wantsWork(record)) this.#turns.get(record.id)?.stop.abort();
    this.#announce(record.id);
    this.#wake();
    return this.#jobOf(record);
  }

  async #jobOf(record: JobRecord): Promise<Job> {
    return { ...jobOf(record), diedAgain: await countDiedAgain(this.#archive, record) };
  }

  #announce(id: number): void {
    for (const listener of this.#listeners) listener(String(id));
  }

  #wake(): void {
    this.#isDue = true;
    this.#changed.notify();
  }
}
