import { once } from "node:events";
import rhea, { type Message } from "rhea";
import { expect, onTestFinished, test } from "vitest";
import { Connection } from "../../src/amqp/connection.js";
import { conversionWarning } from "../../src/message/conversion.js";
import { sharedBroker } from "../support/broker.js";
import { cli } from "../support/cli.js";
import { until } from "../support/until.js";
import { type Vhost, vhost } from "../support/vhost.js";

// Before RabbitMQ 4.0, AMQP 1.0 is a plugin with another conversion.
const nativeTest = test.skipIf(sharedBroker().version.startsWith("3."));
const body = rhea.message.data_section(Buffer.from("{}"));

async function amqp10Client(v: Vhost) {
  const { hostname: host, port, username, password } = new URL(v.url);
  const login = { host, port: Number(port), username, password, hostname: `vhost:${v.name}`, reconnect: false };
  const connection = rhea.create_container().connect(login);
  await once(connection, "connection_open");
  onTestFinished(async () => {
    connection.close();
    await once(connection, "connection_close");
  });
  return {
    async send(queue: string, message: Message) {
      const sender = connection.open_sender(`/queues/${queue}`);
      await once(sender, "sendable");
      sender.send(message);
      await once(sender, "accepted");
    },
    async receive(queue: string): Promise<Message> {
      const [{ message }] = await once(connection.open_receiver(`/queues/${queue}`), "message");
      return message;
    },
  };
}

nativeTest("a message is told by what the broker's conversion leaves behind", async () => {
  const v = await vhost();
  await v.ch.assertQueue("q");
  const client = await amqp10Client(v);
  const connection = await Connection.open(v.url, {});
  onTestFinished(() => connection.close());
  const channel = await connection.channel();
  const nextWarning = async () => conversionWarning(await until(() => channel.get("q")));

  const told: Record<string, Message> = {
    "a value as body": { body: "text" },
    "a sequence as body": { body: rhea.message.sequence_section([1, 2]) },
    "an annotation": { body, message_annotations: { "x-opt-partition-key": "a" } },
    "a UUID as id": { body, message_id: Buffer.alloc(16, 2) },
    "a UUID as correlation id": { body, correlation_id: Buffer.alloc(16, 2) },
    "a binary id": { body, message_id: rhea.types.wrap_binary(Buffer.of(255, 0)) },
    "a long correlation id": { body, correlation_id: "x".repeat(300) },
  };
  for (const [what, message] of Object.entries(told)) {
    await client.send("q", message);
    expect(await nextWarning(), what).toMatch(/AMQP 1\.0.*subject/);
  }

  await client.send("q", { body, message_id: "a", subject: "leaves no trace" });
  expect(await nextWarning()).toBeUndefined();
  const headers = { "x-message-id": "a", "x-correlation-id": "b", "x-option": 1 };
  v.ch.sendToQueue("q", Buffer.from("{}"), { messageId: "a", type: "order", headers });
  expect(await nextWarning()).toBeUndefined();
});

nativeTest("a replayed message keeps and loses what the manual says", async () => {
  const v = await vhost();
  await v.ch.assertQueue("dlq");
  await v.ch.assertQueue("work");
  const client = await amqp10Client(v);
  const kept = { body: "text", message_id: "a", reply_to: "/queues/r", content_type: "text/plain", group_id: "g" };
  const lost = {
    to: "/queues/work",
    subject: "order",
    group_sequence: 7,
    reply_to_group_id: "r",
    absolute_expiry_time: new Date("2100-01-01"),
  };
  const changed = {
    correlation_id: 77,
    creation_time: new Date(1_700_000_000_123),
    application_properties: { tenant: "t", "x-tenant": "t" },
  };
  await client.send("dlq", { ...kept, ...lost, ...changed });

  const replay = await cli(["replay", "dlq", "--to", "queue:work", "--yes", "--json"], v);
  expect(replay).toMatchObject({ code: 0, json: { replayed: 1 } });
  const copy = await client.receive("work");
  expect(Object.keys(lost).filter((field) => field in copy)).toEqual([]);
  expect(copy).toMatchObject({
    ...kept,
    correlation_id: "77",
    creation_time: new Date(1_700_000_000_000),
    application_properties: { tenant: "t" },
    message_annotations: { "x-tenant": "t" },
  });
});
