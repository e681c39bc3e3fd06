import { describe, expect, test } from "vitest";
import { defineQueue } from "../../src/index.js";
import { READER_TAG_PREFIX } from "../../src/message/message.js";
import { listDlqs, readModels } from "../../src/operations/list.js";
import { managementOf } from "../audit/fixtures.js";
import { service } from "../server/service.js";
import { ownBroker } from "../support/broker.js";
import { cli } from "../support/cli.js";
import { client } from "../support/client.js";
import { replay } from "../support/operations.js";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";
import { type Vhost, vhost } from "../support/vhost.js";
import { consume, drainIds, filled, ids, idsOf, managed, park, publish, QUORUM, shop } from "./fixtures.js";

/** A consumer that holds one message for ever, so that the others stay ready. */
const stalledConsumer = (v: Vhost, queue: string) => consume(v, queue, { ms: Number.POSITIVE_INFINITY });

/** What `ls` lists for a user who may see no consumer but their own, once the broker has counted `consumed`. */
async function listed(v: Vhost, consumed: string[]): Promise<string[]> {
  for (const queue of consumed) await until(async () => (await v.api("GET", `/queues/${v.name}/${queue}`)).consumers);
  const looker = await v.user({ configure: "^$", write: "^$", read: "^$", tags: "management" });
  const models = await readModels(managementOf(v, looker), undefined, { ackModes: false });
  return listDlqs(models)
    .map(({ name }) => name)
    .sort();
}

test("ls leaves out consumed work queues, whatever their names and whatever delays their jobs", async () => {
  const v = await vhost();
  const consumed = ["dead-links", "jobs", "orders.dlq", "orders_error"];
  for (const queue of [...consumed, "orders.dead", "mails"]) await v.ch.assertQueue(queue);
  await v.ch.assertQueue("later", { deadLetterExchange: "", deadLetterRoutingKey: "jobs" });
  await v.ch.assertQueue("mails.delay", { deadLetterExchange: "", deadLetterRoutingKey: "mails" });
  for (const queue of consumed) await stalledConsumer(v, queue);
  await v.ch.consume("orders.dead", () => {}, { consumerTag: `${READER_TAG_PREFIX}1` });
  expect(await listed(v, [...consumed, "orders.dead"])).toEqual(["orders.dead", "orders.dlq", "orders_error"]);
});

test("the archiver leaves a queue a DLQ, and a consumer that uses the library does not", async () => {
  const v = await vhost();
  for (const queue of ["orders.dead", "dead-links", "parked"]) await v.ch.assertQueue(queue);
  await service({ url: v.url, managementUrl: v.managementUrl, vhosts: [{ name: v.name, archive: ["orders.dead"] }] });
  const links = defineQueue({ name: "dead-links", deadLetter: { queue: "parked" } });
  await (await client(v.url)).consume(links, () => {}, { topology: "existing" });
  expect(await listed(v, ["orders.dead", "dead-links"])).toEqual(["orders.dead", "parked"]);
});

slowTest("a consumed DLQ stays listed while the consumer of its work queue is away", async () => {
  const v = await vhost();
  await v.ch.assertQueue("bin");
  await v.ch.assertQueue("orders", { deadLetterExchange: "", deadLetterRoutingKey: "bin" });
  await stalledConsumer(v, "bin");
  const worker = await consume(v, "orders");
  await publish(v, "", "orders", ["a"]);
  await until(async () => (await v.api("GET", `/queues/${v.name}/orders`)).message_stats.deliver_get);
  await worker.stop();
  await until(async () => (await v.api("GET", `/queues/${v.name}/orders`)).consumers === 0);
  expect(await listed(v, ["bin"])).toEqual(["bin"]);
});

slowTest("with the metrics collector off, dead-links is still no DLQ", { timeout: 180_000 }, async () => {
  const v = await vhost(await ownBroker({ config: ["management_agent.disable_metrics_collector = true"] }));
  for (const queue of ["dead-links", "orders.dead"]) await v.ch.assertQueue(queue);
  await v.ch.assertQueue("dead-pixels", { arguments: QUORUM });
  for (const queue of ["dead-links", "dead-pixels"]) await stalledConsumer(v, queue);
  expect(await listed(v, [])).toEqual(["orders.dead"]);
});

test("through the service, a viewer cannot read dead-links and an operator cannot empty it", async () => {
  const v = await vhost();
  for (const queue of ["dead-links", "orders.dlq", "elsewhere"]) await v.ch.assertQueue(queue);
  await publish(v, "", "dead-links", ids(5));
  const worker = await stalledConsumer(v, "dead-links");
  await until(async () => (await v.api("GET", `/queues/${v.name}/dead-links`)).consumer_details.length);
  const { viewer, operator } = await service({ url: v.url, managementUrl: v.managementUrl });
  await until(async () => (await viewer.call("POST", "/api/looks", { queue: "orders.dlq" })).status === 201);

  const refusal = { status: 404, text: expect.stringContaining("not known as a dead-letter queue") };
  expect(await viewer.call("POST", "/api/looks", { queue: "dead-links" })).toMatchObject(refusal);
  const job = { queue: "dead-links", selection: { all: true }, to: { queue: "elsewhere" }, canary: false };
  expect(await operator.call("POST", "/api/jobs", job)).toMatchObject(refusal);
  await worker.stop();
  await filled(v, "dead-links", 5);
});

describe.each([
  ["with the management API", managed],
  ["without it", (v: Vhost) => ({ url: v.url })],
])("messages whose own expiration ran out, %s", (_, access) => {
  test.each([
    ["later", "", "jobs", false],
    ["later", "amq.direct", "dead-links", true],
    ["jobs.delay", "amq.direct", "jobs.dlq", false],
  ])(
    "are not sent back into the delay queue %s, which leads through %j to %s",
    async (delay, dlx, queue, isConsumed) => {
      const v = await vhost();
      await v.ch.assertQueue(queue);
      await v.ch.bindQueue(queue, "amq.direct", queue);
      await v.ch.assertQueue(delay, { deadLetterExchange: dlx, deadLetterRoutingKey: queue });
      await v.ch.bindQueue(delay, "amq.topic", "job");
      await publish(v, "amq.topic", "job", ids(4), { expiration: 1 });
      await filled(v, queue, 4);
      const worker = isConsumed ? await stalledConsumer(v, queue) : undefined;

      for (const to of ["failed", "original"] as const) {
        const report = await replay(access(v), { queue, to });
        expect(report).toMatchObject({ replayed: 0, failed: isConsumed ? 3 : 4 });
        expect(report.reasons).toMatchObject([
          { reason: "no-destination", detail: expect.stringContaining("delay queue") },
        ]);
      }
      await worker?.stop();
      await filled(v, queue, 4);
      expect(await v.depth(delay)).toBe(0);
      expect((await drainIds(v, queue)).sort()).toEqual(ids(4));
    },
  );

  test.each([
    ["bin", true],
    ["work.dlq", false],
  ])("are replayed from the DLQ %s into their work queue (consumed: %s)", async (queue, isConsumed) => {
    const v = await vhost();
    await v.ch.assertQueue(queue);
    await v.ch.assertQueue("work", { deadLetterExchange: "", deadLetterRoutingKey: queue, arguments: QUORUM });
    await publish(v, "", "work", ids(3), { expiration: 1 });
    await filled(v, queue, 3);
    const worker = isConsumed ? await consume(v, "work") : undefined;
    expect(await replay(access(v), { queue })).toMatchObject({ replayed: 3, failed: 0 });
    if (worker) await until(() => worker.seen.length === 3);
    expect(worker?.seen ?? idsOf(await v.drain("work"))).toEqual(ids(3));
  });
});

test("a consumer can republish to the exchange that delivered a message, after the replay has ended", async () => {
  const v = await vhost();
  await shop(v);
  await park(v, ids(3));
  expect(await cli(["replay", "dlq", "--yes", "--json"], v)).toMatchObject({ code: 0, json: { replayed: 3 } });

  const done: string[] = [];
  await v.ch.consume("work", (message) => {
    if (!message) return;
    const { fields, content, properties } = message;
    if (properties.headers?.retried) done.push(`${properties.messageId} ${fields.routingKey}`);
    else v.ch.publish(fields.exchange, fields.routingKey, content, { ...properties, headers: { retried: true } });
    v.ch.ack(message);
  });
  await until(() => done.length === 3);
  expect(done).toEqual(ids(3).map((id) => `${id} order.created`));
});

test("apply finds nothing to change after a replay", async () => {
  const v = await vhost();
  const apply = (...more: string[]) => cli(["apply", "examples/queues.yaml", "--json", ...more], v);
  await apply();
  const before = await apply("--dry-run");
  await publish(v, "", "orders.dlq", ["a"]);
  expect(await replay(managed(v), { queue: "orders.dlq", to: { queue: "orders" } })).toMatchObject({ replayed: 1 });
  await v.ch.checkExchange("lazaret.replay.orders");
  expect(await apply("--dry-run")).toMatchObject({ code: 0, json: before.json });
});
