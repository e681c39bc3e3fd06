import { EventEmitter, setMaxListeners } from "node:events";
import type { TopFailure } from "../alerts/alert.js";
import type { AlertsConfig } from "../alerts/config.js";
import type { Masking } from "../alerts/masking.js";
import type { Archive } from "../archive/database.js";
import { type DepthHistory, type DepthRange, readDepths, recordDepths } from "../archive/samples.js";
import { messageOf } from "../errors.js";
import { pause } from "../waiting.js";
import { BrokerReader, type WatchedVhost } from "./broker-reader.js";
import { composePicture } from "./compose.js";
import { readHoldings } from "./holdings.js";
import { lookAt } from "./look.js";
import { type BrokerHealth, type BrokerSnapshot, healthAfter } from "./snapshot.js";
import { Trails } from "./trails.js";

export type { BrokerHealth as Reach, BrokerSnapshot as Picture, WatchedDlq } from "./snapshot.js";
export type { WatchedVhost };

export interface MonitorOptions {
  archive: Archive;
  vhosts: readonly WatchedVhost[];
  /** Its rules say over what time arrivals and new groups are counted. */
  config: AlertsConfig;
  /** The wait between two polls of a vhost. Default: 10 s. A poll that takes longer is followed by as long a wait. */
  intervalMs?: number;
  /** Why an archiver cannot store, if one cannot. A disk can be too full for a batch and still take a sample. */
  archiveProblem?(): string | undefined;
}

const DEFAULT_INTERVAL_MS = 10_000;

/** Polls each vhost on its own, keeps the latest picture of it, and records the depth of its DLQs. */
export class Monitor extends EventEmitter<{ picture: [picture: BrokerSnapshot] }> {
  readonly #options: MonitorOptions;
  readonly #vhosts = new Map<string, { reader: BrokerReader; trails: Trails }>();
  readonly #pictures = new Map<string, BrokerSnapshot>();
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
      this.#vhosts.set(reader.vhost, { reader, trails: new Trails(options.config.rules.rate.within) });
    }
  }

  get vhosts(): string[] {
    return [...this.#vhosts.keys()];
  }

  /** Whether the archive could be read and written at the last polls. */
  get archive(): BrokerHealth {
    return this.#archive;
  }

  /** Returns at once. Each vhost has a picture when its first poll ends, whatever answered. */
  start(): void {
    this.#loops = [...this.#vhosts.values()].map(({ reader, trails }) => this.#follow(reader, trails));
  }

  snapshot(vhost: string): BrokerSnapshot | undefined {
    return this.#pictures.get(vhost);
  }

  /** In the order of the config. */
  snapshots(): BrokerSnapshot[] {
    return this.vhosts.flatMap((vhost) => this.#pictures.get(vhost) ?? []);
  }

  /** The open dead letters of these queues over time. */
  history(vhost: string, queues: readonly string[], range: DepthRange): Promise<DepthHistory> {
    return readDepths(this.#options.archive, vhost, queues, range, Date.now());
  }

  /** Peeks at the head of a queue, and gives its largest group there. Pictures show it until the queue is empty. */
  async look(vhost: string, queue: string, masking: Masking): Promise<TopFailure | null> {
    const watched = this.#vhosts.get(vhost);
    if (!watched) return null;
    const failure = await lookAt(this.#options.archive, watched.reader.access, queue, masking, this.#closing.signal);
    if (failure) watched.trails.noteFailure(queue, failure);
    return failure;
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.all(this.#loops);
  }

  async #follow(reader: BrokerReader, trails: Trails): Promise<void> {
    const { signal } = this.#closing;
    while (!signal.aborted) {
      const began = performance.now();
      await this.#poll(reader, trails);
      await pause(Math.max(this.#options.intervalMs ?? DEFAULT_INTERVAL_MS, performance.now() - began), signal);
    }
    await reader.close();
  }

  async #poll(reader: BrokerReader, trails: Trails): Promise<void> {
    const { archive, config, archiveProblem } = this.#options;
    const { vhost } = reader;
    const failed = (error: unknown): undefined => void this.#archiveErrors.set(vhost, messageOf(error));
    // The broker is read first, so that a message on its way to the archive is seen in one of them at least.
    const reading = await reader.read();
    if (this.#closing.signal.aborted) return;
    const at = Date.now();
    const holdings = await readHoldings(archive, vhost, config.rules, at).catch(failed);
    const picture = composePicture(reading, holdings, trails, at);
    if (holdings) {
      await recordDepths(archive, vhost, picture.dlqs, at).then(() => this.#archiveErrors.delete(vhost), failed);
    }
    const [error = archiveProblem?.()] = this.#archiveErrors.values();
    this.#archive = healthAfter(this.#archive, error, at);
    this.#pictures.set(vhost, picture);
    this.emit("picture", picture);
  }
}
