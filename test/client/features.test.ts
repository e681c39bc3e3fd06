import { expect, onTestFinished, test, vi } from "vitest";
import { type Client, connect, defineQueue } from "../../src/index.js";
import { parseDefinitions } from "../../src/topology/file.js";
import { blocksIn } from "../docs/pages.js";
import { ownBroker } from "../support/broker.js";
import { client, fill, ids, take } from "../support/client.js";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";

function example(language: string, text: string) {
  const block = blocksIn(language).find(({ code }) => code.includes(text));
  if (!block) throw new Error(`The manual has no example with ${text}.`);
  return block.code;
}

/** Runs the manual's example that holds `text` against `url`, and gives its client and what it printed. */
async function runExample(text: string, url: string) {
  const code = example("ts", text).replace(/^import .*$/gm, "");
  const log = vi.fn();
  const run = new Function(
    "connect",
    "defineQueue",
    "process",
    "console",
    `return (async () => {${code}; return client})()`,
  );
  const opened: Client = await run(connect, defineQueue, { env: { AMQP_URL: url } }, { log });
  onTestFinished(() => opened.close({ timeout: "0ms" }));
  return { opened, log };
}

const [ledger, reports] = parseDefinitions(example("yaml", "maxPriority: 5"), "the manual");

test("a standby gets nothing until the single active consumer closes", async () => {
  const v = await vhost();
  const c = await client(v.url);
  const seen: unknown[][] = [[], []];
  const active = await c.consume(ledger, ({ properties }) => void seen[0].push(properties.messageId));
  await c.consume(ledger, ({ properties }) => void seen[1].push(properties.messageId));
  await fill(v, "ledger", ids(6));
  await until(() => seen.flat().length === 6);
  await active.close();
  await fill(v, "ledger", ["last"]);
  await until(() => seen.flat().length === 7);
  expect(seen).toEqual([ids(6), ["last"]]);
  await expect(c.consume({ ...ledger, singleActiveConsumer: false }, () => {})).rejects.toThrow(
    "option singleActiveConsumer",
  );
});

test("a higher priority is handled first", async () => {
  const v = await vhost();
  const c = await client(v.url);
  await (await c.consume(reports, () => {})).close();
  for (const priority of [1, 5, 3])
    await c.publish({ routingKey: "reports", body: priority, properties: { priority } });
  const seen: unknown[] = [];
  await c.consume(reports, ({ body }) => void seen.push(body), { concurrency: 1 });
  await until(() => seen.length === 3);
  expect(seen).toEqual([5, 3, 1]);
});

test("an exchange type without its plugin fails with that reason, and the client goes on", async () => {
  const v = await vhost();
  const c = await client(v.url);
  const refusal = { code: "INVALID_INPUT", message: expect.stringContaining('no exchange type "x-absent"') };
  const bindings = [{ exchange: "e", type: "x-absent", routingKey: "1" }] as const;
  await expect(c.consume(defineQueue({ name: "q", bindings }), () => {})).rejects.toMatchObject(refusal);
  await expect(c.declareExchange({ name: "e", type: "x-absent" })).rejects.toMatchObject(refusal);
  await c.declareExchange({ name: "e", type: "fanout", arguments: { "alternate-exchange": "other" } });
  expect(await v.api("GET", `/exchanges/${v.name}/e`)).toMatchObject({
    type: "fanout",
    durable: true,
    arguments: { "alternate-exchange": "other" },
  });
});

test("the manual's publisher runs with and without a subscriber", async () => {
  const v = await vhost();
  const alone = await runExample("client.declareExchange", v.url);
  expect(alone.log).toHaveBeenCalledOnce();
  expect(alone.opened.stats()).toMatchObject({ published: 0, publishFailed: 0, unroutable: 1 });
  await v.ch.assertQueue("q");
  await v.ch.bindQueue("q", "shop", "order.*");
  expect((await runExample("client.declareExchange", v.url)).log).not.toHaveBeenCalled();
  expect(await take(v, "q", 1)).toHaveLength(1);
});

test("allowUnroutable hides neither a missing exchange nor a full queue", async () => {
  const v = await vhost();
  await v.ch.assertQueue("full", { arguments: { "x-max-length": 0, "x-overflow": "reject-publish" } });
  const c = await client(v.url);
  const event = { body: 1, allowUnroutable: true };
  await expect(c.publish({ ...event, exchange: "missing" })).rejects.toMatchObject({ outcome: "unroutable" });
  await expect(c.publish({ ...event, routingKey: "full" })).rejects.toMatchObject({ outcome: "refused" });
});

test("the manual's RPC server answers, outlives its callers, and parks a request without replyTo", async () => {
  const v = await vhost();
  const { opened } = await runExample("client.reply", v.url);
  const caller = await v.channel();
  const direct = "amq.rabbitmq.reply-to";
  const replies: unknown[] = [];
  await caller.consume(direct, (m) => replies.push([m?.properties.correlationId, `${m?.content}`]), { noAck: true });
  await v.ch.assertQueue("answers");
  for (const replyTo of [direct, "answers", "gone", undefined]) {
    caller.sendToQueue("quotes", Buffer.from("{}"), { replyTo, correlationId: replyTo, messageId: replyTo ?? "none" });
  }
  await until(() => opened.stats().consumers[0].handled === 3 && replies.length === 1);
  expect(replies).toEqual([[direct, '{"price":42}']]);
  expect((await take(v, "answers", 1)).map((m) => m.properties.correlationId)).toEqual(["answers"]);
  expect((await take(v, "quotes.dlq", 1)).map((m) => m.properties.messageId)).toEqual(["none"]);
  expect(opened.stats().consumers[0]).toMatchObject({ received: 4, retried: 0 });
});

test("two consumers of one queue are warned of only when their bindings differ", async () => {
  const v = await vhost();
  const c = await client(v.url);
  const consume = (name: string, ...keys: (string | undefined)[]) => {
    const bindings = keys.map((routingKey) => ({ exchange: "e", routingKey }));
    return c.consume(defineQueue({ name, bindings, retry: { delays: [] }, crashIsolation: false }), () => {});
  };
  await consume("q", "a", "#");
  await consume("q", undefined, "a");
  await consume("other", "b");
  expect(c.seen.log).toEqual([]);
  await consume("q", "b");
  expect(c.seen.log).toEqual([expect.stringContaining('"q" is consumed twice, with different bindings')]);
});

slowTest("a plugin's exchange is declared with its arguments, and routes", async () => {
  const v = await vhost(await ownBroker({ plugins: ["rabbitmq_consistent_hash_exchange"] }));
  const c = await client(v.url);
  const exchangeArguments = { "hash-property": "message_id" };
  const bindings = [{ exchange: "e", type: "x-consistent-hash", routingKey: "1", exchangeArguments }] as const;
  const seen: string[] = [];
  for (const name of ["a", "b"]) await c.consume(defineQueue({ name, bindings }), () => void seen.push(name));
  // They share one routing key, so only hashing by id spreads them.
  await Promise.all(ids(40).map((messageId) => c.publish({ exchange: "e", body: 1, messageId })));
  await until(() => seen.length === 40);
  expect(new Set(seen)).toEqual(new Set(["a", "b"]));
});
