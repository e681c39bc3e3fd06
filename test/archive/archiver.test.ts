import { renameSync } from "node:fs";
import { join } from "node:path";
import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import type { Archive } from "../../src/archive/database.js";
import { archiveQueue } from "../../src/operations/archiver/archive-queue.js";
import { Archiver } from "../../src/operations/archiver/archiver.js";
import { resumeStops } from "../../src/operations/archiver/attempts.js";
import { returnsOf } from "../../src/queue/delivery-count.js";
import { built, startNode } from "../support/child.js";
import { cli } from "../support/cli.js";
import { until } from "../support/until.js";
import { type Vhost, vhost } from "../support/vhost.js";
import { fill, letters, messageIds, numbered, opened } from "./support.js";

const QUORUM = { arguments: { "x-queue-type": "quorum" } };
const placeOf = (v: Vhost) => ({ vhost: v.name, queue: "dlq" });
const sortedIds = async (archive: Archive, v: Vhost) => (await messageIds(archive, "open", placeOf(v))).sort();

function started(archive: Archive, v: Vhost) {
  const problems: string[] = [];
  const archiver = new Archiver(archive, v, "dlq", {
    onChange: ({ problem }) => problem && problems.push(`${problem.of}: ${problem.message}`),
  });
  onTestFinished(() => archiver.close());
  archiver.start();
  return { archiver, problems };
}

async function die(archive: Archive, v: Vhost, when: "before" | "after") {
  const script = join(import.meta.dirname, "dying-archiver.mjs");
  expect(await startNode([script, built(), v.url, archive.name, "dlq", when]).done).toMatchObject({
    signal: "SIGKILL",
  });
  await until(async () => (await v.ch.checkQueue("dlq")).consumerCount === 0);
}

test("kills between commit and ack double nothing, also of what was tail-copied in between", async () => {
  const [v, archive] = await Promise.all([vhost(), opened()]);
  await v.ch.assertQueue("dlq", QUORUM);
  await v.ch.assertQueue("work", { messageTtl: 0, deadLetterExchange: "", deadLetterRoutingKey: "dlq" });
  await fill(v, "work", numbered(40));
  await until(async () => (await v.depth("dlq")) === 40);
  for (let kills = 0; kills < 3; kills++) await die(archive, v, "after");
  await until(async () => (await v.depth("dlq")) >= 40);
  expect((await archiveQueue(archive, v, "dlq")).merged).toBeGreaterThan(0);
  expect(await sortedIds(archive, v)).toEqual(numbered(40).sort());
  expect(await v.depth("dlq")).toBe(0);
});

test("restarts stop before the delivery limit, also with --resume left in the command line", async () => {
  const [v, archive] = await Promise.all([vhost(), opened()]);
  await v.ch.assertQueue("dlq", { arguments: { ...QUORUM.arguments, "x-delivery-limit": 8 } });
  await fill(v, "dlq", numbered(20));
  const run = (...flags: string[]) => cli(["archive", "dlq", "--db", archive.name, "--json", ...flags], { url: v.url });
  for (let kills = 0; kills < 2; kills++) await die(archive, v, "before");
  expect(await archiveQueue(archive, v, "dlq")).toMatchObject({
    archived: 0,
    stopped: expect.stringContaining('the option "resume" 1 '),
  });

  await resumeStops(archive, ["1"], { name: "ann", role: "operator" }, () => true);
  await die(archive, v, "before");
  expect((await archiveQueue(archive, v, "dlq")).stopped).toContain('the option "resume" 3 ');
  const stale = await run("--resume", "1");
  expect(stale).toMatchObject({ code: 1, json: { archived: 0, warnings: [expect.stringContaining("did nothing")] } });

  expect(await run("--resume", "3")).toMatchObject({ code: 0 });
  await archiveQueue(archive, v, "dlq");
  expect(await sortedIds(archive, v)).toEqual(numbered(20).sort());
});

test.each([0, 20])("a full disk stops consuming, uses up none of %i deliveries, and is got over", async (limit) => {
  const [v, archive] = await Promise.all([vhost(), opened()]);
  await v.ch.assertQueue("dlq", { arguments: { ...QUORUM.arguments, "x-delivery-limit": limit } });
  const { archiver, problems } = started(archive, v);
  await until(() => archiver.status().state === "consuming");
  await sql`pragma max_page_count = 1`.execute(archive.db);
  await fill(v, "dlq", numbered(60), { bytes: 100_000 });
  await until(() => archiver.status().state === "waiting");
  expect(problems[0]).toMatch(/^archive: .*is full.*stays in "dlq"/);
  await until(async () => (await v.depth("dlq")) === 60);
  expect((await v.ch.checkQueue("dlq")).consumerCount).toBe(0);

  await sql`pragma max_page_count = 100000`.execute(archive.db);
  await until(() => archiver.status().archived === 60);
  expect(await sortedIds(archive, v)).toEqual(numbered(60).sort());
  const stored = await letters(archive, "open", placeOf(v));
  expect(stored.filter(({ message }) => returnsOf(message) > 0).length).toBe(0);
});

test("it waits for a missing queue and for a lost file, and notices the loss while idle", async () => {
  const [v, archive] = await Promise.all([vhost(), opened()]);
  const { archiver, problems } = started(archive, v);
  await until(() => problems.some((problem) => /^broker: There is no queue "dlq"/.test(problem)));
  await v.ch.assertQueue("dlq");
  await fill(v, "dlq", ["a"]);
  await until(() => archiver.status().archived === 1);
  renameSync(archive.name, `${archive.name}.away`);
  await until(() => archiver.status().problem?.of === "archive");
  await fill(v, "dlq", ["b"]);
  expect(await v.ch.checkQueue("dlq")).toMatchObject({ messageCount: 1, consumerCount: 0 });
  renameSync(`${archive.name}.away`, archive.name);
  await until(() => archiver.status().archived === 2);
  expect(await sortedIds(archive, v)).toEqual(["a", "b"]);
});

test("an auto-delete queue outlives its archiving, and identical messages are both kept", async () => {
  const [v, archive] = await Promise.all([vhost(), opened()]);
  await v.ch.assertQueue("dlq", { autoDelete: true });
  await fill(v, "dlq", ["a", "a", "b"]);
  expect(await archiveQueue(archive, v, "dlq")).toMatchObject({ total: 3, archived: 3, stopped: null });
  expect(await v.depth("dlq")).toBe(0);
  expect(await letters(archive, "open", placeOf(v))).toHaveLength(3);
});

test("nothing is taken before a write is proved, or by a user who could not give it back unharmed", async () => {
  const [v, archive] = await Promise.all([vhost(), opened()]);
  await v.ch.assertQueue("dlq", { arguments: { ...QUORUM.arguments, "x-delivery-limit": 20 } });
  await fill(v, "dlq", ["a"]);
  await sql`pragma max_page_count = 1`.execute(archive.db);
  await expect(archiveQueue(archive, v, "dlq")).rejects.toMatchObject({ code: "UNREACHABLE" });
  await sql`pragma max_page_count = 100000`.execute(archive.db);
  const url = await v.user({ write: "^$" });
  await expect(archiveQueue(archive, { url }, "dlq")).rejects.toMatchObject({ code: "UNSAFE" });
  expect(await v.drain("dlq")).toMatchObject([{ fields: { redelivered: false } }]);
});
