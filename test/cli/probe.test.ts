import { expect, test } from "vitest";
import { built, startChild } from "../support/child.js";
import { cli, startCli } from "../support/cli.js";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";

const probe = (v, args = [], url = v.url) =>
  cli(["probe", "work", "--yes", "--json", ...args], { url, managementUrl: v.managementUrl });
const queuesIn = async (v) => (await v.api("GET", `/queues/${v.name}?columns=name`)).map(({ name }) => name).sort();
const bodiesIn = async (v, queue) => (await v.drain(queue)).map(({ content }) => String(content));

/** `work`, which dead-letters with each message's own key, and `dlq` with `depth` messages. */
async function setUp(dlqArguments, depth) {
  const v = await vhost();
  await v.ch.assertExchange("dlx", "direct");
  await v.ch.assertQueue("work", { deadLetterExchange: "dlx" });
  await v.ch.assertQueue("dlq", { arguments: dlqArguments });
  await v.ch.bindQueue("dlq", "dlx", "work");
  const bodies = Array.from({ length: depth }, (_, i) => String(i));
  for (const body of bodies) v.ch.sendToQueue("dlq", Buffer.from(body));
  await v.ch.waitForConfirms();
  return { v, bodies };
}

slowTest(
  "takes its probe back from a deep DLQ and a second one, whatever policy matches the temporary queue",
  async () => {
    const { v, bodies } = await setUp({ "x-queue-type": "quorum" }, 300);
    await v.ch.assertQueue("copy.dlq");
    await v.ch.bindQueue("copy.dlq", "dlx", "work");
    await v.policy("twins", "^lazaret", { "dead-letter-routing-key": "wrong", overflow: "reject-publish" });
    v.ch.sendToQueue("work", Buffer.from("real"));

    const run = await probe(v);
    expect(run).toMatchObject({ code: 0, json: { verdict: "arrived" } });
    expect(run.json.routes[0].foundIn.sort()).toEqual(["copy.dlq", "dlq"]);
    expect(await bodiesIn(v, "dlq")).toEqual(bodies);
    expect(await bodiesIn(v, "copy.dlq")).toEqual([]);
    expect(await v.drain("work")).toMatchObject([{ fields: { redelivered: false } }]);
    await until(async () => (await queuesIn(v)).length === 3);
  },
);

test("exits 1 for a key with no route, and for a DLQ that turns the probe away", async () => {
  const { v, bodies } = await setUp({ "x-max-length": 2, "x-overflow": "reject-publish" }, 2);
  expect(await probe(v, ["--routing-key", "other"])).toMatchObject({
    code: 1,
    json: { verdict: "lost", routes: [{ sent: false, loss: expect.stringContaining('key "other"') }] },
  });
  expect(await probe(v, ["--wait", "200ms"])).toMatchObject({
    code: 1,
    json: { verdict: "lost", routes: [{ sent: true, foundIn: [] }] },
  });
  expect(await bodiesIn(v, "dlq")).toEqual(bodies);
});

test("sends nothing to a full DLQ, to one that it may not read, or to one with a consumer", async () => {
  const { v, bodies } = await setUp({ "x-max-length": 3 }, 3);
  expect(await probe(v)).toMatchObject({
    code: 1,
    json: { refusals: [expect.stringContaining("push a message out")] },
  });
  expect(await bodiesIn(v, "dlq")).toEqual(bodies);

  const blind = await v.user({ tags: "management", read: "^lazaret" });
  expect(await probe(v, [], blind)).toMatchObject({ code: 3, stderr: expect.stringContaining("Nothing was sent") });
  expect(await probe(v, ["--dry-run"])).toMatchObject({ code: 0, json: { verdict: "not-sent" } });
  expect(await v.depth("dlq")).toBe(0);

  const received = [];
  await v.ch.consume("dlq", (message) => received.push(message));
  expect(await probe(v)).toMatchObject({ code: 1, json: { refusals: [expect.stringContaining("has a consumer")] } });
  expect(received).toEqual([]);
});

test("the temporary queue goes with a killed probe", async () => {
  const { v } = await setUp({ "x-max-length": 0, "x-overflow": "reject-publish" }, 0);
  const run = startCli(["probe", "work", "--yes", "--wait", "1m"], v);
  await until(async () => (await queuesIn(v)).length === 3);
  run.child.kill("SIGKILL");
  await until(async () => (await queuesIn(v)).length === 2);
  expect(await queuesIn(v)).toEqual(["dlq", "work"]);
});

test("the runbook holds no password, and its commands run as written", async () => {
  const v = await vhost();
  await v.ch.assertQueue("-it's.dlq");
  for (const queue of ['a "b"', "c"]) {
    await v.ch.assertQueue(queue, { deadLetterExchange: "", deadLetterRoutingKey: "-it's.dlq" });
    v.ch.sendToQueue(queue, Buffer.from("real"));
    v.ch.reject(await until(() => v.ch.get(queue)), false);
  }
  await until(async () => (await v.depth("-it's.dlq")) === 2);
  const url = await v.user({ tags: "management" });
  const { password } = new URL(url);

  const { code, stdout } = await cli(["runbook"], { url, managementUrl: v.managementUrl });
  expect(code).toBe(0);
  expect(stdout).not.toContain(password);
  const lines = stdout.split("\n");
  const script = [
    'lazaret() { name=$1; shift; "$NODE" "$MAIN" "$name" --json "$@"; }',
    ...lines.filter((line) => line.startsWith("export ")),
    lines.find((line) => line.startsWith("lazaret peek --where")),
  ];
  const env = { RABBITMQ_PASSWORD: password, NODE: process.execPath, MAIN: built("cli/main.js") };
  const peek = await startChild("sh", ["-ec", script.join("\n")], { env }).done;
  expect(peek).toMatchObject({ code: 0, json: { messages: [{ failure: { failedQueue: 'a "b"' } }] } });
});
