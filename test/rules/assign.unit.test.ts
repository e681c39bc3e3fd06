import { expect, test } from "vitest";
import { listActions } from "../../src/archive/actions.js";
import { applyRetention } from "../../src/archive/retention.js";
import { LAZARET } from "../../src/auth/caller.js";
import { isOutage } from "../../src/jobs/rules/back-off.js";
import { advanceRules } from "../../src/jobs/rules/run.js";
import { letters, message, numbered, opened, PLACE, store } from "../archive/support.js";
import { rulesOn } from "./support.js";

const parked = (id: string, reason: string, error = "Boom") =>
  message(id, { headers: { "lazaret-reason": reason, "lazaret-error-type": error } });

test("the first matching rule owns a letter, and crashes and permanent failures only where they are named", async () => {
  const archive = await opened();
  await store(archive, [
    parked("a", "exhausted", "Slow"),
    parked("b", "exhausted"),
    parked("c", "crash"),
    parked("d", "permanent", "Slow"),
    parked("e", "undecodable"),
  ]);
  const rules = rulesOn(
    archive,
    PLACE,
    { name: "slow", where: 'failure.errorType == "Slow"', delays: ["1h"] },
    { name: "all", delays: ["1h"] },
    { name: "crashes", where: 'failure.reason == "crash"', delays: ["1h"] },
  );
  expect(await rules.dryRun(LAZARET, "all")).toMatchObject({ due: 0, later: 1, scanned: 5 });
  expect(await rules.retrying("/")).toMatchObject([{ count: 3, oldestOtherAt: expect.any(Number) }]);
  expect(await rules.retriedArrivals(PLACE, 0)).toBe(3);
  expect(await rules.retriedArrivals(PLACE, Date.now() + 1)).toBe(0);
  const all = await letters(archive);
  const owners = async (of) => Promise.all(all.map(async (letter) => (await of.ofLetter(letter))?.rule));
  expect(await owners(rules)).toEqual(["slow", "all", "crashes", undefined, undefined]);
  expect((await rules.ofLetter(all[0]))?.nextTryAt).toBe(all[0].archivedAt + 3_600_000);

  const changed = rulesOn(archive, PLACE, { name: "all", delays: ["2h"] });
  await advanceRules(changed.context, () => {});
  expect(await owners(changed)).toEqual(["all", "all", undefined, undefined, undefined]);
});

test("only an operator pauses, a paused rule starts nothing, and alerts count its letters after a while", async () => {
  const archive = await opened();
  await store(archive, [message("a")], Date.now() - 1000);
  const rules = rulesOn(archive, PLACE, { delays: ["100ms"], alertAfter: "1m" });
  await expect(rules.pause({ name: "vic", role: "viewer" }, "again")).rejects.toMatchObject({ code: "FORBIDDEN" });
  expect(await rules.list({ ...LAZARET, vhosts: ["other"] })).toEqual([]);
  await rules.pause({ name: "ann", role: "operator" }, "again");
  await advanceRules(rules.context, () => {});
  expect(await rules.first()).toMatchObject({ state: "paused", jobId: null, counts: { waiting: 1 } });
  expect(await rules.retrying("/")).toMatchObject([{ count: 1, oldestOtherAt: null }]);
  expect(await rules.retrying("/", Date.now() + 61_000)).toMatchObject([{ count: 0 }]);
  expect((await listActions(archive)).actions).toMatchObject([{ actor: "ann", kind: "rule-paused" }]);
});

test("instances that race start one job, and a pause gives its attempts back", async () => {
  const archive = await opened();
  await store(
    archive,
    numbered(600).map((id) => message(id)),
    Date.now() - 1000,
  );
  const rules = rulesOn(archive, PLACE, { delays: ["100ms"] });
  const jobs = [];
  await Promise.all([1, 2, 3].map(() => advanceRules(rules.context, (job) => jobs.push(job))));
  expect(jobs.map((job) => [job.actor, job.request.selection.ids.length])).toEqual([["rule:again", 600]]);
  await rules.pause(LAZARET, "again");
  for (const _step of ["cancel", "end"]) await advanceRules(rules.context, () => {});
  expect(await rules.first()).toMatchObject({ jobId: null, counts: { waiting: 600, retried: 0, givenUp: 0 } });
  expect(await rules.ofLetter((await letters(archive))[0])).toMatchObject({ status: "waiting", attempts: 0 });
});

test("a message's count outlives its letter by 30 days", async () => {
  const archive = await opened();
  await store(archive, [message("a")], Date.now() - 1000);
  const rules = rulesOn(archive, PLACE, { delays: ["100ms"] });
  await advanceRules(rules.context, () => {});
  await applyRetention(archive, { openMs: 0 });
  await store(archive, [message("a"), message("a", { body: "another" })]);
  await rules.retrying("/");
  expect(await Promise.all((await letters(archive)).map((letter) => rules.ofLetter(letter)))).toMatchObject([
    { status: "given-up", attempts: 1 },
    { status: "waiting", attempts: 0 },
  ]);
  await applyRetention(archive, {}, { now: Date.now() + 31 * 86_400_000 });
  expect(await archive.db.selectFrom("rule_letters").select("letter_id").execute()).toHaveLength(2);
});

test("an outage is most of at least 20 replays", () => {
  const replays = (died: number, all: number) => Array.from({ length: all }, (_, n) => n < died);
  expect([replays(19, 19), replays(10, 20), replays(11, 20)].map(isOutage)).toEqual([false, false, true]);
});

test.each([
  [{ queues: ["other"] }, '"other" is not archived'],
  [{ vhost: "shop" }, 'no vhost "shop"'],
  [{ where: "failure.errorTyp == 1" }, "errorTyp"],
  [{ delays: [] }, "at least one delay"],
])("a rule with %j is refused", (entry, problem) => {
  expect(() => rulesOn(undefined, PLACE, { delays: ["1m"], ...entry })).toThrow(problem);
});

test("a rule leaves alone what no route took", async () => {
  const archive = await opened();
  await store(archive, [parked("a", "exhausted"), parked("b", "unmatched")]);
  const rules = rulesOn(archive, PLACE, { name: "all", delays: ["1h"] });
  await advanceRules(rules.context, () => {});
  const owners = (await letters(archive)).map(async (letter) => (await rules.ofLetter(letter))?.rule);
  expect(await Promise.all(owners)).toEqual(["all", undefined]);
});
