import { randomUUID } from "node:crypto";
import type { Delivery } from "../../amqp/delivery.js";
import { hasCode, messageOf } from "../../errors.js";
import { REPLAY_EXCHANGE_PREFIX } from "../../message/message.js";
import type { BrokerSession } from "../../queue/session.js";
import type { Snapshot } from "../../topology/model/snapshot.js";
import { pause } from "../../waiting.js";

/** With these, one more bound queue gets a copy. A hash or a random exchange would give it a consumer's message. */
const COPYING = ["direct", "fanout", "topic", "headers"];
const QUEUE_PREFIX = "lazaret.baseline.";
const PREFETCH = 20;

export interface TrafficOptions {
  ms: number;
  signal: AbortSignal | undefined;
  /** Gets a copy of each message for a work queue. Returns false when it has enough of that queue's. */
  take(queue: string, message: Delivery): boolean;
}

/** Samples what is published to work queues for a while. Gives warnings about whatever could not be sampled. */
export async function sampleTraffic(
  session: BrokerSession,
  queues: readonly string[],
  options: TrafficOptions,
): Promise<string[]> {
  const { management } = session.broker;
  const unknown = "No traffic was sampled, as only the management API lists a queue's bindings.";
  if (!management) return [`${unknown} Give its address with the option "managementUrl".`];
  let snapshot: Snapshot;
  try {
    snapshot = await management.snapshot(session.vhost);
  } catch (error) {
    return [`${unknown} ${messageOf(error)}`];
  }
  const warnings = await Promise.all(queues.map((queue) => sampleQueue(session, snapshot, queue, options)));
  session.checkConnected();
  return warnings.flat();
}

async function sampleQueue(
  session: BrokerSession,
  { bindings, exchanges }: Snapshot,
  queue: string,
  { ms, signal, take }: TrafficOptions,
): Promise<string[]> {
  const typeOf = (exchange: string): string => exchanges.find(({ name }) => name === exchange)?.type ?? "unknown";
  const routes = bindings.filter(
    ({ source, destination, destinationType }) =>
      destinationType === "queue" && destination === queue && !source.startsWith(REPLAY_EXCHANGE_PREFIX),
  );
  const copying = routes.filter(({ source }) => COPYING.includes(typeOf(source)));
  const warnings = routes
    .filter((route) => !copying.includes(route))
    .map(({ source }) => `Exchange "${source}" was not sampled: its type, ${typeOf(source)}, may not copy messages.`);
  const notSampled = `The traffic of "${queue}" was not sampled`;
  if (copying.length === 0) {
    return [...warnings, `${notSampled}: no direct, fanout, topic or headers exchange has a binding to it.`];
  }

  const name = QUEUE_PREFIX + randomUUID();
  const ended = new AbortController();
  const channel = await session.reader.channel();
  channel.on("close", () => ended.abort()).on("cancel", () => ended.abort());
  channel.on("delivery", (delivery) => {
    delivery.ack();
    if (!ended.signal.aborted && !take(queue, delivery)) ended.abort();
  });
  try {
    await channel.declareQueue(name, argumentsOf(name), { durable: false, exclusive: true });
    await channel.consume(name, PREFETCH);
    for (const route of copying) await channel.bind(name, route.source, route.routingKey, route.arguments);
    await pause(ms, signal ? AbortSignal.any([signal, ended.signal]) : ended.signal);
  } catch (error) {
    if (!hasCode(error, "ACCESS_REFUSED") && !hasCode(error, "NOT_FOUND")) throw error;
    const needed = `all permissions on "${QUEUE_PREFIX}*", and the permission to read the queue's exchanges`;
    warnings.push(`${notSampled}. Sampling needs ${needed}. ${messageOf(error)}`);
  } finally {
    // If this fails, the broker removes the exclusive queue when the connection closes.
    await session.onSpareChannel((spare) => spare.deleteQueue(name)).catch(() => {});
    await channel.close();
  }
  return warnings;
}

/** Arguments win over a policy, which could otherwise refuse publishers, or dead-letter dropped copies into a real DLQ. */
function argumentsOf(name: string): Record<string, unknown> {
  return {
    "x-queue-type": "classic",
    "x-max-length": 2000,
    "x-max-length-bytes": 16 * 2 ** 20,
    "x-overflow": "drop-head",
    // No exchange has this name.
    "x-dead-letter-exchange": name,
  };
}
