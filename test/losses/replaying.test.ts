import { mkdirSync, readdirSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { isAtLeast } from "../../src/topology/effective.js";
import { consume, diedIn, drainIds, filled, ids, managed, park, QUORUM, take } from "../operations/fixtures.js";
import { sharedBroker } from "../support/broker.js";
import { cli } from "../support/cli.js";
import { tempFolder } from "../support/folder.js";
import { replay } from "../support/operations.js";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";
import { keptIds } from "./run.js";

/** `work` has no dead-letter exchange, so whatever it drops is lost. */
async function target(args: object, count = 0) {
  const v = await vhost();
  await v.ch.assertQueue("work", { arguments: args });
  await v.ch.assertQueue("dlq");
  await park(v, ids(count));
  return v;
}

async function expectAllHandled(seen: string[], all: string[]) {
  await until(() => new Set(seen).size === all.length, "every message", 10_000).catch(() => {});
  expect(seen.toSorted()).toEqual(all.toSorted());
}

describe("a target's free room is shared", () => {
  test("by the exchanges that lead to it", async () => {
    const v = await target({ "x-max-length": 20 });
    const exchanges = ["a", "b", "c"];
    for (const exchange of exchanges) {
      await v.ch.assertExchange(exchange, "fanout");
      await v.ch.bindQueue("work", exchange, "");
    }
    for (const [index, id] of ids(240).entries()) {
      const headers = { "x-death": [{ ...diedIn("work")["x-death"][0], exchange: exchanges[index % 3] }] };
      await park(v, [id], "work", { headers });
    }
    const { seen } = await consume(v, "work", { ms: 3 });
    expect((await replay(managed(v), { queue: "dlq", to: "original" })).replayed).toBe(240);
    await expectAllHandled(seen, ids(240));
  });

  slowTest.each(["one process", "two processes"])("by two replays in %s", async (where) => {
    const v = await target({ "x-max-length": 20 }, 300);
    await v.ch.assertQueue("dlq2");
    for (const messageId of ids(300, "n"))
      v.ch.sendToQueue("dlq2", Buffer.alloc(0), { messageId, headers: diedIn("work") });
    await v.ch.waitForConfirms();
    const { seen } = await consume(v, "work", { ms: 3 });
    // This user may not declare the lock, which leaves the order within the process.
    const broker = managed(v, await v.user({ configure: "^dlq|^work$" }));
    const run = async (queue: string) =>
      where === "one process" ? replay(broker, { queue }) : (await cli(["replay", queue, "--yes", "--json"], v)).json;
    expect(await Promise.all(["dlq", "dlq2"].map(run))).toMatchObject([{ replayed: 300 }, { replayed: 300 }]);
    await expectAllHandled(seen, [...ids(300), ...ids(300, "n")]);
  });
});

test("copies of low priority do not expire behind later ones", async () => {
  const v = await target({ "x-max-priority": 9, "x-message-ttl": 1000 });
  for (const [index, id] of ids(400).entries()) await park(v, [id], "work", { priority: index % 20 === 0 ? 0 : 9 });
  const { seen } = await consume(v, "work", { ms: 8 });
  await replay(managed(v), { queue: "dlq" });
  await filled(v, "work", 0);
  const stayed = await drainIds(v, "dlq");
  await until(() => new Set([...seen, ...stayed]).size === 400, "every message", 5000);
  expect(seen.length).toBeGreaterThan(stayed.length);
});

test.runIf(isAtLeast(sharedBroker().version, 4, 3)).each(["with", "without"])(
  "a limited target that holds returned messages back gets none, %s the management API",
  async (api) => {
    const retry = { "x-delayed-retry-type": "all", "x-delayed-retry-min": 60_000, "x-delayed-retry-max": 60_000 };
    const v = await target({ ...QUORUM, ...retry, "x-max-length": 10 }, 30);
    for (const messageId of ids(8, "held")) {
      v.ch.sendToQueue("work", Buffer.alloc(0), { messageId });
      v.ch.nack(await take(v, "work"));
    }
    const report = await replay(api === "with" ? managed(v) : { url: v.url }, { queue: "dlq" });
    expect(report).toMatchObject({ replayed: 0, reasons: [{ detail: expect.stringContaining("reject-publish") }] });
    expect(await drainIds(v, "dlq")).toEqual(ids(30));
  },
);

slowTest(
  "300 targets need no more channels than a strict broker allows",
  async () => {
    const v = await target({});
    for (const queue of ids(300, "q")) {
      await v.ch.assertQueue(queue);
      v.ch.sendToQueue("dlq", Buffer.alloc(0), { headers: diedIn(queue) });
    }
    await v.ch.waitForConfirms();
    expect((await replay(managed(v, `${v.url}?channelMax=128`), { queue: "dlq" })).replayed).toBe(300);
  },
  180_000,
);

test("a replay warns once of messages that came over AMQP 1.0", async () => {
  const v = await target({});
  await park(v, ids(2), "work", { type: "amqp-1.0" });
  expect((await replay(managed(v), { queue: "dlq" })).warnings).toEqual([expect.stringContaining("AMQP 1.0")]);
});

describe("a kept file", () => {
  const filesIn = (state: string) =>
    readdirSync(join(state, "lazaret/kept")).map((name) => join(state, "lazaret/kept", name));

  test("is named, is private, and puts back what the target lost", async () => {
    const v = await target({ "x-max-length": 100 }, 30);
    const state = tempFolder();
    const { code, stderr } = await cli(["replay", "dlq", "--yes"], { ...v, env: { XDG_STATE_HOME: state } });
    const [file] = filesIn(state);
    expect([code, stderr.split(file).length - 1]).toEqual([0, 2]);
    expect([statSync(file).mode & 0o777, statSync(join(file, "..")).mode & 0o777]).toEqual([0o600, 0o700]);

    await v.ch.purgeQueue("work");
    expect((await cli(["import", file, "--yes", "--json"], v)).json).toMatchObject({ imported: 30, incomplete: false });
    expect((await replay(managed(v), { queue: "dlq" })).destinations).toMatchObject([{ queue: "work", replayed: 30 }]);
  });

  test.each([
    ["has no limits", {}, "with", 0],
    ["dead-letters what it pushes out", { "x-max-length": 9, "x-dead-letter-exchange": "amq.fanout" }, "with", 0],
    ["refuses when it is full", { "x-max-length": 9, "x-overflow": "reject-publish" }, "with", 0],
    ["is deleted when unused", { "x-expires": 600_000 }, "with", 3],
    ["has an argument that is not understood", { "x-message-deduplication": true }, "with", 3],
    ["has no limits", {}, "without", 3],
  ])("for a target that %s (%o), %s the management API, holds %i", async (_, args, api, count) => {
    const v = await target(args, 3);
    expect((await replay(api === "with" ? managed(v) : { url: v.url }, { queue: "dlq" })).replayed).toBe(3);
    expect(await keptIds(v)).toEqual(ids(count));
  });

  test("is not written with --no-keep, and is not needed where it cannot be written", async () => {
    const v = await target({}, 6);
    const off = await cli(["replay", "dlq", "--yes", "--limit", "3", "--no-keep"], { url: v.url });
    expect([off.code, await keptIds(v)]).toEqual([0, []]);

    const notFolder = join(tempFolder(), "file");
    writeFileSync(notFolder, "");
    const { code, stderr } = await cli(["replay", "dlq", "--yes"], { url: v.url, env: { XDG_STATE_HOME: notFolder } });
    expect([code, stderr]).toEqual([0, expect.stringContaining("goes on without keeping a copy")]);
    expect(await drainIds(v, "work")).toEqual(ids(6));
  });

  test("is removed after 14 days, and nothing else in its folder is", async () => {
    const v = await target({});
    const state = tempFolder();
    mkdirSync(join(state, "lazaret/kept"), { recursive: true });
    const days = { "a-kept-1.ndjson": 13, "b-kept-1.ndjson": 15, "notes.txt": 15 };
    for (const [name, age] of Object.entries(days)) {
      const path = join(state, "lazaret/kept", name);
      writeFileSync(path, "");
      utimesSync(path, new Date(), new Date(Date.now() - age * 86_400_000));
    }
    await cli(["peek", "dlq"], { ...v, env: { XDG_STATE_HOME: state } });
    expect(readdirSync(join(state, "lazaret/kept"))).toEqual(["a-kept-1.ndjson", "notes.txt"]);
  });
});
