import { expect, inject, onTestFinished, test } from "vitest";
import { readApproval, saveApproval } from "../../src/archive/approvals.js";
import { openArchive } from "../../src/archive/database.js";
import { newDeliveryRun, storeLetters } from "../../src/archive/ingest/ingest.js";
import { applyRetention } from "../../src/archive/retention.js";
import { Approvals } from "../../src/jobs/approvals/approvals.js";
import { JobRunner } from "../../src/jobs/runner.js";
import { Operations } from "../../src/operations/operations.js";
import { configSchema } from "../../src/server/config/config.js";
import { receiver } from "../alerts/fixtures.js";
import { wire } from "../server/letters.js";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";
import { company, queue, waits } from "./people.js";

const place = { vhost: "shop", queue };
const letters = (count: number) => Array.from({ length: count }, (_, n) => wire({ n, card: "4111" }));
const discard = (who, selection: object = { all: true }, reason?: string) =>
  who.call("POST", "/api/discards", { queue, selection, reason });
const edit = (who, id: string, text: string) => who.call("POST", `/api/messages/${id}/edit`, { body: { text } });
const openIds = async (who) => (await who.get("/api/messages", { queue })).messages.map(({ id }) => id).sort();

async function opened(db: string) {
  const archive = await openArchive(db);
  onTestFinished(() => archive.close());
  return archive;
}

test("a discard waits, takes only its frozen messages, and is logged with both names", async () => {
  const { ann, bob, eve, vic, db } = await company({ letters: letters(3) });
  const id = await waits(discard(ann, { all: true }, "test orders"));
  await storeLetters(await opened(db), newDeliveryRun(place), [{ ...wire("late"), redelivered: false }]);
  expect(await openIds(ann)).toEqual(["1", "2", "3", "4"]);
  expect(await bob.get(`/api/approvals/${id}`)).toMatchObject({ count: 3, mayDecide: true, groups: [{ count: 3 }] });
  expect((await vic.get(`/api/approvals/${id}/messages`)).messages.map(({ id }) => id)).toEqual(["1", "2", "3"]);
  expect(await eve.get("/api/approvals")).toEqual({ approvals: [], waiting: 0, cursor: null });

  await expect(ann.post(`/api/approvals/${id}/approve`)).rejects.toThrow(/^403 .*somebody else/);
  await expect(vic.post(`/api/approvals/${id}/approve`)).rejects.toThrow(/^403/);
  await expect(eve.post(`/api/approvals/${id}/approve`)).rejects.toThrow(/^404 .*no approval/);
  await expect(bob.post(`/api/approvals/${id}/withdraw`)).rejects.toThrow(/^403/);
  const { result } = await bob.post(`/api/approvals/${id}/approve`, { reason: "checked" });
  expect(await openIds(ann)).toEqual(["4"]);
  expect((await vic.get("/api/actions")).actions).toMatchObject([
    {
      id: result.actionId,
      kind: "discard",
      actor: "ann",
      count: 3,
      reason: "test orders",
      detail: { approvedBy: "bob" },
    },
    { kind: "approval-approved", actor: "bob", reason: "checked", detail: { approval: id, requestedBy: "ann" } },
    { kind: "approval-requested", actor: "ann", reason: "test orders", detail: { messages: 3 } },
  ]);
  expect(await ann.post(`/api/discards/${result.actionId}/undo`)).toMatchObject({ count: 3 });
});

test("only a change that a rule names waits, and never a restore", async () => {
  const approvals = [{ queues: ["orders.*"], actions: ["discard"], above: 2 }, { queues: ["emails.*"] }];
  const { ann, bob } = await company({ letters: letters(5), approvals });
  expect(await ann.get("/api/approval-rules", { queue })).toEqual({ replay: null, edit: null, discard: 2 });
  expect((await edit(ann, "1", "mended")).status).toBe(200);
  expect((await discard(ann, { limit: 2 })).json).toMatchObject({ count: 2 });
  await bob.post(`/api/approvals/${await waits(discard(ann))}/approve`);
  expect(await ann.post("/api/restores", { queue, selection: { all: true } })).toMatchObject({ count: 5 });
});

test("an edit and a revert wait, are shown under the reader's masks, and void the other requests", async () => {
  const { ann, bob, vic } = await company({ letters: letters(2), masks: { fields: ["card"] } });
  const id = await waits(edit(ann, "1", '{"n":7,"card":"5500"}'));
  const [rival, both, other] = [
    await waits(edit(bob, "1", "rival")),
    await waits(discard(bob)),
    await waits(discard(bob, { ids: ["2"] })),
  ];
  const { edit: shown } = await bob.get(`/api/approvals/${id}`);
  expect([shown.before.body.text, shown.after.body.text]).toEqual(['{"n":0,"card":"4111"}', '{"n":7,"card":"5500"}']);
  const masked = await vic.get(`/api/approvals/${id}`);
  expect(JSON.parse(masked.edit.after.body.text).n).toBe(7);
  expect(JSON.stringify(masked)).not.toMatch(/4111|5500/);
  expect((await ann.get("/api/messages/1")).edited).toBe(false);

  await bob.post(`/api/approvals/${id}/approve`);
  expect((await ann.get("/api/messages/1")).body.text).toBe(shown.after.body.text);
  await expect(ann.post(`/api/approvals/${rival}/approve`)).rejects.toThrow(/^409 .*Message 1 was edited by ann/);
  expect(await ann.get(`/api/approvals/${both}`)).toMatchObject({ state: "voided", decidedBy: "lazaret" });
  expect(await ann.get("/api/approvals", { state: "waiting" })).toMatchObject({
    waiting: 1,
    approvals: [{ id: other }],
  });

  await bob.post(`/api/approvals/${await waits(ann.call("DELETE", "/api/messages/1/edit"))}/approve`);
  expect((await ann.get("/api/actions")).actions[0]).toMatchObject({ kind: "revert", detail: { approvedBy: "bob" } });
});

test("a request that was rejected, withdrawn or has expired changes nothing, and leaves no content", async () => {
  const { ann, bob, db } = await company({ letters: letters(1) });
  const archive = await opened(db);
  const ids = [await waits(edit(ann, "1", "x")), await waits(discard(ann)), await waits(edit(ann, "1", "y"))];
  await bob.post(`/api/approvals/${ids[0]}/reject`, { reason: "wrong" });
  await ann.post(`/api/approvals/${ids[1]}/withdraw`, { reason: "oops" });
  await archive.write(async (trx) => saveApproval(trx, { ...(await readApproval(trx, Number(ids[2]))), expiresAt: 1 }));
  // Nobody reads it meanwhile, so the service has to notice by itself.
  await until(async () => (await readApproval(archive.db, Number(ids[2]))).isFinished, "the request to expire");
  for (const id of ids) await expect(bob.post(`/api/approvals/${id}/approve`)).rejects.toThrow(/^409/);
  const first = await ann.get("/api/approvals", { limit: 2 });
  const rest = await ann.get("/api/approvals", { cursor: first.cursor });
  expect([...first.approvals, ...rest.approvals]).toMatchObject([
    { state: "expired" },
    { state: "withdrawn", decisionReason: "oops" },
    { state: "rejected", decidedBy: "bob", decisionReason: "wrong" },
  ]);
  expect(await ann.get("/api/messages/1")).toMatchObject({ state: "open", edited: false });
  for (const table of ["approval_edits", "job_items"] as const) {
    expect(await archive.db.selectFrom(table).selectAll().execute()).toEqual([]);
  }
  const waiting = await waits(discard(ann));
  await applyRetention(archive, { logMs: 0 });
  expect((await ann.get("/api/approvals")).approvals).toMatchObject([{ id: waiting }]);
});

test("the team's channel is told of each request and of its end, and nobody is paged", async () => {
  const [team, other, pager] = [await receiver(), await receiver(), await receiver()];
  const channels = [
    { ...team.webhook("team"), queues: ["orders.*"] },
    { ...other.webhook("other"), queues: ["emails.*"] },
    { type: "pagerduty", url: pager.url, routingKey: "0".repeat(32) },
  ];
  const { ann, bob, url } = await company({ letters: letters(1), alerts: { channels, rules: { open: false } } });
  const ids = [await waits(discard(ann, { all: true }, "private")), await waits(edit(ann, "1", "x"))];
  await until(() => team.requests.length === 2, "two alerts");
  await bob.post(`/api/approvals/${ids[1]}/reject`);
  await until(() => team.requests.length === 3, "one to resolve");
  expect(team.told()).toEqual(["firing", "firing", "resolved"].map((event) => `${event} approval ${queue}`));
  expect(team.requests[0].body).toContain("ann asks to discard 1 message");
  expect(team.requests[0].body).not.toContain("private");
  expect(team.requests[2].body).toContain(`${url}/#/approval?id=${ids[1]}`);
  expect([...other.requests, ...pager.requests]).toEqual([]);
});

test("two approvers at once run it once, also on two instances", async () => {
  const one = await company({ letters: letters(600) });
  const two = inject("postgres") ? await company({ db: one.db }) : one;
  const path = `/api/approvals/${await waits(discard(one.ann))}/approve`;
  const answers = await Promise.all([one.bob.call("POST", path), two.cat.call("POST", path)]);
  expect(answers.map(({ status }) => status).sort()).toEqual([200, 409]);
  expect((await one.ann.get("/api/actions")).actions).toMatchObject([
    { kind: "discard", count: 600 },
    { kind: "approval-approved" },
    { kind: "approval-requested" },
  ]);
});

test("a discard whose process ended after the approval is completed, but for a message that has changed", async () => {
  const first = await company({ letters: letters(3) });
  const id = await waits(discard(first.ann));
  await first.close();
  const context = { archive: await opened(first.db), brokers: new Map() };
  const bob = { name: "bob", role: "operator" } as const;
  await new Approvals(new JobRunner(context), bob).approve(id, AbortSignal.abort());
  await new Operations(context, bob).letters.edit("2", () => ({ body: Buffer.from("mended") }));

  const { ann } = await company({ db: first.db });
  await until(async () => (await ann.get(`/api/approvals/${id}`)).result !== null, "the discard to end");
  expect(await openIds(ann)).toEqual(["2"]);
});

test("a change that stores no plan is refused, and so is a rule that could never apply", async () => {
  const { approvals } = configSchema.parse({ approvals: [{ above: 5 }] });
  const operations = new Operations({ brokers: new Map(), approvals }, { name: "ann", role: "operator" });
  const request = { ...place, from: "queue", selection: {} } as const;
  await expect(operations.replay(request)).rejects.toThrow(/can need an approval/);
  await expect(operations.planReplay(request)).rejects.toThrow(/can need an approval/);
  await expect(operations.discard(request, {})).rejects.toThrow(/can need an approval/);
  expect(() => configSchema.parse({ approvals: [{ actions: ["edit"], above: 5 }] })).toThrow(/would never apply/);
});

slowTest(
  "a discard of 200,000 messages is frozen and approved",
  async () => {
    const { ann, bob, db } = await company();
    const archive = await opened(db);
    const batch = letters(2000).map((letter) => ({ ...letter, redelivered: false }));
    for (let n = 0; n < 100; n++) await storeLetters(archive, newDeliveryRun(place), batch);
    const id = await waits(discard(ann));
    expect((await bob.post(`/api/approvals/${id}/approve`)).result.count).toBe(200_000);
    expect(await openIds(ann)).toEqual([]);
  },
  600_000,
);
