import type { WireMessage } from "./message.js";
import { Properties } from "./properties.js";

/**
 * A message without most of its body, and not decoded. Its exchange, routing key, properties and the start of its body
 * follow each other in `bytes`, from `at` to `end`. Many messages share one buffer.
 */
export interface PartialMessage {
  bytes: Buffer;
  at: number;
  keyAt: number;
  propertiesAt: number;
  bodyAt: number;
  end: number;
}

/** How many bytes of its body a partial message has at most. */
export const BODY_START = 64;

/** The same in the usual form, with only the start of its body. */
export function toWireMessage({ bytes, at, keyAt, propertiesAt, bodyAt, end }: PartialMessage): WireMessage {
  return {
    exchange: bytes.toString("utf8", at, keyAt),
    routingKey: bytes.toString("utf8", keyAt, propertiesAt),
    properties: new Properties(bytes.subarray(propertiesAt, bodyAt)),
    body: bytes.subarray(bodyAt, end),
  };
}
