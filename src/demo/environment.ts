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

/** What the demo runs on: a broker, a client connected to it, and the names to use there. */
export interface DemoEnvironment {
  broker: BrokerAccess;
  client: Client;
  /** The prefix of every queue and exchange name. Empty on a private broker. */
  prefix: string;
  exchange: string;
  queue: QueueDefinition;
  /** What is deleted from the user's broker at the end. Add a name before declaring it. */
  declared: { queues: string[]; exchanges: string[] };
  /** Set only for a private broker. `url` holds no password. */
  addresses?: { url: string; managementUrl: string };
}

export interface DemoControls {
  say(line: string): void;
  signal: AbortSignal;
}

/** Runs `run` on a private broker, and removes that afterwards. */
export async function onPrivateBroker<T>(
  { say, signal }: DemoControls,
  run: (environment: DemoEnvironment) => Promise<T>,
): Promise<T> {
  say("Starting a private RabbitMQ on loopback. This takes about ten seconds.");
  const { url, managementUrl, version, stop } = await startBroker({ progress: say, signal });
  try {
    say(`RabbitMQ ${version} is up.`);
    const endpoint = managementEndpoint(url, managementUrl);
    const broker = { url, management: endpoint && new ManagementClient(endpoint, { signal }) };
    const addresses = { url: `amqp://${new URL(url).host}`, managementUrl };
    return await runAndClose({ broker, client: await clientOf(broker), ...namesWith(""), addresses }, run);
  } finally {
    await stop();
  }
}

/** Runs `run` on the user's broker, under names that nothing else has, and deletes what it declared. */
export async function onOwnBroker<T>(
  broker: BrokerAccess,
  { say }: DemoControls,
  run: (environment: DemoEnvironment) => Promise<T>,
): Promise<T> {
  const prefix = `lazaret-demo-${randomUUID().slice(0, 8)}.`;
  const environment = { broker, client: await clientOf(broker), ...namesWith(prefix) };
  say(`Using your broker. What the demo declares is named ${prefix}*, and is deleted at the end.`);
  const result = await runAndClose(environment, run).catch(async (error: unknown) => {
    await deleteAll(environment).catch((failure: unknown) => say(messageOf(failure)));
    throw error;
  });
  await deleteAll(environment);
  return result;
}

function namesWith(prefix: string): Pick<DemoEnvironment, "prefix" | "exchange" | "queue" | "declared"> {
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

async function runAndClose<T>(
  environment: DemoEnvironment,
  run: (environment: DemoEnvironment) => Promise<T>,
): Promise<T> {
  try {
    return await run(environment);
  } finally {
    await environment.client.close({ timeout: "2s" });
  }
}

async function deleteAll({ broker: { url, tls }, prefix, queue, declared }: DemoEnvironment): Promise<void> {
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
