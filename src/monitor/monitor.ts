import { EventEmitter, setMaxListeners } from "node:events";
import { parseAddress } from "../amqp/address.js";
import { urlsOf } from "../amqp/nodes.js";
import type { Archive } from "../archive/database.js";
import { type DepthHistory, type DepthRange, readDepths, recordDepths } from "../archive/samples.js";
import type { Redactor } from "../auth/caller.js";
import { messageOf } from "../errors.js";
import type { ReplayRules } from "../jobs/rules/rules.js";
import { pause } from "../waiting.js";
import { BrokerReader, type WatchedVhost } from "./broker-reader.js";
import { type CountingWindows, composeSnapshot, readArchive } from "./compose.js";
import { DepthTracker } from "./depth-tracker.js";
import { FollowedQueues, type NamedQueue, type Notice } from "./followed-queues.js";
import { lookAt } from "./look.js";
import { withRetries } from "./retries.js";
import { type BrokerHealth, type BrokerSnapshot, currentModel, healthAfter, type TopFailure } from "./snapshot.js";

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

interface Watched {
  reader: BrokerReader;
  depths: DepthTracker;
  followed: FollowedQueues;
}

interface MonitorEvents {
  snapshot: [snapshot: BrokerSnapshot];
  /** What a vhost's names and patterns stand for now. It comes with each poll, and does not wait for the archive. */
  queues: [vhost: string, queues: NamedQueue[], notices: Notice[]];
}

const DEFAULT_INTERVAL_MS = 10_000;
/** The longest wait for the second poll that a pattern needs to take a queue. */
const SECOND_POLL_MS = 10_000;

/** Polls each vhost on its own, keeps the latest snapshot of it, and records the depth of its DLQs. */
export class Monitor extends EventEmitter<MonitorEvents> {
  readonly #options: MonitorOptions;
  readonly #vhosts = new Map<string, Watched>();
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
      this.#vhosts.set(reader.vhost, {
        reader,
        depths: new DepthTracker(options.config.rules.rate.within),
        followed: new FollowedQueues(watched.queues),
      });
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
    this.#loops = [...this.#vhosts.values()].map((watched) => this.#follow(watched));
  }

  /**
   * Goes on from what the monitor of an earlier config knew of each vhost that is still on the same broker. Without
   * that, a reload would make every queue look new, and end the alerts about its age. Call it before `start`.
   */
  inherit(previous: Monitor): void {
    this.#archive = previous.#archive;
    for (const [vhost, watched] of this.#vhosts) {
      const earlier = previous.#vhosts.get(vhost);
      const { reader } = watched;
      if (!earlier || !isSameBroker(earlier.reader.access, reader.access)) continue;
      reader.last = earlier.reader.last;
      earlier.depths.windowMs = watched.depths.windowMs;
      earlier.followed.configure(reader.access.queues);
      this.#vhosts.set(vhost, { ...earlier, reader });
      const snapshot = previous.snapshot(vhost);
      if (snapshot) this.#snapshots.set(vhost, snapshot);
      this.emit("queues", vhost, earlier.followed.queues, []);
    }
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

  async #follow(watched: Watched): Promise<void> {
    const { signal } = this.#closing;
    while (!signal.aborted) {
      const began = performance.now();
      await this.#poll(watched);
      const { intervalMs = DEFAULT_INTERVAL_MS } = this.#options;
      const waitMs = watched.followed.hasNewCandidates ? Math.min(intervalMs, SECOND_POLL_MS) : intervalMs;
      await pause(Math.max(waitMs, performance.now() - began), signal);
    }
    await watched.reader.close();
  }

  async #poll({ reader, depths, followed }: Watched): Promise<void> {
    const { archive, config, archiveProblem, replayRules } = this.#options;
    const { vhost } = reader;
    const failed = (error: unknown): undefined => void this.#archiveErrors.set(vhost, messageOf(error));
    // The broker is read first, so that a message on its way to the archive is seen in one of them at least.
    const reading = await reader.read(followed.toCount);
    if (this.#closing.signal.aborted) return;
    const at = Date.now();
    const notices = followed.update({ model: currentModel(reading), counts: reading.counts, at });
    this.emit("queues", vhost, followed.queues, notices);
    const stored = await readArchive(archive, vhost, config.rules, at)
      .then((read) => (replayRules ? withRetries(read, { archive, replayRules }, vhost, config.rules, at) : read))
      .catch(failed);
    // After a reload, what is known of the vhost belongs to the next monitor.
    if (this.#closing.signal.aborted) return;
    followed.noteRealQueues((name) => stored?.queues.has(name) === true);
    const snapshot = composeSnapshot(reading, followed, stored, depths, at);
    if (stored) {
      await recordDepths(archive, vhost, snapshot.dlqs, at).then(() => this.#archiveErrors.delete(vhost), failed);
    }
    const [error = archiveProblem?.()] = this.#archiveErrors.values();
    this.#archive = healthAfter(this.#archive, error, at);
    this.#snapshots.set(vhost, snapshot);
    this.emit("snapshot", snapshot);
  }
}

/** Whether the two have a node in common, whatever their logins. */
function isSameBroker(one: WatchedVhost, other: WatchedVhost): boolean {
  const nodesOf = (access: WatchedVhost): string[] =>
    urlsOf(access)
      .map(parseAddress)
      .map(({ hostname, port }) => `${hostname}:${port}`);
  return nodesOf(one).some((node) => nodesOf(other).includes(node));
}
