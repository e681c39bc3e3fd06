import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import type { Broker } from "../../src/demo/broker/broker.js";
import { defineQueue, type Handler, PermanentError, type PublishError } from "../../src/index.js";
import { isAtLeast } from "../../src/topology/effective.js";
import { startChosenBroker } from "../support/chosen-broker.js";
import { aborted, client, fill, ids, latch, take } from "../support/client.js";
import { ledger } from "../support/ledger.js";
import { slowSuite } from "../support/slow.js";
import { until } from "../support/until.js";
import { type Vhost, vhost } from "../support/vhost.js";

const TYPES = ["quorum", "classic"] as const;

// These tests change the whole broker, so they share one of their own, and each leaves it as it found it.
let broker: Broker;
beforeAll(async () => {
  broker = await startChosenBroker({
    // The broker looks for consumer timeouts at this tick, by default once a minute.
    advancedConfig: "[{rabbit, [{channel_tick_interval, 200}]}].\n",
  });
});
afterAll(() => broker?.stop());

const idOf = (message: { properties: { messageId?: string } }) => message.properties.messageId as string;
const idsIn = async (v: Vhost, queue: string) => (await v.drain(queue)).map(idOf);

slowSuite("the broker's consumer timeout", () => {
  /** It holds for channels opened afterwards. */
  const setTimeoutTo = (ms: number) => broker.ctl("eval", `application:set_env(rabbit, consumer_timeout, ${ms}).`);
  beforeAll(() => setTimeoutTo(2000));
  afterAll(() => setTimeoutTo(1_800_000));

  test.for(TYPES)(
    "is reported, aborts the handler, uses no attempt, and consuming resumes (%s)",
    async (type, { skip }) => {
      skip(type === "classic" && isAtLeast(broker.version, 4, 3), "A classic queue has no consumer timeout");
      const v = await vhost(broker);
      const c = await client(v.url);
      const runs: unknown[] = [];
      const consumer = await c.consume(defineQueue({ name: "q", type }), async (message, { signal, attempt }) => {
        if (runs.push([idOf(message), attempt]) === 1) await aborted(signal);
      });
      await fill(v, "q", ["slow"]);
      await until(() => consumer.stats().handled === 1);
      await fill(v, "q", ["next"]);
      await until(() => consumer.stats().handled === 2 && c.health().status === "green");

      expect(runs).toEqual([
        ["slow", 1],
        ["slow", 1],
        ["next", 1],
      ]);
      expect(c.seen.error).toMatchObject([
        {
          code: "BROKER_ERROR",
          message: expect.stringMatching(/"q".*timed out.*below the broker's consumer_timeout/s),
        },
      ]);
      expect(consumer.stats()).toMatchObject({ retried: 0, parked: 0, timedOut: 0, stuck: 0 });
      await c.close();
      expect(await v.depth("q")).toBe(0);
    },
  );

  test("parks a message whose handler always outlasts it, although RabbitMQ 4.3 counts no delivery for that", async () => {
    const v = await vhost(broker);
    const c = await client(v.url);
    await c.consume(defineQueue({ name: "q" }), (_, { signal }) => aborted(signal));
    await fill(v, "q", ["slow"]);
    const parked = await take(v, "q.dlq", 1);
    expect(parked).toMatchObject([{ properties: { messageId: "slow", headers: { "lazaret-reason": "crash" } } }]);
  });

  test("leaves one consumer and loses nothing, also for a user who may only read the queue", async () => {
    const v = await vhost(broker);
    for (const queue of ["q", "dead"]) await v.ch.assertQueue(queue, { arguments: { "x-queue-type": "quorum" } });
    const c = await client(await v.user({ configure: "^$", write: "^amq\\.default$", read: "^q$" }));
    const book = ledger(["slow", "next"]);
    const again = latch();
    let runs = 0;
    const handler: Handler = async (message) => {
      if (++runs === 1) return again.opened;
      again.open();
      book.seen(idOf(message));
    };
    await c.consume(defineQueue({ name: "q", deadLetter: { queue: "dead" } }), handler, { topology: "existing" });
    await fill(v, "q", ["slow"]);
    await again.opened;
    await fill(v, "q", ["next"]);
    await until(async () => book.lost().length === 0 && (await v.ch.checkQueue("q")).consumerCount === 1);
    expect(c.seen.error).toMatchObject([{ message: expect.stringMatching(/consumer.timeout/) }]);
  });

  test.each(TYPES)(
    "is not reached by many pauses or a long one: a paused consumer holds nothing (%s)",
    async (type) => {
      const v = await vhost(broker);
      const c = await client(v.url);
      const sent = ids(40);
      const book = ledger(sent);
      let pausing = true;
      const handler: Handler = async (message) => {
        if (pausing) await consumer.pause();
        book.seen(idOf(message));
      };
      const consumer = await c.consume(defineQueue({ name: "q", type }), handler, { concurrency: 1, prefetch: 40 });
      await consumer.pause();
      await fill(v, "q", sent);

      // More pauses than the queue's delivery limit, each with the whole backlog prefetched.
      for (let handled = 1; handled <= 25; handled++) {
        await consumer.resume();
        await until(async () => consumer.stats().handled === handled && (await v.depth("q")) === sent.length - handled);
      }
      // A channel that does hold a message shows when the timeout has passed.
      const witness = await v.channel();
      await witness.assertQueue("witness", { arguments: { "x-queue-type": "quorum" } });
      await fill(v, "witness", ["held"]);
      const timedOut = new Promise<Error>((resolve) => witness.once("error", resolve));
      await witness.get("witness");
      expect((await timedOut).message).toContain("timed out");
      expect(await v.depth("q")).toBe(15);

      pausing = false;
      await consumer.resume();
      await until(() => book.lost().length === 0);
      expect([c.seen.error, book.duplicated(), await v.depth("q.dlq")]).toEqual([[], [], 0]);
      expect(consumer.stats().givenBack).toBeGreaterThan(25);
      expect(consumer.stats()).toMatchObject({ isolated: 0, retried: 0 });
    },
  );
});

slowSuite("a memory alarm", () => {
  const setWatermark = (fraction: string) => broker.ctl("set_vm_memory_high_watermark", fraction);

  /** Gives the function that clears it. */
  async function raiseAlarm(v: Vhost) {
    let cleared: Promise<unknown> | undefined;
    const clear = () => (cleared ??= setWatermark("0.6"));
    onTestFinished(async () => void (await clear()));
    await setWatermark("0");
    await until(async () => (await v.api("GET", "/nodes"))[0].mem_alarm);
    return clear;
  }

  /** Consumes a queue of each type. Once `go` is open, the messages whose id starts with "bad" fail for good. */
  async function consumeBoth(v: Vhost, c: Awaited<ReturnType<typeof client>>, sent: string[], prefetch: number) {
    const go = latch();
    const handler: Handler = async (message) => {
      await go.opened;
      if (idOf(message).startsWith("bad")) throw new PermanentError("no");
    };
    const consumers = [];
    for (const type of TYPES) {
      consumers.push(await c.consume(defineQueue({ name: type, type }), handler, { prefetch }));
      await fill(v, type, sent);
    }
    return { go, consumers };
  }

  const bad = (count: number) => ids(count).map((id) => `bad-${id}`);

  test("is reported; successes are still acked, and failures are held within the prefetch and moved afterwards", async () => {
    const v = await vhost(broker);
    const c = await client(v.url, { confirmTimeout: "1s" });
    const failing = bad(40);
    const warnings: Error[] = [];
    const warn = (warning: Error) => void warnings.push(warning);
    process.on("warning", warn);
    onTestFinished(() => void process.off("warning", warn));
    const { go, consumers } = await consumeBoth(v, c, [...failing.slice(0, 3), ...ids(100), ...failing.slice(3)], 20);
    const clear = await raiseAlarm(v);
    go.open();

    // With a prefetch of 20, the broker sends the later ones only if it has read the acks of the earlier.
    await until(() => consumers.every((consumer) => consumer.stats().held === 20));
    for (const consumer of consumers) {
      expect(consumer.stats()).toMatchObject({ received: 120, handled: 100, parked: 0 });
      expect(await v.depth(consumer.queue)).toBe(20);
    }
    expect(c.health()).toMatchObject({ status: "red", ready: false, live: true });
    expect(c.health().problems.join("\n")).toMatch(/blocks publishers \(low on memory\).*Holding failed messages/s);
    expect(c.seen.error[0].message).toContain("blocks publishers (low on memory)");

    await clear();
    await until(() => c.seen.parked.length === 80 && c.health().status === "green");
    await c.close();
    for (const type of TYPES) {
      expect(new Set(await idsIn(v, `${type}.dlq`))).toEqual(new Set(failing));
      expect(await v.depth(type)).toBe(0);
    }
    expect([c.seen.disconnected, warnings]).toEqual([[], []]);
  });

  test("fails a publish by its deadline, as unknown if it was sent and as refused if not, and lets no more than 10,000 wait", async () => {
    const v = await vhost(broker);
    await v.ch.assertQueue("q");
    const hasty = await client(v.url, { confirmTimeout: "1s" });
    const patient = await client(v.url, { confirmTimeout: "10m" });
    const send = (c: typeof hasty, messageId: string) =>
      c.publish({ routingKey: "q", messageId, body: 1 }).then(
        () => undefined,
        (error: PublishError) => error,
      );
    expect([await send(hasty, "before"), await send(patient, "before")]).toEqual([undefined, undefined]);
    const clear = await raiseAlarm(v);

    const waiting = [send(patient, "waits")];
    const naming = (outcome: string) => ({ outcome, message: expect.stringContaining("low on memory") });
    expect(await send(hasty, "sent")).toMatchObject(naming("unknown"));
    expect(await send(hasty, "unsent")).toMatchObject(naming("refused"));

    waiting.push(...ids(10_000).map(() => send(patient, "waits")));
    const excess = await Promise.all(ids(1000).map(() => send(patient, "excess")));
    expect(excess).toMatchObject(ids(1000).map(() => naming("refused")));

    await clear();
    expect(new Set(await Promise.all(waiting))).toEqual(new Set([undefined]));
    expect(await send(hasty, "after")).toBeUndefined();
    const arrived = ledger();
    await v.ch.consume("q", (message) => message && arrived.seen(idOf(message)), { noAck: true });
    await until(() => arrived.count("after") === 1);
    expect(["waits", "unsent", "excess"].map(arrived.count)).toEqual([10_001, 0, 0]);
  });

  test("does not hold up close, which leaves the failures in their queue", async () => {
    const v = await vhost(broker);
    const c = await client(v.url, { confirmTimeout: "10m" });
    const { go, consumers } = await consumeBoth(v, c, [...bad(5), ...ids(5)], 10);
    await raiseAlarm(v);
    go.open();
    await until(() => consumers.every((consumer) => consumer.stats().handled === 5) && c.health().status === "red");
    const unanswered = c.publish({ routingKey: "quorum.dlq", body: 1 }).catch((error) => error);

    // Neither the alarm nor the confirm timeout ends within this test, so only close's own deadline can end it.
    await c.close({ timeout: "200ms" });
    expect(await unanswered).toMatchObject({ code: "PUBLISH_FAILED", outcome: "refused" });
    for (const type of TYPES) expect((await take(v, type, 5)).map(idOf).sort()).toEqual(bad(5));
  });
});
