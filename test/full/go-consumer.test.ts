import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { startChild } from "../support/child.js";
import { cli } from "../support/cli.js";
import { buildGo } from "../support/go.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";

const EXAMPLE = resolve("examples/go");

test("a Go consumer rejects into apply's DLQ, and handles the message after a replay", async () => {
  const program = await buildGo(EXAMPLE);
  const v = await vhost();
  const start = (ledger: string) => startChild(program, [], { env: { AMQP_URL: v.url, LEDGER: ledger } });

  expect(await start("open").done).toMatchObject({ code: 1, stderr: expect.stringContaining("lazaret apply") });
  expect(await cli(["apply", join(EXAMPLE, "queues.yaml")], v)).toMatchObject({ code: 0 });
  await expect((await v.channel()).assertQueue("invoices")).rejects.toMatchObject({ code: 406 });

  const failing = start("closed");
  v.ch.publish("shop", "order.paid", Buffer.from('{"order":7}'), { messageId: "m7", persistent: true });
  await until(async () => (await v.depth("invoices.dlq")) === 1);
  failing.child.kill();
  expect((await failing.done).stderr).toContain("rejecting m7: the ledger is closed");

  const fixed = start("open");
  expect(await cli(["replay", "invoices.dlq", "--yes", "--json"], v)).toMatchObject({ code: 0, json: { replayed: 1 } });
  await until(() => fixed.stdout.endsWith("\n"));
  expect(fixed.stdout).toBe('invoiced order.paid {"order":7}\n');
  expect([await v.depth("invoices"), await v.depth("invoices.dlq")]).toEqual([0, 0]);
});
