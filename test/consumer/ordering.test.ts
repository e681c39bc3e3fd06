import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { defineQueue, type Message, RetryAfterError, route, router } from "../../src/index.js";
import { built, startNode } from "../support/child.js";
import { aborted, client, fill, latch, take } from "../support/client.js";
import { proxy } from "../support/proxy.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";

/** Ids are a key's letter and a number: "a1". */
const idOf = ({ properties }: Message) => properties.messageId ?? "";
const orderBy = (message: Message) => idOf(message)[0];

describe.each(["quorum", "classic"] as const)("on a %s queue", (type) => {
  const fault = fc.constantFrom("cut", "close", "pause");
  const plan = fc.record({
    messages: fc.array(
      fc.record({ key: fc.constantFrom("a", "b", "c"), failures: fc.constantFrom(0, 0, 0, 1, 2, 3) }),
      {
        minLength: 40,
        maxLength: 40,
      },
    ),
    faults: fc.tuple(fc.shuffledSubarray(["cut", "close", "pause"], { minLength: 3 }), fault),
    concurrency: fc.integer({ min: 1, max: 4 }),
    prefetch: fc.integer({ min: 4, max: 12 }),
  });
  const plans = fc.sample(plan, { seed: 18, numRuns: process.env.LAZARET_TEST_FULL ? 12 : 2 });

  test.each(plans)("each key keeps its order under faults, with a standby: plan %#", async (drawn) => {
    const v = await vhost();
    const queue = defineQueue({ name: "q", type, singleActiveConsumer: true, retry: { delays: ["5ms", "10ms"] } });
    const messages = drawn.messages.map(({ key, failures }, at) => ({ id: `${key}${at}`, key, failures }));
    const faults = drawn.faults.flat();
    const done = new Set<string>();
    const wrong: string[] = [];
    const running = new Map<string, AbortSignal>();
    const injected: Promise<unknown>[] = [];
    let calls = 0;

    async function instance(): Promise<void> {
      const line = await proxy(v.url);
      const c = await client(line.url);
      const inject = async (kind: string | undefined) => {
        if (kind === "cut") line.cut();
        if (kind === "close") await consumer.close().then(instance);
        if (kind !== "pause") return;
        const before = consumer.stats().givenBack;
        await consumer.pause();
        await until(() => consumer.stats().givenBack > before || consumer.stats().running === 0);
        await consumer.resume().catch(() => {});
      };
      const handler = async (message: Message, { attempt, signal }: { attempt: number; signal: AbortSignal }) => {
        const at = Number(idOf(message).slice(1));
        const { id, key, failures } = messages[at];
        const skipped = messages.slice(0, at).find((earlier) => earlier.key === key && !done.has(earlier.id));
        if (skipped) wrong.push(`${id} before ${skipped.id}`);
        if (running.get(key)?.aborted === false) wrong.push(`${id} beside another of its key`);
        running.set(key, signal);
        if (++calls % 9 === 0) injected.push(inject(faults.shift()));
        // A round trip to the broker, during which other handlers and the fault go on.
        await v.depth("q");
        if (running.get(key) === signal) running.delete(key);
        if (attempt > failures || attempt === 3) done.add(id);
        if (attempt <= failures) throw new Error("no");
      };
      const { concurrency, prefetch } = drawn;
      const consumer = await c.consume(queue, handler, { orderBy, concurrency, prefetch });
    }
    await instance();
    await instance();
    await fill(
      v,
      "q",
      messages.map(({ id }) => id),
    );
    await until(() => done.size === messages.length);
    await Promise.all(injected);
    expect([wrong, faults]).toEqual([[], []]);

    const hopeless = messages.filter(({ failures }) => failures === 3).map(({ id }) => id);
    const parked = new Set<string>();
    await until(async () => {
      for (const { properties } of await v.drain("q.dlq")) parked.add(properties.messageId);
      return parked.size >= hopeless.length;
    });
    expect(parked).toEqual(new Set(hopeless));
  });

  test("a standby gets nothing until the closing consumer's handlers have ended", async () => {
    const v = await vhost();
    const queue = defineQueue({ name: "q", type, singleActiveConsumer: true });
    const [c, slow, seen] = [await client(v.url), latch(), [] as string[]];
    const options = { orderBy, prefetch: 2 };
    const first = await c.consume(queue, (m) => slow.opened.then(() => seen.push(idOf(m))), options);
    await c.consume(queue, (m) => seen.push(idOf(m)), options);
    await fill(v, "q", ["a1", "a2", "a3", "a4"]);
    await until(() => first.stats().running === 1);
    const closed = first.close();
    await fill(v, "q", ["a5"]);
    slow.open();
    await closed;
    await until(() => seen.length === 5);
    expect(seen).toEqual(["a1", "a2", "a3", "a4", "a5"]);
    expect(first.stats().givenBack).toBeGreaterThan(0);
  });
});

test("a failure holds only its key, takes no slot, and does not hold up a close", async () => {
  const v = await vhost();
  const [c, seen] = [await client(v.url), [] as string[]];
  const handler = (m: Message) => (idOf(m) === "a1" ? Promise.reject(new Error("no")) : seen.push(idOf(m)));
  const queue = defineQueue({ name: "q", retry: { delays: ["10m"] } });
  const consumer = await c.consume(queue, handler, { orderBy, concurrency: 1, prefetch: 5 });
  await fill(v, "q", ["a1", "a2", "b1", "b2"]);
  await until(() => seen.length === 2);
  await consumer.close({ timeout: "10m" });
  expect([seen, c.seen.retried]).toMatchObject([["b1", "b2"], [{ messageId: "a1", delayMs: 600_000 }]]);
  expect((await take(v, "q", 2)).map((m) => m.properties.messageId)).toEqual(["a1", "a2"]);
});

test("a key waits for a handler that has timed out, and through the circuit breaker's probes", async () => {
  const v = await vhost();
  const [c, seen, late] = [await client(v.url), [] as string[], latch()];
  const consumer = await c.consume(
    defineQueue({ name: "q", retry: { delays: ["1ms"] } }),
    async (m, { signal }) => {
      const call = seen.push(idOf(m));
      if (call === 1) await aborted(signal).then(() => late.opened);
      if (call < 5) throw new Error("down");
    },
    { orderBy, timeout: "200ms", circuitBreaker: { failures: 2, cooldown: "5ms" } },
  );
  await fill(v, "q", ["a1", "a2"]);
  await until(() => consumer.stats().stuck === 1);
  expect(seen).toEqual(["a1"]);
  late.open();
  await until(() => consumer.stats().handled === 2);
  expect([seen, consumer.stats().received]).toEqual([["a1", "a1", "a1", "a1", "a1", "a2"], 2]);
});

test("nothing overtakes a message whose key is not known yet, and what cannot go on is parked", async () => {
  const v = await vhost();
  const [c, seen] = [await client(v.url), [] as string[]];
  let blips = 1;
  const validate = (value: unknown) => (blips-- > 0 ? Promise.reject(new Error("blip")) : { value });
  const schema = { "~standard": { version: 1, vendor: "test", validate } } as const;
  const keys = (m: Message) => {
    if (idOf(m) === "throws") throw new Error("no account");
    return (idOf(m) === "none" ? undefined : "a") as string;
  };
  await c.consume(
    defineQueue({ name: "q", schema, retry: { delays: ["50ms"] } }),
    (m) => (idOf(m) === "later" ? Promise.reject(new RetryAfterError("1h")) : seen.push(idOf(m))),
    { orderBy: keys },
  );
  await fill(v, "q", ["a1", "throws", "none", "later", "a2"]);
  await until(() => seen.length === 2);
  expect(seen).toEqual(["a1", "a2"]);
  expect(c.seen.parked.map(({ reason, error }) => `${reason}: ${error.message}`)).toEqual([
    expect.stringMatching(/^permanent: orderBy threw.*no account/),
    expect.stringMatching(/^permanent: .*returned undefined/),
    expect.stringMatching(/^exhausted/),
  ]);
});

test("a message that has used half of its deliveries goes through crash isolation", async () => {
  const v = await vhost();
  const c = await client(v.url);
  const queue = defineQueue({ name: "q", deliveryLimit: 8 });
  const isolated: number[] = [];
  for (let round = 0; round < 5; round++) {
    const consumer = await c.consume(queue, (_, { signal }) => aborted(signal), { orderBy });
    if (round === 0) await fill(v, "q", ["a1"]);
    await until(() => consumer.stats().running === 1);
    await consumer.close({ timeout: "0ms" });
    isolated.push(consumer.stats().isolated);
  }
  expect(isolated).toEqual([0, 0, 0, 0, 1]);
});

test("retries that cannot be made in place are refused", async () => {
  const c = await client((await vhost()).url);
  const slow = defineQueue({ name: "q", retry: { delays: ["10m", "19m"] } });
  await expect(c.consume(slow, () => {}, { orderBy })).rejects.toThrow(/takes it back after 30m.*consumerTimeout/);
  await c.consume(slow, () => {}, { orderBy, consumerTimeout: "1h" });
  const loop = defineQueue({ name: "l", retry: { waitQueue: "w", attempts: 2 }, deadLetter: { queue: "d" } });
  await expect(c.consume(loop, () => {}, { orderBy })).rejects.toThrow("retry.waitQueue");
  await expect(c.consume(slow, () => {}, { orderBy: "id" as never })).rejects.toThrow("orderBy must be a function");
});

test("the manual's example runs as it is", async () => {
  const v = await vhost();
  const page = readFileSync(join(import.meta.dirname, "../../docs/consumer.md"), "utf8");
  const [, code] = /```js\n(.*?)```/s.exec(page) ?? [];
  const run = startNode(["--input-type=module", "-e", code], { cwd: built(".."), env: { AMQP_URL: v.url } });
  await until(() => run.stdout.length >= 6 || run.stderr);
  expect([run.stdout, run.stderr]).toEqual(["1\n2\n3\n", ""]);
});

test("a router and middleware run in the key's order, and an unmatched message is parked without holding its key", async () => {
  const v = await vhost();
  const queue = defineQueue({ name: "q", retry: { delays: ["5ms"] } });
  const calls: string[] = [];
  const failOnce = (message: Message) => {
    if (idOf(message) === "a1" && calls.length === 1) throw new Error("not yet");
  };
  const middleware = [(message, _, next) => calls.push(idOf(message)) && next()];
  await (await client(v.url)).consume(queue, router([route({ type: "Known" }, failOnce)]), { orderBy, middleware });
  for (const [messageId, type] of Object.entries({ a1: "Known", a2: "Other", a3: "Known" })) {
    v.ch.sendToQueue("q", Buffer.from("{}"), { messageId, type });
  }
  await until(() => calls.includes("a3"));
  expect(calls.filter((id) => id !== "a2")).toEqual(["a1", "a1", "a3"]);
  const [{ properties }] = await take(v, "q.dlq", 1);
  expect([properties.messageId, properties.headers["lazaret-reason"]]).toEqual(["a2", "unmatched"]);
});
