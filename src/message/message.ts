import type { HeaderValues } from "./deaths.js";
import { HEADER } from "./headers.js";
import type { Properties, PropertyValues } from "./properties.js";

/** Where a message is published. The default exchange is `""`. */
export interface Route {
  readonly exchange: string;
  readonly routingKey: string;
}

/** A message as on the wire, with the route it came by or is to take. */
export interface WireMessage extends Route {
  readonly properties: Properties;
  readonly body: Buffer;
}

/** What is known of a message, from the wire or from a paste. What is unknown is `null`. */
export interface MessageView {
  headers: HeaderValues;
  properties: PropertyValues;
  body: Buffer | null;
  /** The route by which it reached the queue where it sits. */
  exchange: string | null;
  routingKey: string | null;
  /** The queue that holds it. */
  queue: string | null;
}

/** The route that reaches `queue` alone and needs no declaration. It replaces the message's routing key. */
export function directTo(queue: string): Route {
  return { exchange: "", routingKey: queue };
}

/** The routing key with which a message first came to the queue that it is in. */
export function arrivalKeyOf(message: WireMessage): string {
  const recorded = message.exchange === "" ? message.properties.headers.text(HEADER.arrivalKey) : undefined;
  return recorded ?? message.routingKey;
}

export const REPLAY_EXCHANGE_PREFIX = "lazaret.replay.";

/** The fanout exchange bound to `queue` alone, which lets a message reach it and keep its routing key. */
export function replayExchangeOf(queue: string): string {
  return REPLAY_EXCHANGE_PREFIX + queue;
}

/** Starts the consumer tags of Lazaret's scans and archiver, and not those of the consumer library, which does work. */
export const READER_TAG_PREFIX = "lazaret-reader-";
