import { expect, test } from "vitest";
import { scene } from "../jobs/support.js";
import { cli } from "../support/cli.js";
import { ids } from "../support/client.js";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";

test("a dry run gives the report that the queue gave, and a filter selects what goes", async () => {
  const s = await scene();
  await s.kill("q", ids(6));
  const args = ["--where", "int(body.id) >= 2", "--limit", "3"];
  const onQueue = await cli(["replay", "dlq", "--json", "--dry-run", "--canary", ...args], s.v);
  await s.drain();
  const planned = await s.replay("--dry-run", "--canary", ...args).done;
  expect([planned.code, planned.json]).toEqual([0, onQueue.json]);
  expect(await s.archive.db.selectFrom("job_items").select("position").execute()).toEqual([]);

  const { code, json } = await s.replay("--yes", ...args).done;
  expect([code, json]).toMatchObject([0, { selected: 3, replayed: 3, total: 6, canary: null, stopped: null }]);
  expect(await s.arrived("q")).toEqual(["2", "3", "4"]);
  expect((await s.log())[0]).toMatch(/^cli:.* replay 3$/);
});

test("bad input is exit 2, and a broker that refuses is exit 3", async () => {
  const s = await scene();
  await s.archived("q", ids(2));
  const stranger = new URL(s.v.url);
  stranger.password = "not-the-password";
  const runs = [s.replay(), s.replay("--yes", "--group", "00000000"), s.replay("--yes", "--url", stranger.href)];
  const ends = await Promise.all(runs.map(({ done }) => done));
  expect(ends.map(({ code }) => code)).toEqual([2, 2, 3]);
  expect([await s.letters("open"), await s.log()]).toEqual([["1", "2"], []]);
});

slowTest("Ctrl-C cancels the job, and after kill -9 the next command frees its letters", async () => {
  const s = await scene();
  await s.archived("q", ids(20));
  const slow = s.replay("--yes", "--rate", "1/m");
  await until(() => s.v.depth("q"));
  slow.child.kill("SIGINT");
  expect(await slow.done).toMatchObject({ code: 1, json: { selected: 20, replayed: 1, skipped: 19 } });

  await s.v.ch.assertQueue("full", { maxLength: 1, overflow: "reject-publish" });
  const stuck = s.replay("--yes", "--to", "queue:full");
  await until(async () => (await s.letters("replayed")).length === 2);
  stuck.child.kill("SIGKILL");
  await stuck.done;
  expect(await s.letters("replaying")).toHaveLength(18);

  expect(await s.replay("--yes").done).toMatchObject({ code: 0, json: { replayed: 18 } });
  expect([...(await s.arrived("q")), ...(await s.arrived("full"))].sort()).toEqual(ids(20).sort());
  expect((await s.service().list()).jobs.map(({ state }) => state)).toEqual(["done", "paused", "cancelled"]);
});
