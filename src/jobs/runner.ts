import type { Archive } from "../archive/database.js";
import { unfinishedJobs } from "../archive/jobs.js";
import { LAZARET } from "../auth/caller.js";
import { Operations, type OperationsContext } from "../operations/operations.js";
import { Condition, pause } from "../waiting.js";
import { tendApprovals } from "./approvals/upkeep.js";
import { type JobRecord, needsWork, readRecord } from "./job.js";
import { recoverJobs } from "./lease.js";
import { removeOldJobs } from "./remove.js";
import { work } from "./worker.js";

export interface RunnerOptions extends OperationsContext {
  archive: Archive;
  /** Told of failures that no caller waits for. */
  onError?(error: unknown): void;
}

const LOOK_EVERY_MS = 1000;
const REMOVE_EVERY_MS = 600_000;
/** Each has two connections. Further jobs wait. Plans are counted apart, since somebody waits for them. */
const MOST_AT_ONCE = 16;

/** Runs the jobs of a service's vhosts in the background, also those that a dead process left. */
export class JobRunner {
  readonly options: RunnerOptions;
  readonly #listeners = new Set<(id: string) => void>();
  readonly #workers = new Map<number, { state: string; stop: AbortController; ended: Promise<void> }>();
  readonly #closing = new AbortController();
  readonly #changed = new Condition();
  #isDue = false;
  #running: Promise<unknown> | undefined;

  constructor(options: RunnerOptions) {
    this.options = options;
  }

  start(): void {
    this.#running ??= Promise.all([this.#keepWorking(), this.#keepRemoving(), this.#keepTendingApprovals()]);
  }

  /** Calls `listener` with a job's id when this instance has changed it. Gives the way to stop that. */
  onChange(listener: (id: string) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** Acts at once on a change that a caller has stored. Another instance's worker finds out at its next save. */
  changed(record: JobRecord): void {
    if (!needsWork(record)) this.#workers.get(record.id)?.stop.abort();
    this.#announce(record.id);
    this.#wake();
  }

  /** Settles the messages that are held. Unfinished jobs go on in the next instance that runs. */
  async close(): Promise<void> {
    this.#closing.abort();
    this.#wake();
    await this.#running;
    for (const { stop } of this.#workers.values()) stop.abort();
    await Promise.all([...this.#workers.values()].map(({ ended }) => ended));
  }

  async #keepWorking(): Promise<void> {
    const { signal } = this.#closing;
    while (!signal.aborted) {
      this.#isDue = false;
      await this.#startWorkers().catch((error: unknown) => this.options.onError?.(error));
      await this.#changed.until(() => this.#isDue, LOOK_EVERY_MS);
    }
  }

  async #keepRemoving(): Promise<void> {
    const { signal } = this.#closing;
    while (!signal.aborted) {
      await removeOldJobs(this.options.archive, signal).catch((error: unknown) => this.options.onError?.(error));
      await pause(REMOVE_EVERY_MS, signal);
    }
  }

  async #keepTendingApprovals(): Promise<void> {
    const { signal } = this.#closing;
    while (!signal.aborted) {
      await tendApprovals(this.options.archive, signal).catch((error: unknown) => this.options.onError?.(error));
      await pause(LOOK_EVERY_MS, signal);
    }
  }

  async #startWorkers(): Promise<void> {
    const { archive, brokers, onError } = this.options;
    for (const id of await recoverJobs(archive)) this.#announce(id);
    for (const { id, state, owner } of (await unfinishedJobs(archive)).filter(needsWork)) {
      const alike = [...this.#workers.values()].filter((worker) => worker.state === state).length;
      if (owner !== null || this.#workers.has(id) || alike >= MOST_AT_ONCE) continue;
      const { request, isForeground } = await readRecord(archive.db, id);
      if (isForeground || !brokers.has(request.vhost)) continue;
      const stop = new AbortController();
      const operations = new Operations(this.options, LAZARET);
      const ended = work(id, { archive, operations, signal: stop.signal, onSaved: () => this.#announce(id) })
        .finally(() => this.#workers.delete(id))
        // After an error, waking at once could spin.
        .then(
          () => this.#wake(),
          (error: unknown) => onError?.(error),
        );
      this.#workers.set(id, { state, stop, ended });
    }
  }

  #announce(id: number): void {
    for (const listener of this.#listeners) listener(String(id));
  }

  #wake(): void {
    this.#isDue = true;
    this.#changed.notify();
  }
}
