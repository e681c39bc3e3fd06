import { expect, onTestFinished, test } from "vitest";
import { openArchive } from "../../src/archive/database.js";
import { removeOldJobs } from "../../src/jobs/remove.js";
import { parked } from "../server/letters.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";
import { company, queue, waits } from "./people.js";

/** The messages "a", "b" and "c" are dead, and a replay of more than one waits. */
async function shop(keep: "archive" | "watch", settings: object = {}) {
  const v = await vhost();
  await v.ch.assertQueue(queue);
  await v.ch.assertQueue("orders", { deadLetterExchange: "", deadLetterRoutingKey: queue });
  const park = async (...ids: string[]): Promise<void> => {
    for (const messageId of ids) v.ch.sendToQueue(queue, Buffer.from("{}"), { messageId, headers: parked() });
    await v.ch.waitForConfirms();
  };
  await park("a", "b", "c");
  const approvals = [{ actions: ["replay"], above: 1 }];
  const { url, managementUrl } = v;
  const s = await company({ url, managementUrl, vhosts: [{ [keep]: [queue] }], approvals, ...settings });
  const archived = (count: number) =>
    until(async () => (await s.ann.get("/api/messages", { queue })).messages.length === count, "the archiver");
  if (keep === "archive") await archived(3);
  const plan = async (selection: object = { all: true }): Promise<string> =>
    (await s.ann.post("/api/jobs", { queue, selection, canary: false })).id;
  const start = (job: string, body: object = {}) => s.ann.call("POST", `/api/jobs/${job}/start`, body);
  const reaches = (job: string, state: string) =>
    until(async () => (await s.ann.get(`/api/jobs/${job}`)).state === state, `the job to be ${state}`);
  const sent = async (): Promise<string[]> => {
    const message = await v.ch.get("orders", { noAck: true });
    return message ? [message.properties.messageId, ...(await sent())] : [];
  };
  return { ...s, park, archived, plan, start, reaches, sent };
}

test.for(["archive", "watch"] as const)("a replay (%s) runs only once approved, as it was frozen", async (keep) => {
  const s = await shop(keep);
  // It is started while it is still planning.
  const job = await s.plan();
  const first = await waits(s.start(job, { rate: 1000 }));
  expect(await waits(s.start(job, { rate: 1000 }))).toBe(first);
  const id = await waits(s.start(job, { rate: 500 }));
  await expect(s.bob.post(`/api/approvals/${first}/approve`)).rejects.toThrow(/^409 .*other options/);
  await expect(s.ann.post(`/api/jobs/${job}/resume`)).rejects.toThrow(/^400/);
  await s.park("late");
  if (keep === "archive") await s.archived(4);

  const archive = await openArchive(s.db);
  onTestFinished(() => archive.close());
  await archive.write((trx) => trx.updateTable("jobs").set({ created_at: 1 }).execute());
  await removeOldJobs(archive);
  expect(await s.sent()).toEqual([]);

  expect((await s.dan.get(`/api/approvals/${id}`)).mayDecide).toBe(false);
  await expect(s.dan.post(`/api/approvals/${id}/approve`)).rejects.toThrow(/^403/);
  await s.cat.post(`/api/approvals/${id}/approve`);
  await s.reaches(job, "done");
  expect(await s.sent()).toEqual(["a", "b", "c"]);
  const { actions } = await s.ann.get("/api/actions");
  expect(actions.filter(({ kind }) => kind === "replay")).toMatchObject([
    { actor: "ann", count: 3, detail: { approvedBy: "cat", rate: 500 } },
  ]);
});

test("a cancel, an edit or another replay voids it, and a stale plan cannot be asked for", async () => {
  const s = await shop("archive");
  const causeOf = async (id: string) => (await s.bob.get(`/api/approvals/${id}`)).decisionReason;
  const [cancelled, edited] = [await s.plan(), await s.plan()];
  const ids = [await waits(s.start(cancelled)), await waits(s.start(edited))];
  await s.bob.post(`/api/jobs/${cancelled}/cancel`);
  await s.bob.post("/api/messages/2/edit", { body: { text: "changed" } });
  expect(await causeOf(ids[0])).toBe(`Job ${cancelled} was cancelled.`);
  expect(await causeOf(ids[1])).toBe("Message 2 was edited by bob after the request.");
  expect((await s.start(edited, { version: "999999" })).status).toBe(409);

  const overtaken = await s.plan();
  const id = await waits(s.start(overtaken));
  const small = await s.plan({ search: "changed" });
  expect((await s.start(small)).status).toBe(200);
  await s.reaches(small, "done");
  expect(await causeOf(id)).toMatch(/^Message 2 was (replayed|taken)/);
  expect((await s.start(overtaken)).json.error.message).toMatch(/Message 2 .* no longer open/);
  expect(await s.sent()).toEqual(["b"]);
});
