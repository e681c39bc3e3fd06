import type { Place } from "../archive/letter.js";
import type { QueueSummary } from "../archive/overview.js";
import type { Page } from "./peek.js";
import type { Selected } from "./select.js";
import type { Range } from "./store/store.js";

/** Where a search of the whole archive goes on: in this queue, from its newest letter or after the one named. */
export interface FindPosition extends Place {
  after?: string;
}

export interface FindRequest {
  /** Text anywhere in a message, in any letter case. */
  text: string;
  state: NonNullable<Range["state"]>;
  /** The most messages that one step gives. */
  limit: number;
  position?: FindPosition;
}

export interface FindStep {
  /** By vhost and queue, and in each the newest first. Empty lists are left out. */
  found: (Place & { messages: Selected[] })[];
  /** How many messages this step read. */
  scanned: number;
  /** How many messages, in how many queues, the whole search covers. */
  total: number;
  queues: number;
  /** Null once every queue has been read. */
  next: FindPosition | null;
}

const STEP_MS = 1000;
/** Ends a step early, since each queue's page can hold tens of megabytes. */
const STEP_BYTES = 8 * 2 ** 20;

/** One step of a search through several archived queues, which takes a second or two. */
export async function find(
  summaries: readonly QueueSummary[],
  { state, limit, position }: FindRequest,
  readPage: (position: FindPosition, limit: number) => Promise<Page>,
): Promise<FindStep> {
  const sizeOf = ({ counts }: QueueSummary): number =>
    state === "any" ? Object.values(counts).reduce((sum, count) => sum + count) : counts[state];
  const queues = summaries.filter((summary) => sizeOf(summary) > 0).sort(byPlace);
  const total = queues.reduce((sum, summary) => sum + sizeOf(summary), 0);
  const step: FindStep = { found: [], scanned: 0, total, queues: queues.length, next: null };
  const endsAt = performance.now() + STEP_MS;
  let [room, bytes] = [limit, 0];
  for (const { vhost, queue } of queues) {
    const place = { vhost, queue };
    const order = position ? byPlace(place, position) : 1;
    if (order < 0) continue;
    if (room === 0 || bytes >= STEP_BYTES || performance.now() >= endsAt) return { ...step, next: place };
    const after = order === 0 ? position?.after : undefined;
    const { messages, scanned, cursor } = await readPage({ vhost, queue, after }, room);
    if (messages.length > 0) step.found.push({ vhost, queue, messages });
    step.scanned += scanned;
    room -= messages.length;
    for (const { letter } of messages) bytes += letter.body.length;
    if (cursor !== null) return { ...step, next: { vhost, queue, after: cursor } };
  }
  return step;
}

/** Not the database's order, so that a position can be placed even when its queue has gone. */
function byPlace(a: Place, b: Place): number {
  const [left, right] = a.vhost === b.vhost ? [a.queue, b.queue] : [a.vhost, b.vhost];
  return Number(left > right) - Number(left < right);
}
