import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { listActions } from "../../src/archive/actions.js";
import { openArchive } from "../../src/archive/database.js";
import { archiveQueue } from "../../src/operations/archiver/archive-queue.js";
import { Operations } from "../../src/operations/operations.js";
import { openOperations } from "../../src/operations-api.js";
import { tempFolder } from "../support/folder.js";
import { vhost } from "../support/vhost.js";
import { drainIds, ids, park, shop } from "./fixtures.js";

const queue = "dlq";

async function opened() {
  const v = await vhost();
  await shop(v);
  await park(v, ids(6));
  const folder = tempFolder();
  const db = join(folder, "a.db");
  const archive = await openArchive(db);
  const operations = await openOperations({ url: v.url, managementUrl: v.managementUrl, db, actor: "nightly" });
  onTestFinished(() => operations.close().then(() => archive.close()));
  return { v, archive, operations, file: (name: string) => join(folder, name) };
}

test("a program peeks, exports, discards, replays and audits, and its changes are in the action log", async () => {
  const { v, archive, operations, file } = await opened();
  const seen: unknown[] = [];
  const peeked = await operations.peek({ queue, limit: 2, onMessage: ({ body }) => void seen.push(body.text) });
  expect([peeked.total, peeked.groups[0].count, seen]).toEqual([6, 2, ["m0", "m1"]]);
  expect(await operations.export({ queue, out: file("all") })).toMatchObject({ exported: 6, stopped: null });
  expect(await operations.discard({ queue, search: "m5", out: file("gone") })).toMatchObject({ discarded: 1 });
  expect(JSON.parse(readFileSync(file("gone"), "utf8")).properties.messageId).toBe("m5");
  expect(await operations.replay({ queue, dryRun: true })).toMatchObject({ selected: 5, replayed: 0 });
  expect(await operations.replay({ queue, limit: 2 })).toMatchObject({ replayed: 2 });

  await archiveQueue(archive, { url: v.url }, queue);
  expect(await operations.discard({ queue, archived: true, limit: 1 })).toMatchObject({ discarded: 1, actionId: "4" });
  expect(await operations.replay({ queue, archived: true })).toMatchObject({ replayed: 2 });
  expect(await drainIds(v, "work")).toEqual(["m0", "m1", "m3", "m4"]);
  const log = (await listActions(archive)).actions.filter(({ actor }) => actor === "nightly").reverse();
  expect(log.map(({ kind, count }) => `${kind} ${count}`)).toEqual([
    "export 6",
    "discard-from-queue 1",
    "replay 2",
    "discard 1",
    "replay 2",
  ]);
  expect((await operations.audit()).summary.queues).toBe(2);
});

test("a slip in the options changes nothing, and its error names no flag", async () => {
  const { v, operations, file } = await opened();
  await expect(operations.discard({ queue, wehre: "false", out: file("a") })).rejects.toThrow('no option "wehre"');
  await expect(operations.replay({ queue, group: [] })).rejects.toThrow("at least one id");
  await expect(operations.replay({ queue, to: "work" })).rejects.toThrow('not to "work"');
  await expect(operations.discard({ queue })).rejects.toThrow("needs a file");
  const { reasons } = await operations.replay({ queue, to: { queue: "missing" } });
  expect(reasons).toMatchObject([{ count: 6, detail: expect.stringContaining('the option "to"') }]);
  expect(await drainIds(v, queue)).toEqual(ids(6));
});

test("the entry point itself refuses a viewer's change, and a vhost that the caller may not see", async () => {
  const v = await vhost();
  const brokers = new Map([[v.name, { url: v.url }]]);
  const request = { vhost: v.name, queue, from: "queue", selection: {} } as const;
  const viewer = new Operations({ brokers }, { name: "vi", role: "viewer" });
  await expect(viewer.replay(request)).rejects.toMatchObject({ code: "FORBIDDEN" });
  await expect(viewer.discard(request, {})).rejects.toMatchObject({ code: "FORBIDDEN" });
  const stranger = new Operations({ brokers }, { name: "st", role: "operator", vhosts: ["other"] });
  await expect(stranger.peek(request)).rejects.toThrow(`no vhost "${v.name}"`);
});
