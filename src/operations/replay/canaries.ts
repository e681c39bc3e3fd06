import { randomUUID } from "node:crypto";
import type { Examined } from "../../message/examined.js";
import type { Group } from "../../message/group.js";
import { HEADER, readCount } from "../../message/headers.js";
import { fingerprint } from "../../queue/fingerprint.js";
import type { Inspector } from "../../queue/inspector.js";
import type { SentCanary } from "./canary-monitor.js";
import type { Destination } from "./destination.js";

/** The message that would go ahead of a group, and how long its verdict may take. */
export interface Canary extends SentCanary {
  group: Group;
  print: string;
}

/** With more groups than this, the canaries would be a replay of their own. */
export const MAX_CANARIES = 100;
/** On top of the retries: time for the handlers, and a tenth for the broker. */
const MARGIN = { ms: 10_000, share: 0.1 };

interface Pick extends Omit<Canary, "waitMs"> {
  /** By our own header. */
  budgetMs: number | undefined;
  /** The queues in which it expired on its way, and how often. */
  waits: { queue: string; rounds: number; ttlMs: number }[];
}

/** Picks the first message of each group that can be sent. */
export class CanaryPicker {
  readonly #picks = new Map<string, Pick>();

  offer(examined: Examined, { queue }: Destination): void {
    const { group, message, decoded } = examined;
    if (this.#picks.has(group.id) || this.#picks.size > MAX_CANARIES) return;
    const budget = message.properties.headers.text(HEADER.retryBudget);
    const waits = decoded.deaths.flatMap(({ queue: wait, reason, count, originalExpiration }) =>
      reason === "expired" && wait !== null && wait !== decoded.failure.failedQueue && Buffer.byteLength(wait) < 256
        ? [{ queue: wait, rounds: readCount(count), ttlMs: readCount(originalExpiration) }]
        : [],
    );
    this.#picks.set(group.id, {
      ...{ id: randomUUID(), group, queue, print: fingerprint(message), waits },
      messageId: message.properties.get("messageId") ?? null,
      budgetMs: budget !== undefined && queue === decoded.failure.failedQueue ? readCount(budget) : undefined,
    });
  }

  /** One more than `MAX_CANARIES` stands for too many. */
  async canaries(inspector: Inspector, waitMs: number | undefined): Promise<Canary[]> {
    const canaries: Canary[] = [];
    for (const { budgetMs, waits, ...canary } of this.#picks.values()) {
      const budget = async (): Promise<number> => budgetMs ?? (await budgetByTopology(inspector, canary.queue, waits));
      canaries.push({ ...canary, waitMs: waitMs ?? withMargin(await budget()) });
    }
    return canaries;
  }
}

/** The longer of the rounds that the message went last time, and the wait queues that the queue has now. */
async function budgetByTopology(inspector: Inspector, queue: string | null, waits: Pick["waits"]): Promise<number> {
  let lastTime = 0;
  for (const wait of waits) {
    lastTime += wait.rounds * (wait.ttlMs || ((await inspector.queue(wait.queue)).settings.messageTtlMs ?? 0));
  }
  return Math.max(lastTime, queue === null ? 0 : await inspector.waitsOf(queue));
}

function withMargin(budgetMs: number): number {
  return Math.ceil((budgetMs * (1 + MARGIN.share) + MARGIN.ms) / 1000) * 1000;
}
