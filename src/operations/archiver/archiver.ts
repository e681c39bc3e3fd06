import { parseAddress } from "../../amqp/address.js";
import type { Archive } from "../../archive/database.js";
import type { Stored } from "../../archive/ingest/ingest.js";
import { messageOf } from "../../errors.js";
import { type BrokerAccess, BrokerSession } from "../../queue/session.js";
import { backoff, pause } from "../../waiting.js";
import { AttemptCounter, describeStop } from "./attempts.js";
import { ArchiveFailure, Drain, proveArchive } from "./drain.js";

export interface ArchiverStatus extends Stored {
  /**
   * - `waiting`: it consumes nothing because of `problem`, and tries again by itself.
   * - `stopped`: too many attempts have failed, and it consumes nothing until an operator resumes it.
   */
  state: "starting" | "consuming" | "waiting" | "stopped" | "closed";
  /** When it entered that state, in epoch milliseconds. */
  since: number;
  problem: { of: "archive" | "broker" | "attempts"; message: string } | null;
  /** What its latest connection had to say. */
  warnings: string[];
}

export interface ArchiverListeners {
  /** The state or the problem changed. */
  onChange?(status: ArchiverStatus): void;
  /** A batch is on disk. */
  onStored?(stored: Stored): void;
}

const IDLE_MS = 500;
const LONGEST_WAIT_MS = 10_000;

/** Keeps one queue drained into the archive. It outlasts a lost broker, a full disk and a lost database. */
export class Archiver {
  readonly #archive: Archive;
  readonly #broker: BrokerAccess;
  readonly #queue: string;
  readonly #listeners: ArchiverListeners;
  readonly #counter: AttemptCounter;
  readonly #closing = new AbortController();
  #status: ArchiverStatus = {
    state: "starting",
    since: Date.now(),
    problem: null,
    warnings: [],
    archived: 0,
    merged: 0,
  };
  #running: Promise<void> | undefined;
  #failures = 0;
  /** A disk that refused a batch may well take a smaller write. */
  #bytesToProve = 0;

  constructor(archive: Archive, broker: BrokerAccess, queue: string, listeners: ArchiverListeners = {}) {
    this.#archive = archive;
    this.#broker = broker;
    this.#queue = queue;
    this.#listeners = listeners;
    this.#counter = new AttemptCounter(archive, { vhost: parseAddress(broker.url).vhost, queue, reader: "archiver" });
  }

  /** Returns at once. Whatever goes wrong shows in `status`. */
  start(): void {
    this.#running ??= this.#run();
  }

  status(): ArchiverStatus {
    return { ...this.#status };
  }

  /** Stores what it holds, and disconnects. Never fails. */
  async close(): Promise<void> {
    this.#closing.abort();
    await this.#running;
    this.#enter("closed", null);
  }

  async #run(): Promise<void> {
    const { signal } = this.#closing;
    while (!signal.aborted) {
      try {
        await proveArchive(this.#archive, this.#queue, this.#bytesToProve);
        await BrokerSession.run(this.#broker, "lazaret archiver", (session) => this.#drain(session));
      } catch (error) {
        const isArchive = error instanceof ArchiveFailure;
        if (isArchive) this.#bytesToProve = Math.max(this.#bytesToProve, error.bytes);
        this.#enter("waiting", { of: isArchive ? "archive" : "broker", message: messageOf(error) });
        await pause(backoff(this.#failures++, LONGEST_WAIT_MS), signal);
      }
    }
  }

  async #drain(session: BrokerSession): Promise<void> {
    const drain = await Drain.open(this.#archive, session, this.#queue, this.#counter);
    try {
      while (!this.#closing.signal.aborted) {
        this.#count(await drain.step(IDLE_MS));
        this.#failures = 0;
        this.#status.warnings = [...session.warnings];
        const { stop } = this.#counter;
        if (stop) this.#enter("stopped", { of: "attempts", message: describeStop(stop) });
        else this.#enter("consuming", null);
      }
      this.#count(await drain.finish());
    } finally {
      await drain.close();
      this.#status.warnings = [...session.warnings];
    }
  }

  #count(stored: Stored | undefined): void {
    if (!stored || stored.archived + stored.merged === 0) return;
    this.#bytesToProve = 0;
    this.#status.archived += stored.archived;
    this.#status.merged += stored.merged;
    this.#listeners.onStored?.(stored);
  }

  #enter(state: ArchiverStatus["state"], problem: ArchiverStatus["problem"]): void {
    const before = this.#status;
    if (state === before.state && problem?.message === before.problem?.message) return;
    this.#status = { ...before, state, problem, since: state === before.state ? before.since : Date.now() };
    this.#listeners.onChange?.(this.status());
  }
}
