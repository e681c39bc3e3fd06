import { execFile } from "node:child_process";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { cacheFolder, installOnce } from "../../src/demo/broker/cache.js";
import { filled } from "../operations/fixtures.js";
import { startChild } from "../support/child.js";
import { cli } from "../support/cli.js";
import { until } from "../support/until.js";
import { type Vhost, vhost } from "../support/vhost.js";

const VERSION = "5.6.3";
const ORDERS = [1, 2, 3];

/** conda-forge's Celery with the app in `celery/tasks.py`, on a vhost that has the app's DLQ. */
async function celeryOn(v: Vhost, settings: Record<string, string> = {}) {
  const prefix = await installOnce(cacheFolder(), `celery-${VERSION}`, async (into) => {
    const from = ["--override-channels", "-c", "conda-forge", `celery=${VERSION}`, "python=3.12"];
    await promisify(execFile)("micromamba", ["create", "-q", "-y", "-p", into, ...from]);
  });
  await v.ch.assertQueue("invoices.dlq");
  const python = (args: string[], more: Record<string, string> = {}) =>
    startChild(join(prefix, "bin/python"), args, {
      cwd: resolve("test/full/celery"),
      env: { AMQP_URL: v.url, PYTHONDONTWRITEBYTECODE: "1", ...settings, ...more },
    });
  return {
    async sendOrders() {
      const script = `import tasks\nfor order in ${JSON.stringify(ORDERS)}: tasks.invoice.delay(order)`;
      expect(await python(["-c", script]).done).toMatchObject({ code: 0 });
    },
    /** Runs a worker until it has logged `outcome` `times` times, and gives those parts of its log. */
    async work(ledger: "open" | "closed" | "busy", outcome: RegExp, times = ORDERS.length): Promise<string[]> {
      const alone = ["--pool=solo", "--without-gossip", "--without-mingle", "--without-heartbeat"];
      const worker = python(["-m", "celery", "-A", "tasks", "worker", "--loglevel=INFO", ...alone], { LEDGER: ledger });
      const logged = (): string[] => worker.stderr.match(outcome) ?? [];
      await until(() => logged().length >= times, "Celery's outcomes", 120_000).catch((cause) => {
        throw new Error(worker.stderr, { cause });
      });
      worker.child.kill();
      await worker.done;
      return logged();
    },
  };
}

test("a replayed Celery task calls self.retry() after the replay has ended, and completes", async () => {
  const v = await vhost();
  const celery = await celeryOn(v, { REJECT_FAILURES: "1" });
  await celery.sendOrders();
  await celery.work("closed", /raised unexpected/g);
  await filled(v, "invoices.dlq", ORDERS.length);

  expect(await cli(["replay", "invoices.dlq", "--yes", "--json"], v)).toMatchObject({ code: 0, json: { replayed: 3 } });
  const results = await celery.work("open", /invoiced \d+ after \d+ retry/g);
  expect(results.sort()).toEqual(ORDERS.map((order) => `invoiced ${order} after 1 retry`));
  expect([await v.depth("invoices"), await v.depth("invoices.dlq")]).toEqual([0, 0]);
});

test("a Celery task uses up its retries, gets them back with each replay, and completes after the second", async () => {
  const v = await vhost();
  const celery = await celeryOn(v, { REJECT_FAILURES: "1" });
  await celery.sendOrders();
  const attempts = ORDERS.flatMap((order) =>
    [0, 1].map((retries) => `order ${order} found it busy on retry ${retries}`),
  );
  for (const _ of ["first failure", "second failure"]) {
    const logged = await celery.work(
      "busy",
      /order \d+ found it busy on retry \d+|raised unexpected/g,
      ORDERS.length * 3,
    );
    expect(logged.filter((line) => line.startsWith("order")).sort()).toEqual(attempts);
    await filled(v, "invoices.dlq", ORDERS.length);
    expect(await cli(["replay", "invoices.dlq", "--yes", "--json"], v)).toMatchObject({
      code: 0,
      json: { replayed: 3, resets: [{ dialect: "celery", count: 3 }] },
    });
  }
  const results = await celery.work("open", /invoiced \d+ after \d+ retry/g);
  expect(results.sort()).toEqual(ORDERS.map((order) => `invoiced ${order} after 1 retry`));
  expect([await v.depth("invoices"), await v.depth("invoices.dlq")]).toEqual([0, 0]);
});

test("with its default settings, Celery acks a task that raised, and the DLQ stays empty", async () => {
  const v = await vhost();
  const celery = await celeryOn(v);
  await celery.sendOrders();
  await celery.work("closed", /raised unexpected/g);
  expect([await v.depth("invoices"), await v.depth("invoices.dlq")]).toEqual([0, 0]);
});
