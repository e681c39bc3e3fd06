import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { cli, startCli } from "../support/cli.js";
import { fill, ids, take } from "../support/client.js";
import { peek } from "../support/operations.js";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";
import { type Vhost, vhost } from "../support/vhost.js";

const quorum = { arguments: { "x-queue-type": "quorum" } };

/** Three problems, with a different id in every error's text. */
async function threeProblems(v: Vhost, count: number) {
  await v.ch.assertQueue("dlq", quorum);
  for (let i = 0; i < count; i++) {
    const [queue, type, message] =
      i % 6 === 0
        ? ["refunds", "Timeout", `no answer in ${i} ms`]
        : ["orders", i % 2 ? "NotFound" : "Declined", `order ${crypto.randomUUID()}`];
    const headers = { "lazaret-queue": queue, "lazaret-error-type": type, "lazaret-error-message": message };
    v.ch.sendToQueue("dlq", Buffer.from(JSON.stringify({ n: i })), { messageId: `${i}`, headers });
  }
  await v.ch.waitForConfirms();
}

test("many messages read as three problems, and a group's id selects its messages", async () => {
  const v = await vhost();
  await threeProblems(v, 600);
  const { code, stdout } = await cli(["peek", "dlq"], v);
  expect(code).toBe(0);
  expect(stdout).toMatch(
    /300 │ orders +│ NotFound: order #.*200 │ orders.*100 │ refunds +│ Timeout: no answer in # ms/s,
  );
  expect(stdout.match(/^Message /gm)).toHaveLength(3);
  expect(stdout).toContain('600 messages in "dlq", in 3 groups.');

  const [, group] = /│ (\w{8}) │ +100 /.exec(stdout) ?? [];
  const { json } = await cli(["peek", "dlq", "--json", "--group", group, "--where", "body.n > 6", "--limit", "2"], v);
  expect(json).toMatchObject({ total: 600, selected: 2, stopped: null, groups: [{ id: group, count: 2 }] });
  expect(json.messages).toMatchObject(
    [12, 18].map((n) => ({
      ...{ messageId: `${n}`, deaths: [], body: { kind: "json", text: `{"n":${n}}` } },
      failure: { failedQueue: "refunds", errorType: "Timeout", originalExchange: null },
    })),
  );
  expect(await v.depth("dlq")).toBe(600);
});

test("bodies are shown by their kind, and nothing in a message steers the terminal", async () => {
  const v = await vhost();
  await v.ch.assertQueue("dlq");
  const evil = "\x1b]0;title\x07\x1b[2J\u009b31m\u202e\r";
  const headers = { [evil]: evil, "lazaret-queue": evil, "lazaret-error-type": evil, "lazaret-error-stack": evil };
  v.ch.sendToQueue("dlq", Buffer.from(`text ${evil}\nMessage forged`), { messageId: evil, headers });
  v.ch.sendToQueue("dlq", gzipSync('{"id":9007199254740993}'));
  v.ch.sendToQueue("dlq", Buffer.from([0xff, 0x1b, 0x41]));
  await v.ch.waitForConfirms();

  const [text, json] = [await cli(["peek", "dlq", "--full"], v), await cli(["peek", "dlq", "--json"], v)];
  expect((text.stdout + json.stdout).replaceAll("\n", "")).not.toMatch(/[\p{Cc}\p{Bidi_Control}]/u);
  expect(text.stdout).not.toMatch(/^Message forged/m);
  expect(text.stdout).toMatch(/JSON, \d+ bytes of gzip, unpacked\n +\{"id":9007199254740993\}/);
  expect(text.stdout).toMatch(/binary, 3 bytes\n +ff 1b 41 +\.\.A/);
  expect(json.json.messages).toMatchObject([{ messageId: evil }, { body: { gzip: true } }, { body: { text: "/xtB" } }]);
});

slowTest("fifty looks leave a default quorum DLQ whole, with its history", async () => {
  const v = await vhost();
  await v.ch.assertQueue("dlq", quorum);
  await v.ch.assertQueue("work", { messageTtl: 0, deadLetterExchange: "", deadLetterRoutingKey: "dlq" });
  await fill(v, "work", ids(20));
  await until(async () => (await v.depth("dlq")) === 20);
  for (let look = 0; look < 50; look++) {
    const { groups } = await peek({ url: v.url }, { queue: "dlq", limit: look % 2 ? 3 : undefined });
    expect(groups).toMatchObject([{ failedQueue: "work", reason: "expired", count: look % 2 ? 3 : 20 }]);
  }
  const left = await take(v, "dlq", 20);
  expect(left.map(({ properties }) => properties.messageId).sort()).toEqual(ids(20).sort());
  for (const { properties } of left)
    expect(properties.headers?.["x-death"]).toMatchObject([{ queue: "work", count: 1 }]);
});

test("a typo in a filter or a queue's name exits with 2, and an empty queue with 0", async () => {
  const v = await vhost();
  await threeProblems(v, 5);
  await v.ch.assertQueue("empty");
  const typo = await cli(["peek", "dlq", "--where", "body.m > 1", "--json"], v);
  expect(typo).toMatchObject({ code: 2, json: { error: { message: expect.stringContaining("body.m") } } });
  expect(await cli(["peek", "dql"], v)).toMatchObject({ code: 2, stderr: expect.stringContaining('no queue "dql"') });
  expect(await cli(["peek", "empty", "--json"], v)).toMatchObject({ code: 0, json: { messages: [], groups: [] } });
});

test("a closed pipe ends it quietly, with every message still there", async () => {
  const v = await vhost();
  await threeProblems(v, 3000);
  const run = startCli(["peek", "dlq", "--list"], v);
  run.child.stdout.once("data", () => run.child.stdout.destroy());
  expect((await run.done).stderr).toBe("");
  await until(async () => (await v.depth("dlq")) === 3000);
});
