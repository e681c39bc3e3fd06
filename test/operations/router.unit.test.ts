import fc from "fast-check";
import { expect, test } from "vitest";
import { Examined } from "../../src/message/examined.js";
import { FieldTable } from "../../src/message/field-table.js";
import { NO_FORMATS } from "../../src/message/formats.js";
import { Properties } from "../../src/message/properties.js";
import { type History, isSameHistory } from "../../src/operations/replay/history.js";
import { Router, type RoutingContext } from "../../src/operations/replay/route.js";
import type { Selected } from "../../src/operations/select.js";

const SETTINGS: Record<string, object> = {
  work: { deadLetterExchange: "dlx" },
  "work.suspect": { deadLetterExchange: "other" },
  delay: { deadLetterExchange: "" },
};
const inspector = {
  queue: async (name: string) => ({ known: "arguments", settings: SETTINGS[name] ?? {} }),
  counts: async () => ({ ready: 0, consumers: 0 }),
} as unknown as RoutingContext["inspector"];

const key = fc.constantFrom("a", "work");
const death = fc.record({
  queue: fc.constantFrom(...Object.keys(SETTINGS)),
  reason: fc.constantFrom("rejected", "expired", "delivery_limit"),
  exchange: fc.constantFrom("", "shop"),
  "routing-keys": fc.tuple(key),
  "original-expiration": fc.constantFrom("5", undefined),
});
const headers = fc.record({
  "x-death": fc.array(death, { maxLength: 1 }),
  "lazaret-queue": fc.constantFrom("work", "delay", undefined),
  "x-exception-message": fc.constantFrom("boom", undefined),
});
const selected = fc.tuple(headers, key).map(([values, routingKey]) => {
  const properties = Properties.empty.with({ headers: FieldTable.empty.with(values) });
  const letter = { exchange: "dlx", routingKey, properties, body: Buffer.alloc(0), ack: () => true };
  return { letter, examined: new Examined(letter, "dead", NO_FORMATS) } as unknown as Selected;
});

test.for<RoutingContext["to"]>(["failed", "original", { queue: "work" }])(
  "a router that has seen other messages decides as a new one does, to %j",
  async (to) => {
    const context = { source: "dead", to, editBody: false, inspector };
    const router = new Router(context);
    let remembered = 0;
    for (const message of fc.sample(selected, { seed: 20, numRuns: 1000 })) {
      const routed = router.route(message);
      if (!(routed instanceof Promise)) remembered++;
      expect(await routed).toEqual(await new Router(context).route(message));
    }
    expect(remembered).toBeGreaterThan(100);
  },
);

test("histories that differ in any one part are not the same", () => {
  const history: History = {
    failedQueue: null,
    originalExchange: null,
    originalRoutingKey: null,
    reason: null,
    hasOwner: false,
    diedIn: null,
    keyAtDeath: null,
    expiredItself: false,
    arrivalKey: "",
  };
  expect(isSameHistory(history, { ...history })).toBe(true);
  for (const part of Object.keys(history)) expect(isSameHistory(history, { ...history, [part]: "x" })).toBe(false);
});
