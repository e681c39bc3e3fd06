import type { LazaretError } from "../errors.js";
import type { ParkReason } from "./decide.js";

interface FailureEvent {
  readonly queue: string;
  readonly messageId: string | undefined;
  /** The attempt that failed, counted from 1. */
  readonly attempt: number;
  /** What the handler threw. */
  readonly error: unknown;
}

export interface RetriedEvent extends FailureEvent {
  /** `undefined` in a reject loop, where the wait queue's TTL decides. */
  readonly delayMs: number | undefined;
}

export interface ParkedEvent extends FailureEvent {
  readonly reason: ParkReason;
}

export interface PauseEvent {
  readonly queue: string;
  readonly by: "user" | "circuit-breaker";
}

/** The events of a consumer, which its client emits too. No listener is needed, not even for `error`. */
export interface ConsumerEvents {
  /** A wait queue holds the message. With `orderBy`, the consumer does. */
  retried: [event: RetriedEvent];
  /** The DLQ holds the message. */
  parked: [event: ParkedEvent];
  paused: [event: PauseEvent];
  resumed: [event: PauseEvent];
  /** A problem that Lazaret works around or waits out. A handler's own errors come with `retried` and `parked`. */
  error: [error: LazaretError];
}

/** Counters since the start, which only grow, and gauges. */
export interface ConsumerStats {
  received: number;
  handled: number;
  retried: number;
  parked: number;
  timedOut: number;
  /** Given back without using an attempt, at a pause, a probe or a close. */
  givenBack: number;
  /** Moved to the suspect queue. */
  isolated: number;
  /** Gauge: handlers that run now, the stuck ones included. */
  running: number;
  /** Gauge: handlers that ignore their aborted signal. */
  stuck: number;
  /** Gauge: messages held because their next place does not take them. */
  held: number;
}

export function emptyStats(): ConsumerStats {
  return {
    received: 0,
    handled: 0,
    retried: 0,
    parked: 0,
    timedOut: 0,
    givenBack: 0,
    isolated: 0,
    running: 0,
    stuck: 0,
    held: 0,
  };
}
