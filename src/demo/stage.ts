import { randomUUID } from "node:crypto";
import { Connection } from "../amqp/connection.js";
import { type Client, connect } from "../consumer/client.js";
import { LazaretError, messageOf } from "../errors.js";
import { ManagementClient } from "../management/client.js";
import { managementEndpoint } from "../management/endpoint.js";
import { replayExchangeOf } from "../message/message.js";
import type { BrokerAccess } from "../queue/session.js";
import { defineQueue, type QueueDefinition } from "../topology/definition.js";
import { planTopology } from "../topology/plan.js";
import { startBroker } from "./broker/broker.js";

/** Where the story plays: a broker, a client on it and the names to use there. */
export interface Stage {
  broker: BrokerAccess;
  client: Client;
  /** Starts every name. Empty on a private broker. */
  prefix: string;
  exchange: string;
  queue: QueueDefinition;
  /** What is deleted from the user's broker at the end. Add a name before declaring it. */
  declared: { queues: string[]; exchanges: string[] };
  /** Only of a private broker. `url` holds no password. */
  addresses?: { url: string; managementUrl: string };
}

export interface Narration {
  say(line: string): void;
  signal: AbortSignal;
}

/** Runs `play` on a private broker, and removes that afterwards. */
export async function onPrivateBroker<T>({ say, signal }: Narration, play: (stage: Stage) => Promise<T>): Promise<T> {
  say("Starting a private RabbitMQ on loopback. This takes about ten seconds.");
  const { url, managementUrl, version, stop } = await startBroker({ progress: say, signal });
  try {
    say(`RabbitMQ ${version} is up.`);
    const endpoint = managementEndpoint(url, managementUrl);
    const broker = { url, management: endpoint && new ManagementClient(endpoint, { signal }) };
    const addresses = { url: `amqp://${new URL(url).host}`, managementUrl };
    return await playAndClose({ broker, client: await clientOf(broker), ...namesWith(""), addresses }, play);
  } finally {
    await stop();
  }
}

/** Runs `play` on the user's broker, under names that nothing else has, and deletes what it declared. */
export async function onOwnBroker<T>(
  broker: BrokerAccess,
  { say }: Narration,
  play: (stage: Stage) => Promise<T>,
): Promise<T> {
  const prefix = `lazaret-demo-${randomUUID().slice(0, 8)}.`;
  const stage = { broker, client: await clientOf(broker), ...namesWith(prefix) };
  say(`Using your broker. What the demo declares is named ${prefix}*, and is deleted at the end.`);
  const result = await playAndClose(stage, play).catch(async (error: unknown) => {
    await deleteAll(stage).catch((failure: unknown) => say(messageOf(failure)));
    throw error;
  });
  await deleteAll(stage);
  return result;
}

function namesWith(prefix: string): Pick<Stage, "prefix" | "exchange" | "queue" | "declared"> {
  const exchange = `${prefix}shop`;
  const bindings = [{ exchange, routingKey: "order.*" }];
  const queue = defineQueue({ name: `${prefix}orders`, bindings, retry: { delays: ["500ms", "1s"] } });
  const { queues, exchanges } = planTopology(queue);
  const declared = { queues: queues.map(({ name }) => name), exchanges: exchanges.map(({ name }) => name) };
  return { prefix, exchange, queue, declared };
}

function clientOf({ url, tls }: BrokerAccess): Promise<Client> {
  return connect(url, { name: "lazaret demo", tls, logger: false });
}

async function playAndClose<T>(stage: Stage, play: (stage: Stage) => Promise<T>): Promise<T> {
  try {
    return await play(stage);
  } finally {
    await stage.client.close({ timeout: "2s" });
  }
}

async function deleteAll({ broker: { url, tls }, prefix, queue, declared }: Stage): Promise<void> {
  let connection: Connection | undefined;
  try {
    connection = await Connection.open(url, { name: "lazaret demo (cleaning up)", tls });
    const channel = await connection.channel();
    for (const name of declared.queues) await channel.deleteQueue(name);
    for (const name of new Set(declared.exchanges)) await channel.deleteExchange(name);
    // This one is auto-delete, so it goes with the queue; a user without the right to it never had one.
    await channel.deleteExchange(replayExchangeOf(queue.name)).catch(() => {});
  } catch (cause) {
    const advice = `Delete any queues and exchanges named ${prefix}* by hand.`;
    throw new LazaretError("BROKER_ERROR", `Could not clean up: ${messageOf(cause)}\n${advice}`, { cause });
  } finally {
    await connection?.close();
  }
}
