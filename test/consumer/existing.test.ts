import { describe, expect, test } from "vitest";
import { defineQueue, PermanentError } from "../../src/index.js";
import { client, fill, ids, latch, take } from "../support/client.js";
import { ledger } from "../support/ledger.js";
import { until } from "../support/until.js";
import { configureToCheck, permissionToCheck } from "../support/versions.js";
import { type Vhost, vhost } from "../support/vhost.js";

const existing = { topology: "existing" } as const;
const fail = () => Promise.reject(new Error("no"));

/** The common hand-built loop. It has no fixed dead-letter key, so it works only while a message keeps its own. */
async function handBuiltLoop(v: Vhost, type: string) {
  for (const exchange of ["shop", "to-wait", "to-work"]) await v.ch.assertExchange(exchange, "topic");
  await v.ch.assertQueue("work", { arguments: { "x-queue-type": type, "x-dead-letter-exchange": "to-wait" } });
  await v.ch.assertQueue("wait", { arguments: { "x-message-ttl": 50, "x-dead-letter-exchange": "to-work" } });
  await v.ch.assertQueue("dead");
  for (const [queue, exchange] of [
    ["work", "shop"],
    ["work", "to-work"],
    ["wait", "to-wait"],
  ]) {
    await v.ch.bindQueue(queue, exchange, "order.*");
  }
  return defineQueue({ name: "work", retry: { waitQueue: "wait", attempts: 4 }, deadLetter: { queue: "dead" } });
}

describe.each(["quorum", "classic"])("in a hand-built loop on a %s queue", (type) => {
  const order = { exchange: "shop", routingKey: "order.created" };

  test("rounds are counted in x-death, and the last is published to the DLQ", async () => {
    const v = await vhost();
    const queue = await handBuiltLoop(v, type);
    const c = await client(
      await v.user({ configure: configureToCheck(v.version, "^(q(\\.(dlq|suspect|retry.*))?|work|wait|dead)$") }),
    );
    const seen: unknown[] = [];
    const consumer = await c.consume(
      queue,
      ({ exchange, routingKey, redelivered }, { attempt }) =>
        seen.push({ exchange, routingKey, redelivered, attempt }) && fail(),
      existing,
    );
    await c.publish({ ...order, body: 1 });
    const [{ properties }] = await take(v, "dead", 1);
    expect(seen).toEqual([1, 2, 3, 4].map((attempt) => ({ ...order, redelivered: false, attempt })));
    expect(properties.headers).toMatchObject({ "lazaret-attempt": "4", "lazaret-exchange": "shop" });
    expect(properties.headers?.["x-death"]).toContainEqual(expect.objectContaining({ queue: "work", count: 3 }));
    expect(consumer.protectionsOff.join()).toMatch(/crash isolation.*confirmed retries/);
    expect(c.seen.log[0]).toContain("crash isolation");
  });

  test("pauses between rounds lose neither the count nor the key that the loop routes on", async () => {
    const v = await vhost();
    const c = await client(v.url);
    const blocker = latch();
    const attempts: number[] = [];
    const consumer = await c.consume(
      await handBuiltLoop(v, type),
      async ({ body }, { attempt }) => {
        if (body === "blocker") return blocker.opened;
        if (attempts.push(attempt) === 2) await c.publish({ ...order, body: "blocker" });
        return fail();
      },
      { ...existing, concurrency: 1 },
    );
    await c.publish({ ...order, body: 1 });
    for (let round = 0; round < 25; round++) {
      await until(() => consumer.stats().received === 4 + round);
      await consumer.pause();
      await until(async () => (await v.depth("work")) === 1);
      await consumer.resume();
    }
    blocker.open();
    await take(v, "dead", 1);
    expect(attempts).toEqual([1, 2, 3, 4]);
  });

  test("with the wait queue gone, a failure is held and not rejected into nothing", async () => {
    const v = await vhost();
    const c = await client(v.url);
    const consumer = await c.consume(await handBuiltLoop(v, type), fail, existing);
    await v.ch.deleteQueue("wait");
    await c.publish({ ...order, body: 1 });
    await until(() => consumer.stats().held === 1);
    await c.close({ timeout: "0ms" });
    expect(await take(v, "work", 1)).toHaveLength(1);
  });
});

test("with no DLQ named it refuses to start, unless the queue's own DLX, here a policy's, is trusted", async () => {
  const v = await vhost();
  await v.policy("dlx", "^q$", { "dead-letter-exchange": "", "dead-letter-routing-key": "q.dlq" });
  for (const queue of ["q", "q.dlq"]) await v.ch.assertQueue(queue);
  const c = await client(v.url);
  await expect(c.consume(defineQueue({ name: "q" }), fail, existing)).rejects.toThrow(/names no DLQ.*trustExchange/);

  const consumer = await c.consume(defineQueue({ name: "q", deadLetter: { trustExchange: true } }), fail, existing);
  expect(consumer.protectionsOff.join()).toMatch(/^retries.*confirmed parking/);
  await fill(v, "q", ids(3));
  expect(await take(v, "q.dlq", 3)).toHaveLength(3);
});

test("a missing queue, DLQ or wait queue is named at start, and nothing is declared", async () => {
  const v = await vhost();
  for (const queue of ["q", "dead"]) await v.ch.assertQueue(queue);
  const c = await client(v.url);
  const deadLetter = { queue: "dead" };
  for (const [options, missing] of [
    [{ name: "other", deadLetter }, "other"],
    [{ name: "q", deadLetter: { queue: "gone" } }, "gone"],
    [{ name: "q", deadLetter, retry: { waitQueue: "wait", attempts: 2 } }, "wait"],
    [{ name: "q", deadLetter, retry: { delays: ["1s"] } }, "q.retry.1s"],
  ] as const) {
    await expect(c.consume(defineQueue(options), fail, existing)).rejects.toThrow(`"${missing}" does not exist`);
  }
  expect(await v.api("GET", `/queues/${v.name}`)).toHaveLength(2);
});

test("on a topology that another user applied, it retries and isolates without the right to declare", async () => {
  const v = await vhost();
  const queue = defineQueue({ name: "q", retry: { delays: ["50ms"] } });
  await (await (await client(v.url)).consume(queue, () => {})).close();
  const c = await client(
    await v.user({ configure: configureToCheck(v.version, "^(q(\\.(dlq|suspect|retry.*))?|work|wait|dead)$") }),
  );
  await expect(c.consume(queue, fail)).rejects.toThrow('topology: "existing"');

  const handler = (_: unknown, { attempt = 0 }) => (attempt === 1 ? fail() : Promise.reject(new PermanentError("no")));
  const consumer = await c.consume(queue, handler, existing);
  expect(consumer.protectionsOff).toEqual([expect.stringMatching(/^repair/)]);
  await fill(v, "q", ["a"]);
  expect((await take(v, "q.dlq", 1))[0].properties.headers).toMatchObject({ "lazaret-attempt": "2" });
});

test("a deleted queue is reported, and consumed again when its owner brings it back", async () => {
  const v = await vhost();
  for (const queue of ["q", "dead"]) await v.ch.assertQueue(queue);
  const c = await client(v.url);
  const consumer = await c.consume(defineQueue({ name: "q", deadLetter: { queue: "dead" } }), () => {}, existing);
  await v.ch.deleteQueue("q");
  await until(() => c.seen.error.some(({ code }) => code === "NOT_FOUND"));
  expect(c.health()).toMatchObject({ status: "red", ready: false });
  await v.ch.assertQueue("q");
  await fill(v, "q", ["a"]);
  await until(() => consumer.stats().handled === 1 && c.health().ready);
});

test("a user with no permission on the wait and suspect queues, which do not exist, parks its failures", async () => {
  const v = await vhost();
  for (const queue of ["q", "dead"]) await v.ch.assertQueue(queue);
  const c = await client(await v.user({ configure: "^$", write: "^amq\\.default$", read: "^q$" }));
  const consumer = await c.consume(defineQueue({ name: "q", deadLetter: { queue: "dead" } }), fail, existing);
  expect(consumer.protectionsOff.join()).toMatch(/^retries.*crash isolation/);
  await fill(v, "q", ids(3));
  expect((await take(v, "dead", 3)).map(({ properties }) => properties.messageId).sort()).toEqual(ids(3));

  const withRetries = defineQueue({ name: "q", deadLetter: { queue: "dead" }, retry: { delays: ["1s"] } });
  await expect(c.consume(withRetries, fail, existing)).rejects.toMatchObject({
    code: permissionToCheck(v.version) === "none" ? "NOT_FOUND" : "ACCESS_REFUSED",
    message: expect.stringContaining('"q.retry.1s"'),
  });
});

test("a pause does not drop a message that other consumers have rejected more often than the delivery limit", async () => {
  const v = await vhost();
  const loop = { "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "q" };
  await v.ch.assertQueue("q", { arguments: { "x-queue-type": "quorum", "x-delivery-limit": 1, ...loop } });
  await v.ch.assertQueue("dead");
  await fill(v, "q", ["rejected"]);
  for (const _ of ids(2)) v.ch.reject(await until(() => v.ch.get("q")), false);
  const holder = await v.channel();
  const held = await until(() => holder.get("q"));
  await fill(v, "q", ["blocker"]);
  holder.reject(held, false);
  await until(async () => (await v.depth("q")) === 2);

  const c = await client(v.url);
  const blocker = latch();
  const book = ledger(["blocker", "rejected"]);
  const consumer = await c.consume(
    defineQueue({ name: "q", deadLetter: { queue: "dead" }, crashIsolation: false }),
    ({ properties }) => blocker.opened.then(() => book.seen(properties.messageId)),
    { ...existing, concurrency: 1 },
  );
  await until(() => consumer.stats().received === 2);
  await consumer.pause();
  await until(async () => (await v.depth("q")) === 1, "the message to be back");
  blocker.open();
  await consumer.resume();
  await until(() => book.lost().length === 0);
});
