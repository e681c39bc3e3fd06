import { hasCode } from "../errors.js";
import { READER_TAG_PREFIX } from "../message/message.js";
import { namedAsDlq, namedAsDlqBeyondDoubt } from "../topology/model/naming.js";
import type { Snapshot, SnapshotQueue } from "../topology/model/snapshot.js";
import type { VhostReader } from "./request.js";

interface ConsumerAnswer {
  ack_required: boolean;
  consumer_tag: string;
  queue: { name: string };
}

const REQUESTS_AT_ONCE = 4;

/**
 * The snapshot with each queue's consumers counted by kind. Without the `monitoring` tag, the list of consumers holds
 * only the user's own, but a queue's own page shows all of its consumers to anyone who may see the queue. Those pages
 * are read where consumers decide whether a queue is a DLQ, and with `ackModes` wherever the list lacks some.
 */
export async function withConsumers(read: VhostReader, snapshot: Snapshot, ackModes: boolean): Promise<Snapshot> {
  const byQueue = new Map<string, ConsumerAnswer[]>(snapshot.queues.map(({ name }) => [name, []]));
  for (const consumer of (await read("consumers", "?columns=ack_required,consumer_tag,queue")) as ConsumerAnswer[]) {
    byQueue.get(consumer.queue.name)?.push(consumer);
  }

  function mayLackSome({ name, counts: { consumers } }: SnapshotQueue): boolean {
    // The count is late, and a new queue has none. That must not let a queue such as "dead-links" pass for a DLQ.
    if (namedAsDlq(name) && !namedAsDlqBeyondDoubt(name)) return consumers !== 0;
    return (consumers ?? 0) > (byQueue.get(name)?.length ?? 0);
  }
  const incomplete = new Set(snapshot.queues.filter(mayLackSome));
  const wanted = ackModes || incomplete.size === 0 ? undefined : await dlqsWithoutConsumers(snapshot);
  const toRead = [...incomplete].filter(({ name }) => wanted?.has(name) ?? true);
  async function readPages(): Promise<void> {
    for (let queue = toRead.pop(); queue; queue = toRead.pop()) {
      try {
        const answer = await read("queues", `/${encodeURIComponent(queue.name)}`);
        byQueue.set(queue.name, (answer as { consumer_details?: ConsumerAnswer[] }).consumer_details ?? []);
        incomplete.delete(queue);
      } catch (error) {
        if (hasCode(error, "NOT_FOUND")) continue;
        toRead.length = 0;
        throw error;
      }
    }
  }
  await Promise.all(Array.from({ length: REQUESTS_AT_ONCE }, readPages));

  const queues = snapshot.queues.map((queue): SnapshotQueue => {
    if (incomplete.has(queue)) return queue;
    const all = byQueue.get(queue.name) ?? [];
    const otherConsumers = all.filter((one) => !one.consumer_tag.startsWith(READER_TAG_PREFIX)).length;
    const autoAckConsumers = all.filter((one) => one.ack_required === false).length;
    return { ...queue, counts: { ...queue.counts, otherConsumers, autoAckConsumers } };
  });
  return { ...snapshot, queues };
}

/** The queues that would be DLQs if no queue had a consumer. */
async function dlqsWithoutConsumers(snapshot: Snapshot): Promise<Set<string>> {
  // Loaded late, because it brings a regular expression engine that most commands never need.
  const { Model } = await import("../topology/model/model.js");
  const model = new Model({ ...snapshot, queues: snapshot.queues.map((queue) => ({ ...queue, counts: {} })) });
  return new Set(model.withRole("dead-letter").map(({ name }) => name));
}
