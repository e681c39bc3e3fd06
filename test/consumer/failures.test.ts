import { hostname } from "node:os";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { defineQueue, PermanentError, RetryAfterError } from "../../src/index.js";
import { client, fill, ids, latch, take } from "../support/client.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";

const bindings = [{ exchange: "shop", routingKey: "order.*" }];
const fail = (error: unknown) => () => {
  throw error;
};

describe.each(["quorum", "classic"] as const)("on a %s queue", (type) => {
  test("a failure is retried after each delay, reaches no sibling, and is parked with its explanation", async () => {
    const v = await vhost();
    const c = await client(v.url);
    const seen: unknown[] = [];
    const times: number[] = [];
    class TariffError extends Error {}
    const orders = defineQueue({ name: "orders", type, bindings, retry: { delays: ["100ms", "300ms", "100ms"] } });
    await c.consume(orders, ({ exchange, routingKey, headers, body }, { attempt }) => {
      seen.push({ attempt, exchange, routingKey, headers, body });
      times.push(Date.now());
      throw new TariffError("no tariff", { cause: new Error("lookup failed") });
    });
    await v.ch.assertQueue("sibling");
    await v.ch.bindQueue("sibling", "shop", "#");
    const sent = { exchange: "shop", routingKey: "order.created", headers: { "x-death-note": "mine" }, body: { n: 1 } };
    const { messageId } = await c.publish(sent);

    const [parked, ...others] = await take(v, "orders.dlq", 1);
    expect(others).toEqual([]);
    expect(seen).toEqual([1, 2, 3, 4].map((attempt) => ({ attempt, ...sent })));
    expect(times[2] - times[1]).toBeGreaterThanOrEqual(299);
    expect(await v.depth("sibling")).toBe(1);
    expect(parked.properties.messageId).toBe(messageId);
    // These names and values are a stored format.
    const { "x-delivery-count": _, ...headers } = parked.properties.headers ?? {};
    expect(headers).toEqual({
      "x-death-note": "mine",
      "lazaret-queue": "orders",
      "lazaret-exchange": "shop",
      "lazaret-routing-key": "order.created",
      "lazaret-attempt": "4",
      "lazaret-reason": "exhausted",
      "lazaret-error-type": "TariffError",
      "lazaret-error-message": "no tariff",
      "lazaret-error-stack": expect.stringMatching(/failures\.test\.ts.*Caused by: Error: lookup failed/s),
      "lazaret-error-causes": "Error: lookup failed",
      "lazaret-first-failed-at": expect.stringMatching(/^20.*Z$/),
      "lazaret-failed-at": expect.stringMatching(/^20.*Z$/),
      "lazaret-host": hostname(),
      "lazaret-parked-in": "orders.dlq",
      "lazaret-retry-budget": "500",
    });
    expect(Date.parse(headers["lazaret-failed-at"]) - Date.parse(headers["lazaret-first-failed-at"])).toBeGreaterThan(
      490,
    );
    await until(() => c.seen.parked.length === 1);
    expect(c.seen.retried.map(({ delayMs }) => delayMs)).toEqual([100, 300, 100]);
    expect(c.stats().consumers).toMatchObject([{ queue: "orders", received: 4, retried: 3, parked: 1, handled: 0 }]);
  });

  test("concurrency and prefetch are bounded", async () => {
    const v = await vhost();
    const c = await client(v.url);
    const go = latch();
    let [running, most] = [0, 0];
    const handler = async () => {
      most = Math.max(most, ++running);
      await go.opened;
      running--;
    };
    const consumer = await c.consume(defineQueue({ name: "q", type }), handler, { concurrency: 3, prefetch: 7 });
    await fill(v, "q", ids(50));
    await until(() => consumer.stats().received === 7);
    expect(await v.depth("q")).toBe(43);
    go.open();
    await until(() => consumer.stats().handled === 50);
    await c.close();
    expect([most, await v.depth("q")]).toEqual([3, 0]);
  });
});

test("a failure waits in the broker, so it outlives the process that saw it", async () => {
  const v = await vhost();
  const queue = defineQueue({ name: "q", retry: { delays: ["1s"] } });
  const first = await client(v.url);
  await first.consume(queue, fail("no"));
  await fill(v, "q", ["a"]);
  await until(() => first.seen.retried.length === 1);
  await first.close();

  const attempts: number[] = [];
  await (await client(v.url)).consume(queue, (_, { attempt }) => attempts.push(attempt));
  await until(() => attempts.length > 0);
  expect(attempts).toEqual([2]);
});

test("anything can be thrown", async () => {
  const v = await vhost();
  const c = await client(v.url);
  const revoked = Proxy.revocable({}, {});
  revoked.revoke();
  const circular = new Error("round");
  circular.cause = circular;
  const unreadable = Object.defineProperty(new Error(), "message", { get: fail(1) });
  const thrown = ["text", undefined, null, Symbol("s"), 10n, Object.create(null), revoked.proxy, circular, unreadable];
  await c.consume(defineQueue({ name: "q", retry: { delays: [] } }), ({ properties }) => {
    throw thrown[Number(properties.messageId)];
  });
  await fill(v, "q", ids(thrown.length));
  const parked = new Map((await take(v, "q.dlq", thrown.length)).map(({ properties: p }) => [p.messageId, p.headers]));
  expect(ids(thrown.length).map((id) => parked.get(id)?.["lazaret-error-type"])).toEqual([
    ...["string", "undefined", "null", "symbol", "bigint", "object", "object", "Error", "object"],
  ]);
  expect(parked.get("0")?.["lazaret-error-message"]).toBe("text");
});

test("bodies that are not JSON, not UTF-8 or off the schema are parked at once, untouched", async () => {
  const v = await vhost();
  const c = await client(v.url);
  const handled: number[] = [];
  await c.consume(defineQueue({ name: "q", schema: z.object({ total: z.number() }) }), ({ body }) => {
    handled.push(body.total);
  });
  const bad = [Buffer.from("{oops"), Buffer.of(0x22, 0xff, 0x22), Buffer.alloc(0), Buffer.from('{"total":"1"}')];
  for (const body of [...bad, Buffer.from('\ufeff{"total":7}')]) v.ch.sendToQueue("q", body);

  const parked = await take(v, "q.dlq", 4);
  const about = (body: Buffer) => parked.find(({ content }) => content.equals(body))?.properties.headers;
  expect(bad.map((body) => about(body)?.["lazaret-reason"])).toEqual([...Array(3).fill("undecodable"), "invalid"]);
  expect(about(bad[3])).toMatchObject({
    "lazaret-attempt": "1",
    "lazaret-error-message": expect.stringMatching(/^total:/),
  });
  expect(handled).toEqual([7]);
});

test("PermanentError and isPermanent park without a retry", async () => {
  const v = await vhost();
  const c = await client(v.url);
  const thrown = [new PermanentError("no such customer"), { status: 404 }, { status: 503 }, undefined];
  await c.consume(
    defineQueue({ name: "q" }),
    ({ properties }) => Promise.reject(thrown[Number(properties.messageId)]),
    {
      isPermanent: (error) => (error as { status: number }).status === 404,
    },
  );
  await fill(v, "q", ids(4));
  await until(() => c.seen.parked.length + c.seen.retried.length === 4);
  expect(c.seen.parked.map(({ messageId, reason }) => [messageId, reason]).sort()).toEqual([
    ["0", "permanent"],
    ["1", "permanent"],
  ]);
});

test("RetryAfterError goes round the wait queues until due, for one attempt", async () => {
  const v = await vhost();
  const c = await client(v.url);
  const runs: { attempt: number; at: number }[] = [];
  await c.consume(defineQueue({ name: "q", retry: { delays: ["50ms", "200ms"] } }), (_, { attempt }) => {
    runs.push({ attempt, at: Date.now() });
    throw new RetryAfterError("900ms");
  });
  await fill(v, "q", ["a"]);
  await take(v, "q.dlq", 1);
  expect(runs.map(({ attempt }) => attempt)).toEqual([1, 2, 3]);
  expect(Math.min(runs[1].at - runs[0].at, runs[2].at - runs[1].at)).toBeGreaterThanOrEqual(900);
});

test("another queue's headers are not believed", async () => {
  const v = await vhost();
  const c = await client(v.url);
  const seen: unknown[] = [];
  await c.consume(defineQueue({ name: "q", bindings }), ({ routingKey, headers }, { attempt }) => {
    seen.push({ routingKey, headers, attempt });
  });
  const stale = { "lazaret-attempt": "3", "lazaret-routing-key": "old", "lazaret-due-at": "2999-01-01T00:00:00.000Z" };
  v.ch.sendToQueue("q", Buffer.from("1"), { headers: { ...stale, "lazaret-queue": "other" } });
  v.ch.publish("shop", "order.new", Buffer.from("1"), { headers: { ...stale, "lazaret-queue": "q" } });
  await until(() => seen.length === 2);
  expect(seen).toEqual(["q", "order.new"].map((routingKey) => ({ routingKey, headers: {}, attempt: 1 })));
});

test("a parked message that is shovelled back gets all its attempts again", async () => {
  const v = await vhost();
  const c = await client(v.url);
  const attempts: number[] = [];
  await c.consume(defineQueue({ name: "q", retry: { delays: ["50ms"] } }), (_, { attempt }) => {
    throw attempts.push(attempt);
  });
  await fill(v, "q", ["a"]);
  const [parked] = await take(v, "q.dlq", 1);
  v.ch.sendToQueue("q", parked.content, parked.properties);
  await take(v, "q.dlq", 1);
  expect(attempts).toEqual([1, 2, 1, 2]);
});

test("two queues can share a DLQ, and the broker's own dead letters reach it", async () => {
  const v = await vhost();
  const c = await client(v.url);
  const deadLetter = { queue: "dead" };
  await c.consume(defineQueue({ name: "a", deadLetter }), fail(new PermanentError("no")));
  await (await c.consume(defineQueue({ name: "b", deadLetter, ttl: "50ms" }), () => {})).close();
  await fill(v, "a", ["1"]);
  await fill(v, "b", ["2"]);
  const dead = (await take(v, "dead", 2)).map(({ properties: { headers } }) => headers);
  expect(dead).toMatchObject([{ "lazaret-queue": "a" }, { "x-first-death-queue": "b" }]);
});

describe("the traps of republishing", () => {
  test("user_id, expiration, CC and a transient mode are removed and recorded, and the handler still sees them", async () => {
    const v = await vhost();
    const c = await client(await v.user());
    const seen: unknown[] = [];
    await c.consume(defineQueue({ name: "q", retry: { delays: ["50ms"] } }), (message) => {
      throw seen.push(message);
    });
    await v.ch.assertQueue("audit");
    v.ch.sendToQueue("q", Buffer.from("1"), { userId: "guest", expiration: "20000", CC: ["audit"], persistent: false });

    const [{ properties }] = await take(v, "q.dlq", 1);
    expect(properties).toMatchObject({ userId: undefined, expiration: undefined, deliveryMode: 2 });
    expect(properties.headers).not.toHaveProperty("CC");
    expect(properties.headers).toMatchObject({
      "lazaret-removed-user-id": "guest",
      "lazaret-removed-expiration": "20000",
      "lazaret-removed-cc": '["audit"]',
      "lazaret-removed-delivery-mode": "1",
    });
    expect(await v.depth("audit")).toBe(1);
    const original = {
      headers: { CC: ["audit"] },
      properties: { userId: "guest", expiration: "20000", deliveryMode: 1 },
    };
    expect(seen).toMatchObject([true, false].map((userIdVerified) => ({ ...original, userIdVerified })));
  });

  test("a 1 MB error message is cut, and its stack keeps its frames", async () => {
    const v = await vhost();
    const c = await client(v.url);
    await c.consume(defineQueue({ name: "q", retry: { delays: ["50ms"] } }), fail(new Error("é".repeat(2 ** 20))));
    await fill(v, "q", ["a"]);
    const [{ properties }] = await take(v, "q.dlq", 1);
    expect(properties.headers?.["lazaret-error-message"]).toMatch(/^é{1000,1024}…$/);
    expect(properties.headers?.["lazaret-error-stack"]).toContain("failures.test.ts");
    expect(c.seen.disconnected).toEqual([]);
  });

  test("to fit a frame, the stack goes first, and then the largest header, by name", async () => {
    const v = await vhost();
    const c = await client(`${v.url}?frameMax=8192`);
    await c.consume(defineQueue({ name: "q", retry: { delays: ["50ms"] } }), fail(new Error("m".repeat(5000))));
    for (const size of [6000, 20_000]) {
      v.ch.sendToQueue("q", Buffer.from(`${size}`), { headers: { large: "x".repeat(size), small: 1 } });
    }
    const parked = new Map((await take(v, "q.dlq", 2)).map((m) => [`${m.content}`, m.properties.headers]));
    expect(parked.get("6000")).toMatchObject({ large: "x".repeat(6000), small: 1, "lazaret-error-type": "Error" });
    expect(parked.get("20000")).toMatchObject({ small: 1, "lazaret-removed-headers": "large" });
    expect(c.seen.disconnected).toEqual([]);
  });
});
