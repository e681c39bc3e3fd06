import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { Connection } from "../../src/amqp/connection.js";
import type { Delivery } from "../../src/amqp/delivery.js";
import { move } from "../../src/amqp/move.js";
import { Publisher } from "../../src/amqp/publisher.js";
import { copyOf } from "../../src/message/copy.js";
import { FieldTable } from "../../src/message/field-table.js";
import { directTo, type Route } from "../../src/message/message.js";
import { Properties } from "../../src/message/properties.js";
import { fill, ids } from "../support/client.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";
import { propertyBytes } from "../support/wire.js";

async function setUp(type = "classic") {
  const v = await vhost();
  for (const queue of ["from", "to"]) await v.ch.assertQueue(queue, { arguments: { "x-queue-type": type } });
  const [reading, writing] = [await Connection.open(v.url), await Connection.open(v.url)];
  const publisher = new Publisher(async () => writing);
  onTestFinished(async () => {
    publisher.close();
    await Promise.all([reading.close(), writing.close()]);
  });
  return {
    ...{ v, reading, publisher },
    async read(queue: string, count: number) {
      const channel = await reading.channel();
      const deliveries: Delivery[] = [];
      channel.on("delivery", (delivery) => deliveries.push(delivery));
      await channel.consume(queue, count);
      await until(() => deliveries.length === count);
      return deliveries;
    },
    moveTo: (delivery: Delivery, route: Route) =>
      move(publisher, delivery, copyOf(delivery, "replay", route, delivery.properties.headers)),
  };
}

test.each(["classic", "quorum"])("arbitrary properties and bodies cross %s queues byte for byte", async (type) => {
  const { publisher, read, moveTo } = await setUp(type);
  const large = Properties.empty.with({ deliveryMode: 2, headers: FieldTable.empty.with({ a: "x".repeat(100_000) }) });
  const samples = [...fc.sample(propertyBytes, { seed: 20261225, numRuns: 400 }), large.bytes];
  await Promise.all(
    samples.map((bytes, i) => {
      const body = Buffer.alloc(i % 100 === 1 ? 300_000 + i : i, i);
      return publisher.publish({
        ...directTo("from"),
        form: () => ({ ...directTo("from"), properties: new Properties(bytes), body }),
      });
    }),
  );
  const before = await read("from", samples.length);
  expect(await Promise.all(before.map((delivery) => moveTo(delivery, directTo("to"))))).not.toContain(false);
  const after = await read("to", samples.length);

  const byBody = (list: Delivery[]) => list.toSorted((a, b) => a.body.length - b.body.length);
  const hex = (list: Delivery[]) => byBody(list).map(({ properties }) => properties.bytes.toString("hex"));
  expect(hex(after)).toEqual(hex(before));
  expect(byBody(after).every(({ body }, i) => body.equals(byBody(before)[i].body))).toBe(true);
  // The broker sorts the headers, so against what was sent only the entries can be compared.
  const entries = (properties: Properties) =>
    properties.headers.fields.map(({ bytes }) => bytes.toString("hex")).sort();
  for (const { body, properties } of after) {
    expect(entries(properties)).toEqual(entries(new Properties(samples[body.length % 300_000])));
  }
});

test("among pipelined moves, exactly the returned ones keep their originals", async () => {
  const { v, reading, read, moveTo } = await setUp("quorum");
  await fill(v, "from", ids(600));
  const deliveries = await read("from", 600);
  const results = await Promise.allSettled(deliveries.map((d, i) => moveTo(d, directTo(i % 3 ? "to" : "nowhere"))));
  await reading.close();

  expect(results.map((result) => (result.status === "rejected" ? result.reason.outcome : "moved"))).toEqual(
    ids(600).map((_, i) => (i % 3 ? "moved" : "unroutable")),
  );
  await until(async () => (await v.depth("from")) === 200);
  expect(await v.depth("to")).toBe(400);
});

test("of identical twins, one of which is returned, none is lost", async () => {
  const { v, reading, read, moveTo } = await setUp();
  await v.ch.assertExchange("by-header", "headers");
  await v.ch.bindQueue("to", "by-header", "", { routed: true });
  for (let i = 0; i < 100; i++) v.ch.sendToQueue("from", Buffer.from("twin"), { headers: { i, routed: i % 2 === 0 } });
  const route = { exchange: "by-header", routingKey: "" };
  await Promise.allSettled((await read("from", 100)).map((delivery) => moveTo(delivery, route)));
  await reading.close();

  const found = [...(await v.drain("from")), ...(await v.drain("to"))].map(({ properties }) => properties.headers?.i);
  expect(new Set(found).size).toBe(100);
});

test("a message that closes the channel is refused alone, and its neighbours are moved", async () => {
  const { v, publisher, read, moveTo } = await setUp();
  await fill(v, "from", ids(50));
  const deliveries = await read("from", 50);
  const results = await Promise.allSettled(
    deliveries.map((delivery, i) => {
      if (i !== 20) return moveTo(delivery, directTo("to"));
      const copy = copyOf(delivery, "tail", directTo("to"), delivery.properties.headers);
      return move(publisher, delivery, { ...copy, properties: copy.properties.with({ expiration: "soon" }) });
    }),
  );
  expect(results.filter(({ status }) => status === "rejected")).toMatchObject([{ reason: { outcome: "refused" } }]);
  expect(deliveries.filter(({ held }) => held)).toEqual([deliveries[20]]);
  expect(new Set((await v.drain("to")).map(({ properties }) => properties.messageId)).size).toBe(49);
});

test("coalesced acks never cover a delivery that is still held, and nothing is settled twice", async () => {
  const { v, reading, read } = await setUp();
  await fill(v, "from", ids(100));
  const deliveries = await read("from", 100);
  const kept = ["7", "50", "99"];
  for (const delivery of deliveries.toReversed()) {
    if (kept.includes(delivery.properties.get("messageId") ?? "")) continue;
    expect([delivery.ack(), delivery.ack(), delivery.requeue()]).toEqual([true, false, false]);
  }
  await reading.close();
  expect(deliveries[7].ack()).toBe(false);
  expect((await v.drain("from")).map(({ properties }) => properties.messageId)).toEqual(kept);
});

test("a close right after a burst of acks lets the quorum queue have them all", async () => {
  const { v, reading } = await setUp("quorum");
  for (let round = 1; round <= 5; round++) {
    await v.ch.purgeQueue("from");
    await fill(v, "from", ids(300));
    const channel = await reading.channel();
    const deliveries: Delivery[] = [];
    await channel.on("delivery", (delivery) => deliveries.push(delivery)).consume("from", 300);
    await until(() => deliveries.length === 300);
    // In every other round, an earlier burst has already been waited for.
    if (round % 2 === 0) {
      for (const delivery of deliveries.splice(1, 50)) delivery.ack();
      await channel.sync();
    }
    for (const delivery of deliveries.slice(1)) delivery.ack();
    await channel.close();
    expect(await until(() => v.depth("from"))).toBe(1);
  }
});
