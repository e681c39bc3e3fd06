import { randomUUID } from "node:crypto";
import { BrokerError } from "./broker-error.js";
import type { Channel } from "./channel.js";
import type { Connection } from "./connection.js";

// A user cannot list its own permissions. But the broker checks them before anything else, so a request that can have
// no effect tells. Each function gives the broker's refusal, or `undefined` where the user has the permission.

export function refusalToDeclareQueue(connection: Connection, queue: string): Promise<string | undefined> {
  return refusalOf(connection, (channel) => channel.declareQueue(queue, { "x-max-length": -1 }));
}

export function refusalToDeclareExchange(connection: Connection, exchange: string): Promise<string | undefined> {
  const invalid = { arguments: { "alternate-exchange": 0 } };
  return refusalOf(connection, (channel) => channel.declareExchange(exchange, "direct", invalid));
}

/** A binding takes both. Permissions go by name alone, so either may be a queue's or an exchange's, or nobody's yet. */
export function refusalToAccess(
  connection: Connection,
  names: { write: string; read: string },
): Promise<string | undefined> {
  return refusalOf(connection, (channel) => channel.unbind(names.write, names.read, `lazaret-${randomUUID()}`));
}

/** What to grant a user to whom the broker will not say whether a queue or an exchange exists. */
export function permissionToLookUp({ brokerVersion }: Connection): string {
  return /^4\.(2\.6|3\.0)\b/.test(brokerVersion)
    ? `the configure permission on it, which RabbitMQ ${brokerVersion} demands (4.2.7 and 4.3.1 take read or write too)`
    : "the read or write permission on it";
}

async function refusalOf(
  connection: Connection,
  ask: (channel: Channel) => Promise<void>,
): Promise<string | undefined> {
  try {
    await connection.withChannel(ask);
    return undefined;
  } catch (error) {
    if (!(error instanceof BrokerError)) throw error;
    return error.code === "ACCESS_REFUSED" ? error.message : undefined;
  }
}
