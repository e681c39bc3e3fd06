import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { expect, test } from "vitest";
import { defineQueue } from "../../src/index.js";
import { client } from "../support/client.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();

test("spans have the names and attributes of the conventions, also after a retry", async () => {
  const v = await vhost();
  const c = await client(v.url);
  const orders = defineQueue({ name: "orders", bindings: [{ exchange: "shop" }], retry: { delays: ["10ms"] } });
  await c.consume(orders, async (request, { attempt }) => {
    if (attempt === 1) throw new TypeError("bug");
    await c.reply(request, { body: 1 });
  });
  const properties = { correlationId: "c", replyTo: "caller", messageId: "m" };
  await c.publish({ exchange: "shop", routingKey: "order.created", body: 1, properties });
  await until(() => exporter.getFinishedSpans().length === 4);

  const named = (name: string) => exporter.getFinishedSpans().filter((span) => span.name === name);
  const { hostname, port } = new URL(v.url);
  const expected = (operation: string, destination: string) => ({
    "messaging.system": "rabbitmq",
    "messaging.operation.name": operation,
    "messaging.operation.type": operation,
    "messaging.destination.name": destination,
    "messaging.rabbitmq.destination.routing_key": "order.created",
    "messaging.message.id": "m",
    "messaging.message.conversation_id": "c",
    "messaging.replyto.name": "caller",
    "server.address": hostname,
    "server.port": Number(port),
  });
  const attempt = (count: number) => ({
    ...expected("process", "shop:order.created:orders"),
    "messaging.rabbitmq.message.delivery_tag": count,
    "lazaret.attempt": count,
  });
  const [send] = named("send shop:order.created");
  const attempts = named("process shop:order.created:orders");
  expect(send.attributes).toEqual(expected("send", "shop:order.created"));
  expect(attempts.map((span) => span.attributes)).toEqual([{ ...attempt(1), "error.type": "TypeError" }, attempt(2)]);
  expect(attempts[0].links.map(({ context }) => context.spanId)).toEqual([send.spanContext().spanId]);
  expect(named("send")[0].attributes).toMatchObject({ "messaging.destination.temporary": true });
});
