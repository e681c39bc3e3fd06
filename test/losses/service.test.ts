import { expect, test } from "vitest";
import { isFinished } from "../../src/jobs/job.js";
import { archiveQueue } from "../../src/operations/archiver/archive-queue.js";
import { keepInArchive } from "../../src/operations/store/archive.js";
import { scene } from "../jobs/support.js";
import { consume, diedIn, drainIds, filled, ids, park, QUORUM } from "../operations/fixtures.js";
import { service } from "../server/service.js";
import { cli } from "../support/cli.js";
import { replay } from "../support/operations.js";
import { proxy } from "../support/proxy.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";
import { keptIds } from "./run.js";

test("two jobs share a target's room, and the service keeps their copies in its archive", async () => {
  const v = await vhost();
  await v.ch.assertQueue("work", { maxLength: 10 });
  const queues = ["a.dlq", "b.dlq"];
  for (const queue of queues) {
    await v.ch.assertQueue(queue);
    for (const messageId of ids(120, queue))
      v.ch.sendToQueue(queue, Buffer.alloc(0), { messageId, headers: diedIn("work") });
  }
  await v.ch.waitForConfirms();
  const { seen } = await consume(v, "work", { ms: 3 });
  const { operator, db } = await service({ url: v.url, managementUrl: v.managementUrl, vhosts: [{ watch: queues }] });
  const reports = await Promise.all(
    queues.map(async (queue) => {
      const { id } = await operator.post("/api/jobs", { queue, selection: { all: true } });
      await operator.post(`/api/jobs/${id}/start`, { canary: false });
      await until(async () => isFinished((await operator.get(`/api/jobs/${id}`)).state));
      return (await operator.get(`/api/jobs/${id}`)).report;
    }),
  );
  const warnings = expect.arrayContaining([expect.stringContaining("kept in the archive")]);
  expect(reports).toMatchObject(Array(2).fill({ replayed: 120, warnings }));
  await until(() => new Set(seen).size === 240, "every message", 10_000);
  const { stdout } = await cli(["export", "a.dlq", "--archived", "--state", "replayed", "--db", db], v);
  expect(
    stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).properties.messageId),
  ).toEqual(ids(120, "a.dlq"));
  expect(await keptIds(v)).toEqual([]);
});

test("a message whose copy was kept, and that stayed, is open once its queue is archived", async () => {
  const s = await scene();
  await s.v.ch.assertQueue("work", { maxLength: 1 });
  await park(s.v, ids(3));
  await replay({ ...s.broker, keep: keepInArchive(s.archive) }, { queue: "dlq", roomTimeoutMs: 100 });
  await filled(s.v, "dlq", 2);
  expect(await archiveQueue(s.archive, s.broker, "dlq")).toMatchObject({ archived: 2, merged: 0 });
  expect([(await s.letters("open")).length, (await s.letters("replayed")).length]).toEqual([2, 3]);
});

test("a job whose link keeps breaking at one message ends before that message's last delivery", async () => {
  const s = await scene();
  await s.v.ch.deleteQueue("dlq");
  await s.v.ch.assertQueue("dlq", { arguments: { ...QUORUM, "x-delivery-limit": 8 } });
  await s.v.ch.assertQueue("work");
  s.v.ch.sendToQueue("dlq", Buffer.alloc(2 ** 21), { messageId: "large", headers: diedIn("work") });
  await park(s.v, ids(5));
  const link = await proxy(s.v.url);
  const jobs = s.service(link.url);
  const { id } = await jobs.planned({ from: "queue" });
  link.breakAfter(2 ** 20);
  await jobs.start(id, {});
  expect(await jobs.ended(id)).toMatchObject({ state: "failed", problem: expect.stringContaining("breaking off") });
  await filled(s.v, "dlq", 6);
  expect((await drainIds(s.v, "dlq")).sort()).toEqual(["large", ...ids(5)]);
});
