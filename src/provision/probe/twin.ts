import { directTo, type WireMessage } from "../../message/message.js";
import { Properties } from "../../message/properties.js";
import type { BrokerSession } from "../../queue/session.js";

const PROBE_TYPE = "lazaret.probe";

/** Names a probe message, and the twin queue in which it dies. */
export function probeName(runId: string, index: number): string {
  return `${PROBE_TYPE}.${runId}.${index}`;
}

/** The name of a probe, or `undefined` for a real message. */
export function probeNameOf({ properties }: WireMessage): string | undefined {
  return properties.get("type") === PROBE_TYPE ? properties.get("messageId") : undefined;
}

/**
 * Rejects a probe in a twin queue that dead-letters to `exchange` with `routingKey`.
 * The twin is exclusive, so it goes with the connection however the process ends. It states its key even where the real
 * queue keeps each message's own, because an argument is the one thing that a policy matching the twin cannot change.
 */
export async function rejectInTwin(
  session: BrokerSession,
  name: string,
  exchange: string,
  routingKey: string,
): Promise<void> {
  const args = {
    "x-queue-type": "classic",
    "x-dead-letter-exchange": exchange,
    "x-dead-letter-routing-key": routingKey,
    "x-overflow": "drop-head",
  };
  const values = { type: PROBE_TYPE, messageId: name, deliveryMode: 2, contentType: "text/plain" };
  const probe: WireMessage = {
    ...directTo(name),
    properties: Properties.empty.with(values),
    body: Buffer.from(`${name}: a test of the dead-letter route by "lazaret probe". It is safe to discard.`),
  };
  await session.reader.withChannel(async (channel) => {
    await channel.declareQueue(name, args, { durable: false, exclusive: true });
    await session.publisher.publish({ ...directTo(name), form: () => probe });
    // A policy's TTL or length limit may have dead-lettered it already, by the same route.
    (await channel.get(name))?.reject();
    await channel.sync();
  });
}
