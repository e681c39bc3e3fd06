import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { defineQueue } from "../../src/index.js";
import { cli } from "../support/cli.js";
import { client, fill, take } from "../support/client.js";
import { tempFolder } from "../support/folder.js";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";

const retry = { waitQueue: "later", delay: "100ms", attempts: 3 };

function file(...queues: object[]) {
  const path = join(tempFolder(), "queues.json");
  writeFileSync(path, JSON.stringify(queues));
  return path;
}

test("apply warns of what the consumer must do, and the audit finds no error in its loops", async () => {
  const v = await vhost();
  const classic = { type: "classic", maxLength: 9, overflow: "refuse", crashIsolation: false };
  const path = file(
    { name: "a" },
    { name: "b", retry },
    { name: "c", ...classic, retry: { ...retry, waitQueue: "c.wait" } },
  );
  const { code, stdout } = await cli(["apply", path], v);
  expect(code).toBe(0);
  expect(stdout).toContain('Warning: Only Lazaret\'s consumer uses the wait queues of "a".');
  expect(stdout).toContain('Warning: The broker does not enforce retry.attempts of "b", "c".');

  const { json } = await cli(["audit", "--json"], v);
  expect(json.findings.filter(({ severity }) => severity !== "info")).toEqual([]);

  const changed = await cli(["apply", file({ name: "b", retry: { ...retry, delay: "1s" } }), "--json"], v);
  expect(changed.json).toMatchObject({ conflicts: [{ name: "later", options: ["retry.delay"] }] });
  expect(changed.json.warnings).toHaveLength(1);
});

test.each(["quorum", "classic"] as const)("consume declares a %s loop, and parks the last round", async (type) => {
  const v = await vhost();
  const c = await client(v.url);
  const seen: unknown[] = [];
  const order = { exchange: "shop", routingKey: "order.paid" };
  const queue = defineQueue({ name: "q", type, retry, bindings: [{ exchange: "shop" }] });
  await c.consume(queue, ({ exchange, routingKey }, { attempt }) => {
    seen.push({ exchange, routingKey, attempt });
    throw new Error("no");
  });
  await c.publish({ ...order, body: 1 });
  const [{ properties }] = await take(v, "q.dlq", 1);
  expect(seen).toEqual([1, 2, 3].map((attempt) => ({ ...order, attempt })));
  expect(properties.headers).toMatchObject({ "lazaret-attempt": "3", "lazaret-error-message": "no" });
});

slowTest("a suspect that fails rejoins the loop, and a replay gives it all its attempts again", async () => {
  const v = await vhost();
  await cli(["apply", file({ name: "q", retry })], v);
  await fill(v, "q.suspect", ["m"]);
  const c = await client(v.url);
  const attempts: number[] = [];
  await c.consume(defineQueue({ name: "q", retry }), (_, { attempt }) => {
    attempts.push(attempt);
    throw new Error("no");
  });
  await until(async () => (await v.depth("q.dlq")) === 1);
  expect(await cli(["replay", "q.dlq", "--yes", "--json"], v)).toMatchObject({ json: { replayed: 1 } });
  expect((await take(v, "q.dlq", 1)).map(({ properties }) => properties.messageId)).toEqual(["m"]);
  expect(attempts).toEqual([1, 2, 3, 1, 2, 3]);
});

slowTest("consume declares a deleted wait queue again before it rejects", async () => {
  const v = await vhost();
  const c = await client(v.url);
  await c.consume(defineQueue({ name: "q", retry }), () => Promise.reject(new Error("no")));
  await v.ch.deleteQueue("later");
  await fill(v, "q", ["m"]);
  expect((await take(v, "q.dlq", 1)).map(({ properties }) => properties.messageId)).toEqual(["m"]);
});

slowTest("a message outlives more rounds and more returns than RabbitMQ 4's default limit", async () => {
  const v = await vhost();
  await cli(["apply", file({ name: "q", retry: { ...retry, delay: "1ms" } })], v);
  await fill(v, "q", ["m"]);
  const ch = await v.channel();
  let deliveries = 0;
  await ch.consume("q", (message) => {
    if (!message) return;
    if (++deliveries <= 50) ch.reject(message, deliveries > 25);
    else ch.ack(message);
  });
  await until(() => deliveries === 51);
});
