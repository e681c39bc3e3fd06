import { SpanStatusCode, trace } from "@opentelemetry/api";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { expect, test } from "vitest";
import { defineQueue } from "../../src/index.js";
import { cli } from "../support/cli.js";
import { client, fill } from "../support/client.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();

test.each([
  ["Lazaret", ["send q"]],
  ["a publisher that does not trace", []],
])("a message from %s stays in one trace through retry and replay", async (_, sends) => {
  exporter.reset();
  const v = await vhost();
  const c = await client(v.url);
  const active: unknown[] = [];
  const consumer = await c.consume(defineQueue({ name: "q", retry: { delays: ["50ms"] } }), (_, { replays }) => {
    active.push(trace.getActiveSpan()?.spanContext().spanId);
    if (replays === 0) throw new TypeError("bug");
  });
  await (sends.length > 0 ? c.publish({ routingKey: "q", body: 1 }) : fill(v, "q", ["a"]));
  await until(() => consumer.stats().parked === 1);
  expect((await cli(["replay", "q.dlq", "--yes"], v)).code).toBe(0);
  await until(() => exporter.getFinishedSpans().length === sends.length + 3);

  const spans = exporter.getFinishedSpans();
  const attempts = spans.filter(({ name }) => name === "process q");
  expect(spans.map(({ name }) => name).sort()).toEqual([...Array(3).fill("process q"), ...sends]);
  expect(new Set(spans.map((span) => span.spanContext().traceId)).size).toBe(1);
  expect(attempts.map((span) => span.spanContext().spanId)).toEqual(active);
  expect(attempts.map(({ status }) => status.code === SpanStatusCode.ERROR)).toEqual([true, true, false]);
});
