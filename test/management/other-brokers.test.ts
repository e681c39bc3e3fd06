import { once } from "node:events";
import { createServer } from "node:http";
import { connect, createServer as createTcpServer } from "node:net";
import { expect, inject, onTestFinished, test } from "vitest";
import { Connection } from "../../src/amqp/connection.js";
import { ManagementClient } from "../../src/management/client.js";
import { managementEndpoint } from "../../src/management/endpoint.js";
import { BrokerReader } from "../../src/monitor/broker-reader.js";
import { Inspector } from "../../src/queue/inspector.js";

async function listen(server): Promise<string> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `127.0.0.1:${server.address().port}`;
}

async function guessedAt(answer): Promise<ManagementClient> {
  const host = await listen(createServer((_, response) => answer(response)));
  return new ManagementClient({ ...managementEndpoint(inject("broker").url, `http://${host}`), guessed: true });
}

async function warningsOf(url: string, management?: ManagementClient): Promise<string[]> {
  const reader = await Connection.open(url);
  const warnings = new Set<string>();
  await new Inspector({ reader, warnings }, management).queue("no-such-queue").finally(() => reader.close());
  return [...warnings];
}

test.each([
  ["amqps://u:p@fox.rmq.cloudamqp.com/u", "https://fox.rmq.cloudamqp.com/api/"],
  ["amqp://u:p@Fox.CloudAMQP.com:5672/u", "https://fox.cloudamqp.com/api/"],
  ["amqps://cloudamqp.com.mq.test", "https://cloudamqp.com.mq.test:15671/api/"],
])("the management URL for %s is %s", (url, expected) => {
  expect(managementEndpoint(url)?.url).toBe(expected);
});

test.each([
  ["nothing", (response) => response.destroy()],
  ["another program", (response) => response.end("<html>")],
])("a command and the service say so when %s answers at a guessed management URL", async (_, answer) => {
  const { url } = inject("broker");
  const management = await guessedAt(answer);
  const explained = expect.stringMatching(/127\.0\.0\.1.*was guessed.*"managementUrl"/);
  expect(await warningsOf(url, management)).toEqual([explained]);
  const watcher = new BrokerReader({ url, management, queues: [] }, new AbortController().signal);
  const reading = await watcher.read().finally(() => watcher.close());
  expect(reading.notes).toContainEqual(explained);
  expect(reading.management).toBeNull();
});

test("LavinMQ's management API is named as unsupported", async () => {
  const management = await guessedAt((response) => response.end('{"lavinmq_version":"2.3.0"}'));
  await expect(management.snapshot()).rejects.toThrow(/is LavinMQ\. Lazaret supports only RabbitMQ\.$/);
});

test("a broker that greets as LavinMQ gets a warning, and RabbitMQ gets none", async () => {
  const { url } = inject("broker");
  const { host, port } = new URL(url);
  const renaming = createTcpServer((client) => {
    const broker = connect(Number(port), "127.0.0.1").on("error", () => {});
    client.on("error", () => {}).pipe(broker);
    broker.once("data", (start) => {
      const renamed = start.toString("latin1").replace("productS\0\0\0\x08RabbitMQ", "productS\0\0\0\x07LavinMQ");
      const frame = Buffer.from(renamed, "latin1");
      // The sizes of the frame and of its table of server properties.
      for (const at of [3, 13]) frame.writeUInt32BE(frame.readUInt32BE(at) - 1, at);
      client.write(frame);
      broker.pipe(client);
    });
  });
  expect(await warningsOf(url.replace(host, await listen(renaming)))).toEqual([expect.stringContaining("is LavinMQ")]);
  expect(await warningsOf(url)).toEqual([]);
});
