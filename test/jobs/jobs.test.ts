import { describe, expect, onTestFinished, test } from "vitest";
import { lettersOfAction, listActions } from "../../src/archive/actions.js";
import { changeLetters } from "../../src/archive/discard.js";
import { editLetter } from "../../src/archive/edit.js";
import { getLetter } from "../../src/archive/read.js";
import { LazaretError } from "../../src/errors.js";
import { defineQueue, PermanentError } from "../../src/index.js";
import { Jobs } from "../../src/jobs/jobs.js";
import { JobRunner } from "../../src/jobs/runner.js";
import { Archiver } from "../../src/operations/archiver/archiver.js";
import { built, startNode } from "../support/child.js";
import { client, ids, latch } from "../support/client.js";
import { ledger } from "../support/ledger.js";
import { proxy } from "../support/proxy.js";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";
import { scene } from "./support.js";

describe("from the archive", () => {
  test("the selection is frozen, an edit is sent, a discard is skipped, and the log says which went", async () => {
    const s = await scene();
    await s.archived("q", ids(5));
    const jobs = s.service();
    const { id, plan } = await jobs.planned();
    expect(plan).toMatchObject({ sendable: 5, report: { destinations: [{ queue: "q", selected: 5 }] } });
    expect([plan.canaries[0].waitMs, await s.v.depth("q"), await s.log()]).toEqual([10_000, 0, []]);

    const [edited, discarded] = await s.letters("open");
    await s.archived("q", ["late"]);
    await editLetter(s.archive, edited, { body: Buffer.from("mended") }, "bob");
    await changeLetters(s.archive, "discard", [discarded], { actor: "bob" });
    const changes = new Set<string>();
    jobs.onChange((changed) => changes.add(changed));
    await jobs.as("cy").start(id, {});
    const { state, report } = await jobs.ended(id);
    expect([state, [...changes]]).toEqual(["done", [id]]);
    expect(report).toMatchObject({ replayed: 4, skipped: 1, reasons: [{ reason: "gone" }] });

    const sent = await s.v.drain("q");
    expect(sent.map(({ properties }) => properties.messageId)).toEqual(["0", "2", "3", "4"]);
    const kept = await getLetter(s.archive, edited);
    expect([String(sent[0].content), String(kept.original.body), kept.state]).toEqual([
      "mended",
      '{"id":"0"}',
      "replayed",
    ]);
    expect((await s.log()).slice(2)).toEqual(["cy replay 4", "lazaret replay-ended 0"]);
    const action = (await listActions(s.archive)).actions[1];
    expect((await lettersOfAction(s.archive, action.id)).letters.map((l) => l.messageId)).toEqual(["0", "2", "3", "4"]);
    const page = await jobs.messages(id, { limit: 2 });
    expect(page.messages.map(({ outcome }) => outcome)).toEqual(["replayed", "skipped"]);
    expect((await jobs.messages(id, { cursor: page.cursor })).messages).toHaveLength(3);
    await expect(jobs.as("cy").start(id, {})).rejects.toThrow("is done, so it cannot be started");
  });

  test("ids select only open letters of the queue, and a letter that cannot go stays open", async () => {
    const s = await scene();
    await s.archived("q", ids(3));
    await s.archived("deleted", ["lost"]);
    await s.v.ch.deleteQueue("deleted");
    const [, second, , homeless] = await s.letters("open");
    const jobs = s.service();
    const job = await jobs.ended(await jobs.started({ selection: { ids: [homeless, second, second, "999"] } }));
    expect(job.report).toMatchObject({ selected: 2, replayed: 1, failed: 1 });
    expect(job.plan.report.warnings).toEqual([expect.stringContaining("not open")]);
    expect([await s.arrived("q"), await s.letters("replayed")]).toEqual([["1"], [second]]);
    const { state, history } = await getLetter(s.archive, homeless);
    expect([state, history.at(-1)]).toMatchObject(["open", { kind: "replay-failed", note: "unreachable" }]);

    const request = { ...s.place, from: "archive" as const };
    for (const selection of [{ ids: [] }, { ids: ["x"] }, { where: "((" }]) {
      await expect(jobs.plan({ ...request, selection })).rejects.toMatchObject({ code: "INVALID_INPUT" });
    }
    await expect(jobs.get("999")).rejects.toMatchObject({ code: "NOT_FOUND" });
  });

  slowTest("two instances and a command that overlap send each letter once", async () => {
    const s = await scene();
    await s.archived("q", ids(600));
    const [a, b] = [s.service(), s.service()];
    const plans = [await a.planned({ rate: 200 }), await b.planned({ rate: 200 })];
    const command = s.replay("--yes", "--rate", "200");
    await until(() => s.v.depth("q"));
    await Promise.all([a.start(plans[0].id, {}), b.as("bob").start(plans[1].id, {})]);
    const reports = [
      (await command.done).json,
      (await a.ended(plans[0].id)).report,
      (await a.ended(plans[1].id)).report,
    ];
    expect(reports.reduce((sum, { replayed }) => sum + replayed, 0)).toBe(600);
    for (const { replayed, skipped } of reports) expect(replayed + skipped).toBe(600);
    expect((await s.arrived("q")).sort()).toEqual(ids(600).sort());
    expect([a.errors, b.errors]).toEqual([[], []]);
  });

  test("it stops when too many die again, and lists them", async () => {
    const s = await scene();
    await s.archived("q", ids(200));
    const archiver = new Archiver(s.archive, s.broker, "dlq");
    archiver.start();
    onTestFinished(() => archiver.close());
    await s.consume("q", () => true);
    const jobs = s.service();
    const { id, state, problem, report } = await jobs.ended(await jobs.started({}, { rate: 20, maxDeaths: 3 }));
    expect([state, problem]).toEqual(["stopped", expect.stringContaining("have died again")]);
    await jobs.when(id, ({ diedAgain }) => diedAgain === report.replayed);
    const [first] = (await jobs.messages(id, { diedAgain: true })).messages;
    expect(await getLetter(s.archive, first.diedAgainAs)).toMatchObject({ earlierId: first.id, state: "open" });
    expect(await s.letters("open")).toHaveLength(200);
  });
});

describe.each(["archive", "queue"] as const)("from the %s", (from) => {
  async function filled(count: number) {
    const s = await scene();
    await (from === "archive" ? s.archived : s.kill)("q", ids(count));
    const left = async () => (from === "archive" ? (await s.letters("open")).length : s.v.depth("dlq"));
    return { ...s, left };
  }

  test("pause, resume in another instance, and cancel", async () => {
    const s = await filled(10);
    const first = s.service();
    // Each stretch sends one message at once, and the next a minute later.
    const id = await first.started({ from }, { rate: 1 / 60 });
    await first.when(id, ({ progress }) => progress.done === 1);
    await first.as("bob").pause(id);
    await first.close();
    expect([(await first.get(id)).state, await s.left()]).toEqual(["paused", 9]);
    const second = s.service();
    await second.as("cy").resume(id);
    await second.when(id, ({ progress }) => progress.done === 2);
    await second.as("di").cancel(id);
    expect(await second.ended(id)).toMatchObject({ state: "cancelled", report: { replayed: 2, skipped: 8 } });
    expect([await s.arrived("q"), await s.left()]).toEqual([["0", "1"], 8]);
    expect(await s.log()).toEqual([
      ...["ann replay 2", "bob replay-paused 0", "cy replay-resumed 0"],
      ...["di replay-cancelled 0", "lazaret replay-ended 0"],
    ]);
    expect((await second.list()).jobs.map((job) => job.id)).toEqual([id]);
  });

  test("a broker outage is waited out", async () => {
    const s = await filled(200);
    const line = await proxy(s.v.url);
    const jobs = s.service(line.url);
    const id = await jobs.started({ from }, { rate: 100 });
    await until(() => s.v.depth("q"));
    line.refuse();
    line.cut();
    await until(() => line.refused() > 1);
    expect((await jobs.when(id, ({ problem }) => problem)).state).toBe("running");
    line.resume();
    const { state, problem, report } = await jobs.ended(id);
    expect([state, problem, report.failed]).toEqual(["done", null, 0]);
    expect(new Set(await s.arrived("q")).size).toBe(200);
  });

  test("an archive that cannot be written stops the sending until it can", async () => {
    const s = await filled(100);
    const jobs = s.service();
    const { write } = s.archive;
    const id = await jobs.started({ from }, { rate: 50 });
    await until(() => s.v.depth("q"));
    let refused = 0;
    s.archive.write = async () => {
      refused++;
      throw new LazaretError("UNREACHABLE", "The disk is full.");
    };
    await until(() => refused > 3);
    expect(await s.v.depth("q")).toBeLessThan(100);
    s.archive.write = write;
    expect(await jobs.ended(id)).toMatchObject({ state: "done", report: { replayed: 100 } });
    expect((await s.arrived("q")).sort()).toEqual(ids(100).sort());
  });

  test("only the group whose canary passes goes on, at a rate too", async () => {
    const s = await scene();
    await s.kill("fixed", ids(4));
    await s.kill("broken", ids(4));
    if (from === "archive") await s.drain();
    const [fixed, broken] = [await s.consume("fixed"), await s.consume("broken", () => true)];
    const jobs = s.service();
    const job = await jobs.ended(await jobs.started({ from }, { canary: true, canaryWaitMs: 1000, rate: 100 }));
    expect(job.canaries.map(({ verdict }) => verdict)).toEqual(["no-death-seen", "died-again"]);
    expect(job).toMatchObject({ diedAgain: 1, report: { replayed: 5, reasons: [{ reason: "canary", count: 3 }] } });
    await until(() => fixed.seen.length === 4);
    expect(broken.seen).toEqual(["0"]);
  });
});

describe("canaries from the archive", () => {
  test("a group that could not be sent when it was planned does not go without a canary", async () => {
    const s = await scene();
    await s.archived("q", ids(3));
    await s.v.ch.deleteQueue("q");
    const jobs = s.service();
    const { id } = await jobs.planned();
    await s.v.ch.assertQueue("q");
    await jobs.start(id, { canary: true });
    expect((await jobs.ended(id)).report).toMatchObject({ replayed: 0, reasons: [{ reason: "canary", count: 3 }] });
    expect(await s.v.depth("q")).toBe(0);
  });

  test("a second death is seen while an archiver drains the DLQ, and a canary that has gone is replaced", async () => {
    const s = await scene();
    await s.archived("q", ids(5));
    const archiver = new Archiver(s.archive, s.broker, "dlq");
    archiver.start();
    onTestFinished(() => archiver.close());
    await until(() => archiver.status().state === "consuming");
    const consumer = await s.consume("q", () => true);
    const jobs = s.service();
    const { id } = await jobs.planned({ canary: true, canaryWaitMs: 3_600_000 });
    await changeLetters(s.archive, "discard", (await s.letters("open")).slice(0, 1), { actor: "bob" });
    await jobs.start(id, {});
    const { report, canaries } = await jobs.ended(id);
    expect(report).toMatchObject({ canary: "died-again", replayed: 1, skipped: 4 });
    expect([consumer.seen, canaries[0].messageId]).toEqual([["1"], "1"]);
  });
});

describe("after kill -9", () => {
  /** Starts a job that only a child process runs. `kill` ends that process. */
  async function inChild(s: Awaited<ReturnType<typeof scene>>, pace: Parameters<Jobs["start"]>[1]) {
    const idle = new Jobs(new JobRunner({ archive: s.archive, brokers: new Map([[s.v.name, s.broker]]) }), {
      name: "ann",
      role: "operator",
    });
    const { id } = await idle.plan({ ...s.place, from: "archive", selection: {} });
    await idle.start(id, pace);
    const { child, done } = startNode([`${import.meta.dirname}/service.mjs`, built(), s.db, s.v.name, s.v.url]);
    return { id, get: () => idle.get(id), kill: () => child.kill("SIGKILL") && done };
  }

  test("the next instance goes on, and nothing is lost or stuck", async () => {
    const s = await scene();
    await s.archived("q", ids(400));
    const { id, kill } = await inChild(s, { rate: 200 });
    // With nothing known of the target's policies, the first letters stay claimed to the end.
    await until(async () => (await s.v.depth("q")) > 20);
    await kill();
    expect((await s.letters("replaying")).length).toBeGreaterThan(0);
    expect(await s.service().ended(id)).toMatchObject({ state: "done", report: { replayed: 400 } });
    const counted = ledger(ids(400));
    for (const messageId of await s.arrived("q")) counted.seen(messageId);
    expect([counted.lost(), await s.letters("replaying")]).toEqual([[], []]);
    expect(await s.log()).toEqual(["ann replay 400", "lazaret replay-interrupted 0", "lazaret replay-ended 0"]);
  });

  test.each([
    ["succeeded", 3],
    ["died-again", 1],
  ])("a canary that %s while nobody watched decides for the rest", async (verdict, replayed) => {
    const s = await scene();
    const c = await client(s.v.url);
    const decided = latch();
    const replays: unknown[] = [];
    const queue = defineQueue({ name: "q", retry: { delays: [] }, deadLetter: { queue: "dlq" } });
    await s.v.ch.deleteQueue("dlq");
    const consumer = await c.consume(queue, async ({ body }, context) => {
      if (context.replays === 0) throw new PermanentError("broken");
      replays.push(body);
      await decided.opened;
      if (verdict === "died-again") throw new PermanentError("broken");
    });
    for (const body of ids(3)) await c.publish({ routingKey: "q", body });
    await until(async () => (await s.v.depth("dlq")) === 3);
    await s.drain();

    const { id, get, kill } = await inChild(s, { canary: true, canaryWaitMs: 3_600_000 });
    await until(async () => (await get()).canaries[0].deadline > Date.now());
    await kill();
    decided.open();
    await until(async () => consumer.stats().handled + (await s.v.depth("dlq")) === 1);
    expect((await s.service().ended(id)).report).toMatchObject({ canary: verdict, replayed });
    await until(() => replays.length === replayed);
    const queues = await s.v.api("GET", `/queues/${s.v.name}`);
    expect(queues.filter(({ name }) => name.startsWith("lazaret.canary."))).toEqual([]);
  });
});
