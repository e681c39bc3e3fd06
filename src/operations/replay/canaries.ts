import { randomUUID } from "node:crypto";
import { LazaretError } from "../../errors.js";
import type { Examined } from "../../message/examined.js";
import { HEADER, readCount } from "../../message/headers.js";
import type { Inspector } from "../../queue/inspector.js";
import type { GroupValue } from "../filter/group-by.js";
import { messageIdOf } from "../plan.js";
import type { CanaryReport, Destination } from "./report.js";

/** The message that goes ahead of one failure group, and what has become of it. Jobs store this as it is. */
export interface Canary extends CanaryReport {
  /** Its `lazaret-canary-id`. */
  id: string;
  /** Only with `groupBy`: the `groupId` of its messages in the plan. */
  planGroup?: string;
  /** The place in the plan of the group's first message that can be sent. */
  position: number;
  /** How many of its group have no outcome yet. */
  pending: number;
  sentAt: number | null;
  /** When its wait ends, as things stand. `null` while it is not being waited for. */
  deadline: number | null;
}

/** With more groups than this, the canaries would be a replay of their own. */
const MAX_CANARIES = 100;
/** On top of the retries: time for the handlers, and a tenth for the broker. */
const MARGIN = { ms: 10_000, share: 0.1 };

interface Candidate extends Pick<Canary, "group" | "value" | "planGroup" | "messageId" | "queue" | "position"> {
  /** How long its retries take, by our own header. */
  budgetMs: number | undefined;
  /** The queues in which it expired on its way, and how often. */
  waits: { queue: string; rounds: number; ttlMs: number }[];
}

/** Picks the first message of each group that can be sent. */
export class CanaryPicker {
  readonly #candidates = new Map<string, Candidate>();
  readonly #sizes = new Map<string, number>();

  /** For every selected message. */
  count(groupId: string, count = 1): void {
    this.#sizes.set(groupId, (this.#sizes.get(groupId) ?? 0) + count);
  }

  /** For those that can be sent. */
  offer(examined: Examined, { queue }: Destination, position: number, value?: GroupValue): void {
    const { group, message } = examined;
    const planGroup = planGroupOf(group.id, value);
    if (this.#candidates.has(planGroup) || this.#candidates.size > MAX_CANARIES) return;
    const { decoded } = examined;
    const budget = message.properties.headers.text(HEADER.retryBudget);
    const waits = decoded.deaths.flatMap(({ queue: wait, reason, count, originalExpiration }) =>
      reason === "expired" && wait !== null && wait !== decoded.failure.failedQueue && Buffer.byteLength(wait) < 256
        ? [{ queue: wait, rounds: readCount(count), ttlMs: readCount(originalExpiration) }]
        : [],
    );
    const messageId = messageIdOf(examined);
    const budgetMs = budget !== undefined && queue === decoded.failure.failedQueue ? readCount(budget) : undefined;
    const split = value && { value: value.value, planGroup };
    this.#candidates.set(planGroup, { group, ...split, messageId, queue, position, budgetMs, waits });
  }

  /** `null` where there are too many groups. */
  async canaries(inspector: Inspector, waitMs: number | undefined): Promise<Canary[] | null> {
    if (this.#candidates.size > MAX_CANARIES) return null;
    const canaries: Canary[] = [];
    for (const { budgetMs, waits, ...canary } of this.#candidates.values()) {
      canaries.push({
        ...canary,
        waitMs: waitMs ?? withMargin(budgetMs ?? (await budgetByTopology(inspector, canary.queue, waits))),
        verdict: null,
        detail: null,
        id: randomUUID(),
        pending: this.#sizes.get(groupIdOf(canary)) ?? 0,
        sentAt: null,
        deadline: null,
      });
    }
    return canaries;
  }
}

/** The `groupId` of a message in a replay's plan. Messages that share it share a canary. */
export function planGroupOf(groupId: string, value: GroupValue | undefined): string {
  return value ? `${groupId}:${value.id}` : groupId;
}

/** The `groupId` of the planned messages that a canary stands for. */
export function groupIdOf({ group, planGroup }: Pick<Canary, "group" | "planGroup">): string {
  return planGroup ?? group.id;
}

/** Which messages a canary stands for, in words. */
export function canarySubject({ group, value }: CanaryReport): string {
  if (value === undefined) return `group ${group.id}`;
  return `group ${group.id} with ${value === null ? "no value" : `the value ${JSON.stringify(value)}`}`;
}

export function canaryReport({ group, value, messageId, queue, waitMs, verdict, detail }: CanaryReport): CanaryReport {
  return { group, ...(value !== undefined && { value }), messageId, queue, waitMs, verdict, detail };
}

/** Throws INVALID_INPUT where a plan had too many groups for canaries. */
export function checkFewGroups(canaries: readonly CanaryReport[] | null | undefined): void {
  if (canaries) return;
  throw new LazaretError(
    "INVALID_INPUT",
    `The selection has more than ${MAX_CANARIES} failure groups or values to group by, so one message of each would be no small trial. ` +
      'Nothing was replayed. Narrow it with the option "group", the option "where" or the option "limit".',
  );
}

/** The longer of the rounds that the message went last time, and the wait queues that the queue has now. */
async function budgetByTopology(
  inspector: Inspector,
  queue: string | null,
  waits: Candidate["waits"],
): Promise<number> {
  let lastTime = 0;
  for (const wait of waits) {
    lastTime += wait.rounds * (wait.ttlMs || ((await inspector.queue(wait.queue)).settings.messageTtlMs ?? 0));
  }
  return Math.max(lastTime, queue === null ? 0 : await inspector.waitsOf(queue));
}

function withMargin(budgetMs: number): number {
  return Math.ceil((budgetMs * (1 + MARGIN.share) + MARGIN.ms) / 1000) * 1000;
}
