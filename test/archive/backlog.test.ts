import { join } from "node:path";
import { Worker } from "node:worker_threads";
import { expect, onTestFinished, test, vi } from "vitest";
import { archiveQueue } from "../../src/operations/archiver/archive-queue.js";
import { built, startNode } from "../support/child.js";
import { tempFolder } from "../support/folder.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";
import { fill, messageIds, numbered, opened } from "./support.js";

test("when SQLite's thread dies in a backlog, nothing is lost or doubled, also of what was decoded ahead", async () => {
  const [v, archive] = await Promise.all([vhost(), opened()]);
  const ids = numbered(2000);
  await v.ch.assertQueue("dlq");
  await fill(v, "dlq", ids);
  const post = Worker.prototype.postMessage;
  let commits = 0;
  const spy = vi.spyOn(Worker.prototype, "postMessage").mockImplementation(function (this: Worker, value, transfer) {
    if (value?.sql === "commit" && ++commits === 2) void this.terminate();
    else post.call(this, value, transfer);
  });
  onTestFinished(() => spy.mockRestore());
  const stored = () => messageIds(archive, "open", { vhost: v.name, queue: "dlq" });

  await expect(archiveQueue(archive, v, "dlq")).rejects.toThrow(/the thread that writes to it has ended/);
  const left = ids.length - (await stored()).length;
  await until(async () => (await v.depth("dlq")) === left);
  expect(await archiveQueue(archive, v, "dlq")).toMatchObject({ archived: left, merged: 0, stopped: null });
  expect((await stored()).sort()).toEqual(ids.sort());
  expect(await v.depth("dlq")).toBe(0);
});

test("a process can exit with its own code while SQLite's thread runs a statement", async () => {
  const script = join(import.meta.dirname, "exiting-writer.mjs");
  expect(await startNode([script, built(), join(tempFolder(), "lazaret.db")]).done).toMatchObject({ code: 7 });
});
