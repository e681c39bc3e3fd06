import { expect, test } from "vitest";
import { vhost } from "../support/vhost.js";
import { company, declare, jobIn, park, plan, replay, SHOP_DLQ, ZEBRA_DLQ } from "./company.js";

const queue = SHOP_DLQ;

/** The DLQ of the team "shop" has "own", and "foreign", whose headers name the other team's queue. */
async function withForeignOrigin(settings = {}) {
  const v = await vhost();
  for (const name of ["shop.orders", "zebra.pay"]) await declare(v, name);
  await v.ch.assertExchange("shop", "fanout");
  await v.ch.bindQueue("zebra.pay", "shop", "");
  await park(v, queue, "shop.orders", "own");
  await park(v, queue, "zebra.pay", "foreign");
  const s = await company(v, settings);
  const [own, foreign] = await s.archived(queue, 2);
  const idsIn = async (name: string) => (await v.drain(name)).map(({ properties }) => properties.messageId);
  return { v, s, own, foreign, idsIn };
}

test("a job keeps its planner's limit after a restart, also when somebody with every right starts it", async () => {
  const { v, s, idsIn } = await withForeignOrigin();
  const job = await plan(s.shop, { queue });
  expect(job.plan.sendable).toBe(1);
  expect(job.plan.report.reasons).toContainEqual({
    reason: "forbidden",
    count: 1,
    detail: expect.stringContaining("is no operator"),
  });
  await s.close();

  const { admin } = await company(v, { db: s.db });
  await admin.post(`/api/jobs/${job.id}/start`, {});
  expect((await jobIn(admin, job.id, "done")).report).toMatchObject({ replayed: 1, failed: 1 });
  expect([await idsIn("shop.orders"), await idsIn("zebra.pay")]).toEqual([["own"], []]);
});

test("neither an exchange, another's plan nor an edit takes a message to another team's queue", async () => {
  const { v, s, own, foreign, idsIn } = await withForeignOrigin();
  await park(v, queue, "shop.orders", "by-key", { "lazaret-exchange": "", "lazaret-routing-key": "zebra.pay" });
  await s.archived(queue, 3);
  const original = await plan(s.shop, { queue, to: "original" });
  expect(original.plan.sendable).toBe(0);
  expect(new Set(original.plan.report.reasons.map(({ reason }) => reason))).toEqual(new Set(["forbidden"]));

  const { id } = await plan(s.admin, { queue });
  expect((await s.shop.call("POST", `/api/jobs/${id}/start`, {})).status).toBe(403);

  const edit = async (headers: object) => (await s.shop.call("POST", `/api/messages/${own}/edit`, { headers })).status;
  expect(await edit({ "lazaret-queue": "zebra.pay" })).toBe(403);
  expect(await edit({ "lazaret-exchange": "amq.fanout" })).toBe(403);
  expect(await edit({ "lazaret-queue": "shop.other", tenant: "7" })).toBe(200);

  // Anybody may start a plan that is within their own queues.
  const narrow = await plan(s.admin, { queue, selection: { ids: [foreign] }, to: { queue: "shop.orders" } });
  await s.shop.post(`/api/jobs/${narrow.id}/start`, {});
  await jobIn(s.shop, narrow.id, "done");
  expect([await idsIn("shop.orders"), await idsIn("zebra.pay")]).toEqual([["foreign"], []]);
});

test("a replay from a live queue leaves there what would go to another team", async () => {
  const v = await vhost();
  for (const name of ["shop.orders", "zebra.pay"]) await declare(v, name);
  await park(v, queue, "zebra.pay", "foreign");
  await park(v, queue, "shop.orders", "own");
  const { shop } = await company(v, { vhosts: [{ watch: [queue] }] });
  expect((await replay(shop, { queue })).report).toMatchObject({ replayed: 1, failed: 1 });
  expect((await v.drain(queue)).map(({ properties }) => properties.messageId)).toEqual(["foreign"]);
  expect(await v.depth("zebra.pay")).toBe(0);
});

test("a second death in another team's queue is linked only for those who see both, and masked by their role", async () => {
  const { v, s, foreign } = await withForeignOrigin({ masks: { fields: ["card"] } });
  const job = await replay(s.admin, { queue, selection: { ids: [foreign] } });
  v.ch.reject(await v.ch.get("zebra.pay"), false);
  const [later] = await s.archived(ZEBRA_DLQ, 1);

  expect((await s.mixed.get(`/api/messages/${foreign}`)).links.later).toEqual([later]);
  expect((await s.mixed.get(`/api/messages/${later}`)).links.earlier).toBe(foreign);
  const seen = await s.shop.get(`/api/messages/${foreign}`);
  expect([seen.links.later, seen.history.map(({ kind }) => kind)]).toEqual([[], ["archived", "replayed"]]);
  expect((await s.zebra.get(`/api/messages/${later}`)).links.earlier).toBeNull();
  const path = `/api/jobs/${job.id}/messages`;
  expect((await s.mixed.get(path)).messages).toMatchObject([{ diedAgainAs: later }]);
  expect((await s.shop.get(path)).messages).toMatchObject([{ diedAgainAs: null, diedAgainOf: null }]);

  const hasCard = async (path: string) => (await s.mixed.call("GET", path)).text.includes("4111-secret");
  for (const route of ["messages", "export"]) {
    expect(await hasCard(`/api/${route}?state=any&queue=${SHOP_DLQ}`)).toBe(true);
    expect(await hasCard(`/api/${route}?state=any&queue=${ZEBRA_DLQ}`)).toBe(false);
  }
  expect([await hasCard(`/api/messages/${foreign}`), await hasCard(`/api/messages/${later}`)]).toEqual([true, false]);
  const found = await s.mixed.get("/api/find", { search: "4111-secret" });
  expect(found.messages.map((message) => message.queue)).toEqual([SHOP_DLQ, SHOP_DLQ]);
});
