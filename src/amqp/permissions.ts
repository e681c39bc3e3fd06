import { randomUUID } from "node:crypto";
import { brokerErrorOf } from "./broker-error.js";
import type { Channel } from "./channel.js";
import type { Connection } from "./connection.js";

// A user cannot list its own permissions. But the broker checks them before anything else, so a request that can have
// no effect reveals them. Each function gives the broker's refusal, or `undefined` where the user has the permission.

export function refusalToDeclareQueue(connection: Connection, queue: string): Promise<string | undefined> {
  return refusalOf(connection, (channel) => channel.declareQueue(queue, { "x-max-length": -1 }));
}

export function refusalToDeclareExchange(connection: Connection, exchange: string): Promise<string | undefined> {
  const invalid = { arguments: { "alternate-exchange": 0 } };
  return refusalOf(connection, (channel) => channel.declareExchange(exchange, "direct", invalid));
}

/**
 * Tests write permission on one name and read permission on another, by removing a binding that does not exist.
 * Permissions go by name alone, so each name may be a queue's, an exchange's, or not in use.
 */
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
  const error = await brokerErrorOf(() => connection.withChannel(ask));
  return error?.code === "ACCESS_REFUSED" ? error.message : undefined;
}
