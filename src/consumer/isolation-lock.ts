import type { LazaretError } from "../errors.js";
import { Condition, within } from "../waiting.js";

/** What the lock needs from each consumer. */
export interface LockParticipant {
  /** Handlers may start again. */
  wake(): void;
  /** Resolves once the broker has this consumer's acks. */
  sync(): Promise<void>;
}

/** A move that hangs, as under a memory alarm, holds up handlers no longer than this. */
const MAX_HOLD_MS = 5000;
const TICK_MS = 1000;
/** An event loop that stood still so long may have cost a connection its heartbeats. */
const STALL_MS = 2000;

/**
 * Lets a message that is suspected of crashing the process run with no other handler, so that a crash can be blamed on
 * it. A crash takes the whole process, so all of its clients and queues share one lock.
 */
class IsolationLock {
  readonly #participants = new Set<LockParticipant>();
  readonly #changed = new Condition();
  #running = 0;
  #holds = 0;
  #claim: "none" | "waiting" | "alone" = "none";
  #ticker: NodeJS.Timeout | undefined;
  #tickedAt = 0;
  #stalledAt = Number.NEGATIVE_INFINITY;

  join(participant: LockParticipant): void {
    this.#participants.add(participant);
    if (this.#ticker) return;
    this.#tickedAt = performance.now();
    this.#ticker = setInterval(() => this.#tick(), TICK_MS).unref();
  }

  leave(participant: LockParticipant): void {
    this.#participants.delete(participant);
    if (this.#participants.size > 0) return;
    clearInterval(this.#ticker);
    this.#ticker = undefined;
  }

  /** Whether an ordinary handler may start now. */
  get isOpen(): boolean {
    return this.#holds === 0 && this.#claim === "none";
  }

  /**
   * True if no message can have caused this loss of a channel. A message may have, if the broker closed the channel
   * over a consumer timeout, or if code has just blocked the event loop.
   */
  isBlameless(loss: LazaretError): boolean {
    this.#tick();
    return loss.code === "UNREACHABLE" && performance.now() - this.#stalledAt > 5 * TICK_MS;
  }

  handlerStarted(): void {
    this.#running++;
  }

  /** Call it also when a handler is found stuck, or that handler would keep suspects waiting for ever. */
  handlerEnded(): void {
    if (--this.#running === 0) this.#changed.notify();
  }

  /** Lets no handler start until `move` is done: a crash in between would count against its message again. */
  async holdFor(move: Promise<unknown>): Promise<void> {
    this.#holds++;
    try {
      await within(MAX_HOLD_MS, move);
    } finally {
      if (--this.#holds === 0) this.#release();
    }
  }

  /** Resolves when no `holdFor` is in progress. */
  async movesDone(): Promise<void> {
    await this.#changed.until(() => this.#holds === 0);
  }

  /** Resolves when no suspect runs. Messages taken before that would be interrupted by its crash. */
  async noSuspectRuns(): Promise<void> {
    await this.#changed.until(() => this.#claim !== "alone");
  }

  /** Runs `work` with no other handler running. False, without running it, if they have not ended after `waitMs`. */
  async alone(waitMs: number, work: () => Promise<void>): Promise<boolean> {
    while (this.#claim !== "none") await this.#changed.until(() => this.#claim === "none");
    this.#claim = "waiting";
    try {
      if (!(await this.#changed.until(() => this.#running === 0 && this.#holds === 0, waitMs))) return false;
      this.#claim = "alone";
      // One consumer's hanging connection must not stop crash isolation for the others.
      await within(waitMs, Promise.allSettled([...this.#participants].map((participant) => participant.sync())));
      await work();
      return true;
    } finally {
      this.#claim = "none";
      this.#release();
    }
  }

  #release(): void {
    for (const participant of this.#participants) participant.wake();
    this.#changed.notify();
  }

  #tick(): void {
    const now = performance.now();
    if (now - this.#tickedAt > TICK_MS + STALL_MS) this.#stalledAt = now;
    this.#tickedAt = now;
  }
}

export const isolationLock: IsolationLock = new IsolationLock();
