import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { listActions } from "../../src/archive/actions.js";
import { openArchive } from "../../src/archive/database.js";
import { openOperations } from "../../src/operations-api.js";
import { drainIds, ids, park, shop } from "../operations/fixtures.js";
import { service } from "../server/service.js";
import { cli } from "../support/cli.js";
import { tempFolder } from "../support/folder.js";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";

const queue = "dlq";

async function prepared() {
  const v = await vhost();
  await shop(v);
  await park(v, ids(4));
  const folder = tempFolder();
  const [db, config] = [join(folder, "a.db"), join(folder, "lazaret.yaml")];
  writeFileSync(config, "requireReason: [{ queues: [dlq] }]");
  const archive = await openArchive(db);
  onTestFinished(() => archive.close());
  const log = async () =>
    (await listActions(archive)).actions
      .filter(({ actor }) => actor !== "lazaret")
      .map(({ kind, count, reason }) => [kind, count, reason])
      .reverse();
  return { v, folder, db, config, log };
}

slowTest("each command refuses a change without a required reason, and logs it with one", async () => {
  const { v, folder, db, config, log } = await prepared();
  const run = (...args: string[]) =>
    cli([...args, "--config", config, "--json"], { url: v.url, managementUrl: v.managementUrl, cwd: folder });
  async function change(...args: string[]) {
    const refused = await run(...args, "--yes");
    expect([refused.code, refused.json.error.message]).toEqual([2, expect.stringContaining("--reason")]);
    const done = await run(...args, "--yes", "--reason", args[0]);
    expect(done.code, done.stdout).toBe(0);
    return done.json;
  }
  await run("export", queue, "--log", db, "--out", join(folder, "all"));
  await change("discard", queue, "--limit", "2", "--log", db, "--out", join(folder, "gone"));
  await change("import", join(folder, "gone"), "--log", db);
  await change("replay", queue, "--limit", "1", "--log", db);
  const unlogged = await run("replay", queue, "--limit", "1", "--yes", "--reason", "lost");
  expect(unlogged.stderr).toContain("The reason was not recorded");
  await run("archive", queue, "--db", db);
  const { actionId } = await change("discard", queue, "--archived", "--db", db);
  await change("undo", actionId, "--db", db);
  await change("replay", queue, "--archived", "--db", db);
  expect((await drainIds(v, "work")).sort()).toEqual(ids(4));
  expect(await log()).toEqual([
    ["export", 4, null],
    ["discard-from-queue", 2, "discard"],
    ["import", 2, "import"],
    ["replay", 1, "replay"],
    ["archive", 2, null],
    ["discard", 2, "discard"],
    ["undo", 2, "undo"],
    ["replay", 2, "replay"],
  ]);
});

test("a program gives its reason with each call", async () => {
  const { v, db, config, log } = await prepared();
  const operations = await openOperations({ url: v.url, managementUrl: v.managementUrl, db, config });
  onTestFinished(() => operations.close());
  expect(await operations.replay({ queue, dryRun: true })).toMatchObject({ selected: 4 });
  await operations.replay({ queue, limit: 1, reason: "Fixed" });
  await expect(operations.replay({ queue })).rejects.toThrow("needs a reason");
  await expect(operations.replay({ queue, reason: "x".repeat(1001) })).rejects.toThrow("at most 1000");
  expect([await drainIds(v, "work"), await log()]).toEqual([["m0"], [["replay", 1, "Fixed"]]]);
});

test("a replay is paused and cancelled without a reason, but not resumed", async () => {
  const { v, db, log } = await prepared();
  const settings = { url: v.url, managementUrl: v.managementUrl, db, vhosts: [{ archive: [queue] }] };
  const { operator } = await service({ ...settings, requireReason: [{}] });
  await until(async () => (await operator.get("/api/count", { queue })).selected === 4, "the letters");
  const { id } = await operator.post("/api/jobs", { queue, selection: { all: true }, canary: false, rate: 0.01 });
  await until(async () => (await operator.get(`/api/jobs/${id}`)).state === "planned", "the plan");
  await operator.post(`/api/jobs/${id}/start`, { reason: "Fixed" });
  await operator.post(`/api/jobs/${id}/pause`);
  await expect(operator.post(`/api/jobs/${id}/resume`)).rejects.toThrow("needs a reason");
  await operator.post(`/api/jobs/${id}/resume`, { reason: "Checked" });
  await operator.post(`/api/jobs/${id}/cancel`);
  expect((await log()).map(([kind, , reason]) => [kind, reason])).toEqual([
    ["replay", "Fixed"],
    ["replay-paused", null],
    ["replay-resumed", "Checked"],
    ["replay-cancelled", null],
  ]);
});
