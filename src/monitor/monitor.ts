import { EventEmitter, setMaxListeners } from "node:events";
import type { Archive } from "../archive/database.js";
import { type DepthHistory, type DepthRange, readDepths, recordDepths } from "../archive/samples.js";
import type { Redactor } from "../auth/caller.js";
import { messageOf } from "../errors.js";
import type { ReplayRules } from "../jobs/rules/rules.js";
import { pause } from "../waiting.js";
import { BrokerReader, type WatchedVhost } from "./broker-reader.js";
import { type CountingWindows, composeSnapshot, readArchive } from "./compose.js";
import { DepthTracker } from "./depth-tracker.js";
import { lookAt } from "./look.js";
import { withRetries } from "./retries.js";
import { type BrokerHealth, type BrokerSnapshot, healthAfter, type TopFailure } from "./snapshot.js";

interface MonitorOptions {
  archive: Archive;
  vhosts: readonly WatchedVhost[];
  config: { rules: CountingWindows };
  replayRules?: ReplayRules;
  /** The wait between two polls of a vhost. Default: 10 s. A poll that takes longer is followed by as long a wait. */
  intervalMs?: number;
  /** Why an archiver cannot store, if so. A disk can be too full for a batch and still take a depth sample. */
  archiveProblem?(): string | undefined;
}

const DEFAULT_INTERVAL_MS = 10_000;

/** Polls each vhost on its own, keeps the latest snapshot of it, and records the depth of its DLQs. */
export class Monitor extends EventEmitter<{ snapshot: [snapshot: BrokerSnapshot] }> {
  readonly #options: MonitorOptions;
  readonly #vhosts = new Map<string, { reader: BrokerReader; depths: DepthTracker }>();
  readonly #snapshots = new Map<string, BrokerSnapshot>();
  readonly #archiveErrors = new Map<string, string>();
  readonly #closing = new AbortController();
  #archive: BrokerHealth = healthAfter(undefined, undefined, Date.now());
  #loops: Promise<void>[] = [];

  constructor(options: MonitorOptions) {
    super();
    this.#options = options;
    setMaxListeners(0, this.#closing.signal);
    for (const watched of options.vhosts) {
      const reader = new BrokerReader(watched, this.#closing.signal);
      this.#vhosts.set(reader.vhost, { reader, depths: new DepthTracker(options.config.rules.rate.within) });
    }
  }

  get vhosts(): string[] {
    return [...this.#vhosts.keys()];
  }

  /** Whether the archive could be read and written at the last polls. */
  get archive(): BrokerHealth {
    return this.#archive;
  }

  /** Returns at once. A vhost has a snapshot when its first poll ends, even if nothing answered. */
  start(): void {
    this.#loops = [...this.#vhosts.values()].map(({ reader, depths }) => this.#follow(reader, depths));
  }

  snapshot(vhost: string): BrokerSnapshot | undefined {
    return this.#snapshots.get(vhost);
  }

  /** In the order of the config. */
  snapshots(): BrokerSnapshot[] {
    return this.vhosts.flatMap((vhost) => this.#snapshots.get(vhost) ?? []);
  }

  /** The open dead letters of these queues over time. */
  history(vhost: string, queues: readonly string[], range: DepthRange): Promise<DepthHistory> {
    return readDepths(this.#options.archive, vhost, queues, range, Date.now());
  }

  /** Peeks at the head of a queue, and returns the largest group there. Snapshots show it until the queue shrinks. */
  async look(vhost: string, queue: string, redactor: Redactor): Promise<TopFailure | null> {
    const watched = this.#vhosts.get(vhost);
    if (!watched) return null;
    const failure = await lookAt(this.#options.archive, watched.reader.access, queue, redactor, this.#closing.signal);
    if (failure) watched.depths.noteFailure(queue, failure);
    return failure;
  }

  /** Has the next snapshots show what somebody else's look found. `failure` must be masked. */
  noteFailure(vhost: string, queue: string, failure: TopFailure | null): void {
    this.#vhosts.get(vhost)?.depths.noteFailure(queue, failure);
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.all(this.#loops);
  }

  async #follow(reader: BrokerReader, depths: DepthTracker): Promise<void> {
    const { signal } = this.#closing;
    while (!signal.aborted) {
      const began = performance.now();
      await this.#poll(reader, depths);
      await pause(Math.max(this.#options.intervalMs ?? DEFAULT_INTERVAL_MS, performance.now() - began), signal);
    }
    await reader.close();
  }

  async #poll(reader: BrokerReader, depths: DepthTracker): Promise<void> {
    const { archive, config, archiveProblem, replayRules } = this.#options;
    const { vhost } = reader;
    const failed = (error: unknown): undefined => void this.#archiveErrors.set(vhost, messageOf(error));
    // The broker is read first, so that a message on its way to the archive is seen in one of them at least.
    const reading = await reader.read();
    if (this.#closing.signal.aborted) return;
    const at = Date.now();
    const stored = await readArchive(archive, vhost, config.rules, at)
      .then((read) => (replayRules ? withRetries(read, { archive, replayRules }, vhost, config.rules, at) : read))
      .catch(failed);
    const snapshot = composeSnapshot(reading, stored, depths, at);
    if (stored) {
      await recordDepths(archive, vhost, snapshot.dlqs, at).then(() => this.#archiveErrors.delete(vhost), failed);
    }
    const [error = archiveProblem?.()] = this.#archiveErrors.values();
    this.#archive = healthAfter(this.#archive, error, at);
    this.#snapshots.set(vhost, snapshot);
    this.emit("snapshot", snapshot);
  }
}
