import type { FilterOptions } from "../operations/filter/filter.js";
import type { ReplayTo } from "../operations/replay/destination.js";
import type { CanaryReport, ReplayReport } from "../operations/replay/report.js";

/**
 * - `planning`: the selection is being frozen. `planned`: it waits to be started, and is dropped after an hour.
 * - `running`, `paused`, and `cancelling` while the messages in hand are settled.
 * - `done`: every selected message has its outcome, which may be a failure or a canary that held it back.
 * - `stopped`: it ended early, as when too many died again. `failed`: an error ended it. See `problem` for both.
 */
export const JOB_STATES = [
  ...["planning", "planned", "running", "paused", "cancelling"],
  ...["done", "stopped", "cancelled", "failed"],
] as const;
export type JobState = (typeof JOB_STATES)[number];

/** A message must meet every condition that is given. Without any, all are selected. */
export interface JobSelection extends FilterOptions {
  /** Ids of archived letters or, on a queue, what `queuedId` gives. At most `MAX_IDS`. */
  ids?: readonly string[];
}

export const MAX_IDS = 10_000;

/** What may still be chosen after the plan has been seen. */
export interface JobPace {
  /** Send one message of each failure group first, and the rest of a group only if that one passes. */
  canary?: boolean;
  /** Default: the target's whole retry budget, and a margin. */
  canaryWaitMs?: number;
  /** The most messages a second. */
  rate?: number;
  /** Stop when so many have died again. Default with `rate`: 10, and at least a fifth of those replayed. */
  maxDeaths?: number;
}

export interface JobRequest extends JobPace {
  vhost: string;
  /** The dead-letter queue. */
  queue: string;
  /** Whether the messages are in the archive, or still in the queue. */
  from: "archive" | "queue";
  selection: JobSelection;
  /** Default: `"failed"`. */
  to?: ReplayTo;
  allowKeyChange?: boolean;
  editBody?: boolean;
}

export interface JobPlan {
  /** The report of a dry run. */
  report: ReplayReport;
  /** How many of the selected messages would be sent. */
  sendable: number;
  /** The canaries that would go, with their waits. `null` where there are too many groups for that. */
  canaries: CanaryReport[] | null;
}

export interface JobCanary extends CanaryReport {
  sentAt: number | null;
  /** When its wait ends, as things stand. `null` while it is not being waited for. */
  deadline: number | null;
}

/** A replay that outlives its process. Times are epoch milliseconds. */
export interface Job {
  id: string;
  state: JobState;
  request: JobRequest;
  /** Who started it, or planned it if nobody has. */
  actor: string;
  createdAt: number;
  startedAt: number | null;
  finishedAt: number | null;
  /** While planning, the messages read. Then the selected messages that have their outcome. */
  progress: { done: number; total: number /** The queue that has no room just now. */; waitingFor: string | null };
  /** `null` while planning. */
  plan: JobPlan | null;
  /** The outcomes so far; at the end, of every selected message. `null` until it runs. */
  report: ReplayReport | null;
  canaries: JobCanary[];
  /** How many of its messages are known to be dead letters again. It can grow after the job has ended. */
  diedAgain: number;
  /** Why it ended early or, while it runs, the outage that it is waiting out. */
  problem: string | null;
}

/** One selected message of a job. */
export interface JobMessage {
  /** As in `JobSelection.ids`. */
  id: string;
  messageId: string | null;
  outcome: "pending" | "replayed" | "failed" | "skipped";
  /** The archived letter that it became when it died again. */
  diedAgainAs: string | null;
}

export function isFinished(state: JobState): boolean {
  return state === "done" || state === "stopped" || state === "cancelled" || state === "failed";
}
