import { PermanentError } from "../../consumer/handler-errors.js";
import type { PublishOptions } from "../../consumer/outgoing.js";
import { HEADER } from "../../message/headers.js";
import { directTo } from "../../message/message.js";
import type { QueueDefinition } from "../../topology/definition.js";
import { deadLetterQueueOf, waitQueuesOf } from "../../topology/names.js";

const HOUR_MS = 3_600_000;

/** `count` times between two numbers of hours ago, oldest first, and densest at the start as in an incident. */
export function spread(count: number, fromHoursAgo: number, toHoursAgo: number): Date[] {
  const now = Date.now();
  return Array.from({ length: count }, (_, index) => {
    const hoursAgo = fromHoursAgo - (fromHoursAgo - toHoursAgo) * (index / count) ** 1.6;
    return new Date(now - hoursAgo * HOUR_MS);
  });
}

/** `message` in the queue's DLQ, as a Lazaret consumer would have parked it at an earlier time. */
export function parkedAt(at: Date, queue: QueueDefinition, message: PublishOptions, error: Error): PublishOptions {
  const dlq = deadLetterQueueOf(queue);
  const waits = waitQueuesOf(queue);
  const budgetMs = waits.reduce((sum, { ms }) => sum + ms, 0);
  const wasRetried = !(error instanceof PermanentError);
  const firstAt = new Date(at.getTime() - (wasRetried ? budgetMs : 0));
  return {
    ...message,
    ...directTo(dlq),
    properties: { ...message.properties, timestamp: firstAt },
    headers: {
      ...message.headers,
      [HEADER.queue]: queue.name,
      [HEADER.exchange]: message.exchange,
      [HEADER.routingKey]: message.routingKey,
      [HEADER.attempt]: String(wasRetried ? waits.length + 1 : 1),
      [HEADER.reason]: wasRetried ? "exhausted" : "permanent",
      [HEADER.errorType]: error.name,
      [HEADER.errorMessage]: error.message,
      [HEADER.errorStack]: `${error.name}: ${error.message}\n    at handle (file:///srv/shop/worker.js:41:11)`,
      [HEADER.firstFailedAt]: firstAt.toISOString(),
      [HEADER.failedAt]: at.toISOString(),
      [HEADER.host]: "worker-1",
      [HEADER.parkedIn]: dlq,
      [HEADER.retryBudget]: String(budgetMs),
    },
  };
}
