import { describe, expect, expectTypeOf, test } from "vitest";
import { z } from "zod";
import { checkDefinition, defineQueue, type QueueDefinition } from "../../src/topology/definition.js";
import { waitQueuesOf } from "../../src/topology/names.js";

test("fills in the defaults", () => {
  expect(defineQueue({ name: "orders" })).toStrictEqual({
    name: "orders",
    type: "quorum",
    bindings: [],
    schema: undefined,
    decode: "json",
    retry: { delays: ["5s", "1m", "10m"] },
    deadLetter: {},
    deliveryLimit: 20,
    crashIsolation: true,
  });
});

test("is frozen throughout, and leaves the caller's objects alone", () => {
  const delays = ["1s"];
  const definition = defineQueue({ name: "q", retry: { delays }, bindings: [{ exchange: "shop" }] });
  delays.push("2s");
  const { retry, bindings, deadLetter } = definition;
  expect(retry.delays).toEqual(["1s"]);
  expect([definition, retry, retry.delays, bindings, bindings[0], deadLetter].every(Object.isFrozen)).toBe(true);
});

test.each([
  {},
  { type: "classic", maxBytes: 9, overflow: "dead-letter", ttl: "3650d", retry: { delays: [] } },
  { retry: { waitQueue: "wait", attempts: 3 }, deadLetter: { queue: "parked" } },
  { deadLetter: { trustExchange: true }, deliveryLimit: 1, crashIsolation: false },
  { schema: z.string(), decode: String, bindings: [{ exchange: "h", type: "headers", arguments: { a: 1 } }] },
])("a definition is valid input, and gives an equal one: %#", (options) => {
  const definition = checkDefinition({ name: "q", ...options });
  expect(definition).toMatchObject(options);
  expect(defineQueue(definition)).toStrictEqual(definition);
});

test("the body's type follows the schema, or else the decoder", () => {
  const schema = z.object({ id: z.string().transform(Number) });
  const typed = defineQueue({ name: "q", schema });
  expectTypeOf(typed).toEqualTypeOf<QueueDefinition<{ id: number }>>();
  expectTypeOf(defineQueue({ ...typed, name: "other" })).toEqualTypeOf<QueueDefinition<{ id: number }>>();
  expectTypeOf(defineQueue({ name: "q" })).toEqualTypeOf<QueueDefinition<unknown>>();
  expectTypeOf(defineQueue({ name: "q", decode: "text" })).toEqualTypeOf<QueueDefinition<string>>();
  expectTypeOf(defineQueue({ name: "q", decode: "bytes" })).toEqualTypeOf<QueueDefinition<Buffer>>();
  expectTypeOf(defineQueue({ name: "q", decode: (bytes) => bytes.length })).toEqualTypeOf<QueueDefinition<number>>();
  expect(typed.schema).toBe(schema);
});

test("wait queues are named after the delay as written, one for each retry", () => {
  expect(waitQueuesOf(defineQueue({ name: "q", retry: { delays: ["5 S", "5s", "1.5m"] } }))).toEqual([
    { queue: "q.retry.5s", ms: 5000 },
    { queue: "q.retry.5s", ms: 5000 },
    { queue: "q.retry.1.5m", ms: 90_000 },
  ]);
});

describe("refuses, naming the queue and the option", () => {
  test.each([
    [{ retries: {} }, 'unknown option "retries". Did you mean "retry"?'],
    [{ "x-max-length": 1 }, 'Did you mean "maxLength"?'],
    [{ messageTtl: "1s" }, 'Did you mean "ttl"?'],
    [{ durable: true }, "The options are: name, type"],
    [{ retry: { delay: ["1s"] } }, 'retry.delay goes with retry.waitQueue. Did you mean "delays"'],
    [{ deadLetter: { queu: "x" } }, 'Did you mean "queue"?'],
    [{ bindings: [{ exchange: "e", routing_key: "k" }] }, 'Did you mean "routingKey"?'],
    [{ type: "Quorum" }, 'Did you mean "quorum"?'],
    [{ retry: ["1s"] }, "retry must be an object"],
    [{ retry: { delays: "1s" } }, "retry.delays must be a list"],
    [{ retry: { delays: ["1s", 5000] } }, "retry.delays[1] is 5000, which has no unit"],
    [{ retry: { delays: ["0.1ms"] } }, "no time at all"],
    [{ ttl: "60" }, "ttl is 60, which has no unit"],
    [{ ttl: "3651d" }, "limit of 10 years"],
    [{ maxLength: 5 }, "maxLength needs overflow"],
    [{ maxBytes: 5 }, "maxBytes needs overflow"],
    [{ overflow: "refuse" }, "overflow does nothing"],
    [{ maxLength: 1.5, overflow: "refuse" }, "maxLength must be a whole number"],
    [{ type: "classic", deliveryLimit: 20 }, "deliveryLimit needs a quorum queue"],
    [{ deliveryLimit: 4 }, "Use 5 or more"],
    [{ deliveryLimit: -1 }, "deliveryLimit must be a whole number"],
    [{ crashIsolation: "no" }, "true or false"],
    [{ schema: { parse() {} } }, "Standard Schema"],
    [{ deadLetter: { queue: "q" } }, "the queue itself"],
    [{ deadLetter: { queue: "q.retry.5s" } }, "one of its wait queues"],
    [{ deadLetter: { queue: "q.suspect" } }, "its suspect queue"],
    [{ deadLetter: { queue: "amq.dead" } }, "reserves"],
    [{ deadLetter: { queue: "d", trustExchange: true } }, "both queue and trustExchange"],
    [{ retry: { attempts: 3 } }, "attempts goes with retry.waitQueue"],
    [{ retry: { waitQueue: "w" } }, "needs retry.attempts"],
    [{ retry: { waitQueue: "q", attempts: 2 } }, "waitQueue is the queue itself"],
    [{ retry: { waitQueue: "w", attempts: 2, delays: ["1s"] } }, "both delays and a waitQueue"],
    [{ retry: { waitQueue: "w", attempts: 2 }, deadLetter: { trustExchange: true } }, "nothing would ever be parked"],
    [{ bindings: [{ exchange: "" }] }, "default exchange"],
    [{ bindings: [{ routingKey: "k" }] }, "bindings[0].exchange is missing"],
    [{ bindings: [{ exchange: "q.dlx" }] }, "its own dead-letter exchange"],
    [{ bindings: [{ exchange: "e", arguments: { a: 1 } }] }, 'Add type: "headers"'],
    [{ bindings: [{ exchange: "e", type: "headers", arguments: { "x-a": 1 } }] }, "all-with-x"],
  ])("%j", (options, reason) => {
    const define = () => checkDefinition({ name: "q", ...options });
    expect(define).toThrow(expect.objectContaining({ code: "INVALID_INPUT" }));
    expect(define).toThrow(/^Queue "q"/);
    expect(define).toThrow(reason);
  });

  test.each([
    [undefined, "name is missing"],
    [" ", "name is empty"],
    ["orders ", "white space at one end"],
    ["a\nb", "control character"],
    ["amq.orders", "reserves"],
    ["amq", "reserves"],
    ["é".repeat(123), 'name with the suffix ".retry.10m" is 256 bytes long'],
  ])("the name %#", (name, reason) => {
    expect(() => checkDefinition({ name })).toThrow(reason);
  });
});
