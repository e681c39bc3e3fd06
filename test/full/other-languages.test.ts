import { join, resolve } from "node:path";
import { describe, expect, test } from "vitest";
import { cacheFolder, installOnce } from "../../src/demo/broker/cache.js";
import { startChild } from "../support/child.js";
import { cli } from "../support/cli.js";
import { unpackDebian } from "../support/debian.js";
import { buildGo } from "../support/go.js";
import { until } from "../support/until.js";
import { type Vhost, vhost } from "../support/vhost.js";

const PLAIN = "examples/go/queues.yaml";
const LOOP = "examples/loop.yaml";

/** Runs one of the examples with the machine's Python and Debian's pika. */
async function python(script: string, env: Record<string, string>) {
  const prefix = await installOnce(cacheFolder(), "pika-debian", (into) => unpackDebian(into, () => ["python3-pika"]));
  const paths = { PYTHONPATH: join(prefix, "usr/lib/python3/dist-packages"), PYTHONDONTWRITEBYTECODE: "1" };
  return startChild("python3", [resolve("examples/python", script)], { env: { ...paths, ...env } });
}

const PARKERS = {
  Go: async (env: Record<string, string>, attempts: number) =>
    startChild(await buildGo(resolve("examples/go/park")), ["-attempts", String(attempts)], { env }),
  Python: (env: Record<string, string>, attempts: number) => python("park.py", { ...env, ATTEMPTS: String(attempts) }),
};

async function withOrder(file: string): Promise<Vhost> {
  const v = await vhost();
  expect(await cli(["apply", file], v)).toMatchObject({ code: 0 });
  v.ch.publish("shop", "order.paid", Buffer.from('{"order":7}'), { messageId: "m7", persistent: true });
  return v;
}

const parked = (v: Vhost) => until(async () => (await v.depth("invoices.dlq")) === 1, "a parked message", 60_000);

async function replay(v: Vhost) {
  expect(await cli(["replay", "invoices.dlq", "--yes", "--json"], v)).toMatchObject({ code: 0, json: { replayed: 1 } });
}

async function expectInvoiced(v: Vhost, consumer: ReturnType<typeof startChild>) {
  await until(() => consumer.stdout.endsWith("\n"), "an invoice", 60_000);
  expect(consumer.stdout).toBe('invoiced {"order":7}\n');
  expect([await v.depth("invoices"), await v.depth("invoices.dlq")]).toEqual([0, 0]);
}

test("a Python consumer rejects into apply's DLQ, and handles the message after a replay", async () => {
  const v = await withOrder(PLAIN);
  const failing = await python("reject.py", { AMQP_URL: v.url, LEDGER: "closed" });
  await parked(v);
  failing.child.kill();
  expect((await failing.done).stderr).toContain("rejecting m7: the ledger is closed");
  await replay(v);
  await expectInvoiced(v, await python("reject.py", { AMQP_URL: v.url }));
});

describe.each(Object.entries(PARKERS))("the %s consumer that parks", (_, start) => {
  test.each([
    [LOOP, 3],
    [PLAIN, 1],
  ])("on %s records its error after %i attempts, and has them all again after a replay", async (file, attempts) => {
    const v = await withOrder(file);
    const failing = await start({ AMQP_URL: v.url, LEDGER: "closed" }, attempts);
    await parked(v);
    await replay(v);
    await parked(v);
    const { json } = await cli(["peek", "invoices.dlq", "--json"], v);
    expect(json.messages).toHaveLength(1);
    expect(json.messages[0].failure).toMatchObject({
      errorMessage: "the ledger is closed",
      failedQueue: "invoices",
      originalExchange: "shop",
      originalRoutingKey: "order.paid",
      reason: "exhausted",
      attempts,
      failedAt: expect.any(String),
    });
    failing.child.kill();
    const round = Array.from({ length: attempts }, (_, i) => `attempt ${i + 1} of m7`);
    expect((await failing.done).stderr.match(/attempt \d+ of m7/g)).toEqual([...round, ...round]);

    await replay(v);
    await expectInvoiced(v, await start({ AMQP_URL: v.url }, attempts));
  });

  test("exits and leaves the message in its queue when the DLQ is missing", async () => {
    const v = await withOrder(PLAIN);
    await v.ch.deleteQueue("invoices.dlq");
    const failing = await start({ AMQP_URL: v.url, LEDGER: "closed" }, 1);
    expect(await failing.done).toMatchObject({ code: 1, stderr: expect.stringMatching(/is missing|Unroutable/) });
    await until(async () => (await v.depth("invoices")) === 1);
  });
});
