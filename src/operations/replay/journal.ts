import { randomUUID } from "node:crypto";
import type { Examined } from "../../message/examined.js";
import type { BrokerSession } from "../../queue/session.js";
import { messageIdOf, Plan, type PlanItem, type PlanPlace } from "../plan.js";
import type { DeadLetter, Readable, Store } from "../store/store.js";
import { type Canary, canaryReport, canarySubject } from "./canaries.js";
import { type CanaryReport, type Destination, type ReplayReport, type SkipReason, Tally } from "./report.js";
import type { SecondDeaths } from "./second-deaths.js";
import { passes, worstOf } from "./verdict.js";

/** What a replay would do. */
export interface ReplayPreview {
  /** The report of a dry run. */
  report: ReplayReport;
  /** How many of the selected messages would be sent. */
  sendable: number;
  /** The canaries that would go, with their waits. `null` where there are too many groups for that. */
  canaries: CanaryReport[] | null;
}

/** Where a replay stands, as plain data. */
export interface ReplayState {
  /** `null` until it has been planned. */
  plan: ReplayPreview | null;
  /** Those of the plan. They are sent only where the request asks for canaries. */
  canaries: Canary[];
}

/** A planned message that has no outcome yet. Its id may be worked out only when it is asked for. */
export type PendingItem = Omit<PlanItem, "fingerprint">;

/** Which of the pending messages one pass is to take. */
export interface Claim {
  /** At most so many. */
  count: number;
  /** Default: all. */
  wants?(item: PendingItem): boolean;
  /** Taking one message can change what `wants` says of the next. */
  oneAtATime?: boolean;
  /** Told of a message that turns out to be gone, once the tally has counted it. */
  onGone(item: PendingItem, why: SkipReason): void;
}

/** The way to the messages of a claim. */
export interface Pending {
  store: Readable;
  /** `undefined` for a message that is not among them. */
  take(letter: DeadLetter, examined: Examined): PendingItem | undefined;
}

/** What a dry run has found for one message. */
export interface PlannedOutcome {
  groupId: string;
  why: SkipReason;
  destination: Destination | undefined;
}

/** Gives a dry run only the messages whose outcome does not follow from an earlier one's, and plans the rest itself. */
export interface BulkPlanner extends Readable {
  /** Told of the outcome of each message that it has given. */
  learn(examined: Examined, id: string | undefined, outcome: PlannedOutcome): void;
}

/** Records a replay's plan and each message's outcome: in memory for a command, and in the archive for a job. */
export interface Journal {
  /** What every copy carries. */
  readonly replayId: string;
  readonly state: ReplayState;
  readonly tally: Tally;
  /** When the replay was started, if it outlives a process. What an outage leaves is then sent later, and not counted. */
  readonly resumableSince?: Date;
  /** Adds a message to the plan. */
  add(item: PlanItem): void;
  /** Where the plan takes a whole range of the store. It calls `count` for the messages that it plans itself. */
  bulkPlanner?(store: Store, count: (outcome: PlannedOutcome, count: number) => void): BulkPlanner | undefined;
  pending(store: Store, claim: Claim, signal: AbortSignal | undefined): Promise<Pending>;
  /** Notes an outcome, in the same tick as the tally counts it. Without `why`, the message was replayed. */
  settle?(item: PendingItem, why?: SkipReason): void;
  /** Resolves when all that has been noted would survive a crash. */
  save?(): Promise<void>;
  /** Where second deaths turn up, if that is not only the live queue. */
  secondDeaths?(session: BrokerSession, store: Store, signal: AbortSignal | undefined): SecondDeaths;
}

/** The journal of a replay from a live queue that ends with its process. The queue itself shows what is left to do. */
export class MemoryJournal implements Journal {
  readonly replayId = randomUUID();
  readonly state: ReplayState = { plan: null, canaries: [] };
  readonly tally = new Tally(false);
  readonly #plan = new Plan();

  add(item: PlanItem): void {
    this.#plan.add(item);
  }

  async pending(store: Store, claim: Claim): Promise<Pending> {
    return pendingInQueue(store, this.#plan, claim);
  }
}

/** Recognises the messages of a plan as a scan of their queue meets them. */
export function pendingInQueue(store: Store, plan: Plan, { wants }: Claim): Pending {
  return {
    store,
    take(letter, examined) {
      const place = plan.take(letter, wants && ((found) => wants(new QueuedItem(found, examined))));
      return place && new QueuedItem(place, examined);
    },
  };
}

/** Working out a message's id can take time, and only that of a canary is needed. */
class QueuedItem implements PendingItem {
  readonly position: number;
  readonly groupId: string;
  readonly #examined: Examined;

  constructor({ position, groupId }: PlanPlace, examined: Examined) {
    this.position = position;
    this.groupId = groupId;
    this.#examined = examined;
  }

  get messageId(): string | null {
    return messageIdOf(this.#examined);
  }
}

/** The report of the outcomes so far. */
export function reportOf(
  tally: Tally,
  canaries: readonly Canary[],
  {
    queue,
    dryRun,
    total,
    stopped,
    warnings,
  }: Pick<ReplayReport, "queue" | "dryRun" | "total" | "stopped" | "warnings">,
): ReplayReport {
  return {
    ...tally.counts,
    canary: worstOf(canaries.flatMap(({ verdict }) => verdict ?? [])),
    canaries: canaries.map(canaryReport),
    queue,
    dryRun,
    total,
    ...tally.details(),
    stopped,
    warnings: [...new Set(warnings)],
  };
}

/** At the end of a replay: what has no outcome is skipped for its group's canary, or else for `why`. */
export function skipTheRest(tally: Tally, planned: number, canaries: readonly Canary[], why: SkipReason): void {
  for (const canary of canaries) {
    const { verdict, pending } = canary;
    if (verdict === null || passes(verdict) || pending === 0) continue;
    const detail = `The canary of ${canarySubject(canary)} did not pass (${verdict}).`;
    tally.skipped({ reason: "canary", detail }, undefined, pending);
  }
  if (planned > tally.counts.selected) tally.skipped(why, undefined, planned - tally.counts.selected);
}
