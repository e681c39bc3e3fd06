import { createHash } from "node:crypto";
import { type Duration, parseDuration } from "../duration.js";

// These names are a stored format: changing one strands the messages in the queues that users already have.

/** Where the queue's dead letters are parked: the queue that the definition names, or else `Q.dlq`. */
export function deadLetterQueueOf(definition: { name: string; deadLetter: { queue?: string } }): string {
  return definition.deadLetter.queue ?? `${definition.name}.dlq`;
}

/** The direct exchange through which the broker dead-letters from `queue`, with the queue's name as key. */
export function deadLetterExchangeOf(queue: string): string {
  return `${queue}.dlx`;
}

/** Holds the messages of `queue` that are suspected of killing the process. */
export function suspectQueueOf(queue: string): string {
  return `${queue}.suspect`;
}

/** Holds the retries of `queue` for `delay`. The delay is named as written, so "60s" and "1m" are two queues. */
export function waitQueueOf(queue: string, delay: Duration): string {
  return `${queue}.retry.${delay.toLowerCase().replace(/\s/g, "")}`;
}

export interface WaitQueue {
  queue: string;
  ms: number;
}

/** One entry for each of the definition's delays, in order. A repeated delay repeats its queue. */
export function waitQueuesOf(definition: { name: string; retry: { delays: readonly Duration[] } }): WaitQueue[] {
  return definition.retry.delays.map((delay) => ({
    queue: waitQueueOf(definition.name, delay),
    ms: parseDuration(delay, "retry.delays"),
  }));
}

/** The name of something that Lazaret declares for a queue. Past the broker's 255 bytes, a hash stands for the queue. */
export function helperNameOf(prefix: string, queue: string): string {
  const name = prefix + queue;
  return Buffer.byteLength(name) <= 255 ? name : prefix + createHash("sha256").update(queue).digest("hex");
}
