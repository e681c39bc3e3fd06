import { expect, test } from "vitest";
import { Examined } from "../../src/message/examined.js";
import { NO_FORMATS } from "../../src/message/formats.js";
import { groupAndRouteKeyOf, isOfFramework } from "../../src/message/group-and-route-key.js";
import type { WireMessage } from "../../src/message/message.js";
import { BODY_START } from "../../src/message/partial-message.js";
import { SAMPLE_NAMES, sample } from "../dialects/samples.js";
import { message } from "./support.js";
import { variedMessages } from "./varied.js";

function keyOf({ exchange, routingKey, properties, body }: WireMessage) {
  const parts = [Buffer.from(exchange), Buffer.from(routingKey), properties.bytes, body.subarray(0, BODY_START)];
  const [keyAt, propertiesAt, bodyAt, end] = parts.map((_, index) => Buffer.concat(parts.slice(0, index + 1)).length);
  return groupAndRouteKeyOf({ bytes: Buffer.concat(parts), at: 0, keyAt, propertiesAt, bodyAt, end });
}

function meaningOf(message: WireMessage) {
  const { view, group, decoded } = new Examined(message, "dlq", NO_FORMATS);
  const { failedQueue, originalExchange, originalRoutingKey, reason } = decoded.failure;
  if (isOfFramework(view, NO_FORMATS)) return "a framework's";
  return JSON.stringify([group, failedQueue, originalExchange, originalRoutingKey, reason]);
}

/** Fails where two messages have one key and differ in meaning. Gives how many shared an earlier one's. */
function compare(messages: WireMessage[]): number {
  const meanings = new Map<string, string>();
  let shared = 0;
  for (const message of messages) {
    const key = keyOf(message);
    if (key === undefined) continue;
    if (!meanings.has(key)) meanings.set(key, meaningOf(message));
    else if (++shared) expect(meaningOf(message)).toBe(meanings.get(key));
  }
  return shared;
}

test("messages with one key have one group and one origin", () => {
  expect(compare(variedMessages(4000, 1))).toBeGreaterThan(1500);
});

test("keys stay apart and the same, also where there are more than are remembered", () => {
  const messages = Array.from({ length: 3000 }, (_, n) => message("a", { headers: { "lazaret-queue": `q${n}` } }));
  const keys = messages.map(keyOf);
  expect(new Set(keys).size).toBe(messages.length);
  expect(messages.toReversed().map(keyOf)).toEqual(keys.toReversed());
});

test("whatever a dialect recognises a message by is part of its key", () => {
  for (const message of SAMPLE_NAMES.map(sample)) {
    const { properties } = message;
    const { headers } = properties;
    const blanked = headers.fields.map(({ name }) => {
      const value = headers.get(name);
      const blank = typeof value === "string" ? "" : value?.constructor === Object ? {} : value;
      return { ...message, properties: properties.with({ headers: headers.with({ [name]: blank }) }) };
    });
    const moved = headers.fields.map(({ name }) => ({
      ...message,
      properties: properties.with({ headers: headers.with({ [name]: headers.get(name) }) }),
    }));
    compare([message, { ...message, body: Buffer.from("{}") }, ...blanked, ...moved]);
  }
});
