import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { readAttempts, stopReading } from "../../src/archive/attempts.js";
import { openArchive } from "../../src/archive/database.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";
import { type Api, company, declare, park, plan, replay, SHOP_DLQ, ZEBRA_DLQ } from "./company.js";

type Things = Awaited<ReturnType<typeof twoTeams>>["real"];
/** `id` goes into the route's path. */
type Ask = { id?: string; query?: Record<string, string>; body?: object };

const all = { all: true };
const once = (): Ask[] => [{}];
const inQueue = ({ vhost, queue, otherVhost }: Things, more = {}): Ask[] => [
  { query: { vhost, queue, ...more } },
  { query: { vhost: otherVhost, queue, ...more } },
];
const read = (t: Things, more = {}): Ask[] => [
  ...inQueue(t, more),
  { query: { vhost: t.vhost, queue: t.watched, look: t.look, ...more } },
];
const listed = (t: Things): Ask[] => [{}, ...inQueue(t)];
const selected = ({ vhost, queue }: Things): Ask[] => [{ body: { vhost, queue, selection: all } }];
const reported = ({ vhost, queue, watched }: Things): Ask[] => [
  { body: { vhost, queue, from: "archive", selection: all } },
  { body: { vhost, queue: watched, from: "queue", selection: all } },
];
const byId = (key: keyof Things) => (t: Things) => [{ id: t[key] }];

/**
 * For each route of the OpenAPI document, requests for the things of the team "zebra". A new route needs a line here,
 * and whatever it shows needs an example in `twoTeams`.
 */
const ROUTES: Record<string, (things: Things) => Ask[]> = {
  getHealth: once,
  getReadiness: once,
  getMetrics: once,
  getOpenApi: once,
  getSession: once,
  signIn: once,
  signOut: once,
  decode: () => [{ body: { text: '{"x-death": [{"queue": "a", "reason": "rejected", "count": 1}]}' } }],
  listQueues: (t) => [{}, { query: { vhost: t.otherVhost } }],
  getAudit: (t) => [{ query: { vhost: t.vhost } }, { query: { vhost: t.otherVhost } }],
  listAlerts: () => [{}, { query: { state: "firing" } }],
  findMessages: (t) => [{ query: { search: t.text } }, { query: { search: "failed" } }],
  listGroups: read,
  listMessages: read,
  countMessages: read,
  countValues: (t) => read(t, { groupBy: "body.note" }),
  explainGroup: (t) => inQueue(t, { group: t.group }),
  exportMessages: read,
  getMessage: (t) => [{ id: t.letter }, { id: `look-${t.look}-0` }],
  editMessage: (t) => [{ id: t.letter, body: { body: { text: "{}" } } }],
  revertMessage: byId("letter"),
  takeLook: (t) => [{ body: { vhost: t.vhost, queue: t.watched } }],
  getLook: byId("look"),
  discard: selected,
  restore: selected,
  undoDiscard: byId("discard"),
  planJob: (t) => [
    ...selected(t),
    { body: { vhost: t.vhost, queue: t.watched, selection: { ids: [`look-${t.look}-0`] } } },
    { body: { vhost: t.vhost, queue: SHOP_DLQ, selection: all, to: { queue: t.queue } } },
  ],
  startJob: byId("planned"),
  pauseJob: byId("planned"),
  resumeJob: byId("planned"),
  cancelJob: byId("planned"),
  listJobs: listed,
  getJob: byId("job"),
  listJobMessages: byId("job"),
  followJob: byId("job"),
  listActions: listed,
  listActionMessages: byId("discard"),
  listRules: once,
  pauseRule: byId("rule"),
  resumeRule: byId("rule"),
  dryRunRule: byId("rule"),
  resumeReading: byId("stop"),
  getDiscard: byId("discard"),
  reportPeek: reported,
  reportWhy: reported,
  reportExport: reported,
  reportDiscard: selected,
  reportFind: (t) => [{ body: { text: t.text, limit: 50 } }, { body: { text: "failed", limit: 50 } }],
  exportActions: (t) => [...listed(t), { query: { format: "csv", actor: t.text } }],
  setNote: ({ vhost, queue, group }) => [{ body: { vhost, queue, group, text: "a note" } }],
  snoozeAlert: (t) => [{ id: t.alert, body: { duration: "1h", reason: "known" } }],
  endSnooze: byId("alert"),
  listApprovals: listed,
  getApprovalRules: inQueue,
  getApproval: byId("approval"),
  listApprovalMessages: byId("approval"),
  approveRequest: byId("approval"),
  rejectRequest: byId("approval"),
  withdrawRequest: byId("approval"),
};

/** A service on which the team "zebra" has one of everything, also in a vhost that the team "shop" has no part in. */
async function twoTeams() {
  const [v, other] = await Promise.all([vhost(), vhost()]);
  const [watched, stopped] = ["zebra.mail.dlq", "zebra.stopped.dlq"];
  for (const queue of ["shop.orders", "zebra.pay", "zebra.mail", "zebra.stopped"]) await declare(v, queue);
  // Routes that cross between the teams, in both directions.
  await declare(v, "zebra.guest", SHOP_DLQ);
  await declare(v, "shop.guest", ZEBRA_DLQ);
  await v.ch.assertQueue("zebra.unprotected");
  await declare(other, "zebra.pay");
  await park(other, ZEBRA_DLQ, "zebra.pay", "zebra-far");
  await park(v, watched, "zebra.mail", "zebra-watched");
  for (const n of [1, 2, 3, 4, 5]) await park(v, ZEBRA_DLQ, "zebra.pay", `zebra-${n}`);
  for (const n of [1, 2]) await park(v, SHOP_DLQ, "shop.orders", `shop-${n}`);
  const s = await company(v, {
    vhosts: [
      { archive: [SHOP_DLQ, ZEBRA_DLQ], watch: [watched, stopped, "zebra.misspelled"] },
      { name: other.name, archive: [ZEBRA_DLQ] },
    ],
    replayRules: [{ name: "zebra-rule", vhost: v.name, queues: [ZEBRA_DLQ], where: "false", delays: ["1h"] }],
    approvals: [{ queues: ["zebra.*"], actions: ["discard"], above: 1 }],
    alerts: { look: false, storm: { max: 1 } },
  });
  const { admin, zebra } = s;
  const place = { vhost: v.name, queue: ZEBRA_DLQ };
  const [letter, discarded, replayed] = await s.archived(ZEBRA_DLQ, 5);
  const [shopLetter] = await s.archived(SHOP_DLQ, 2);

  const archive = await openArchive(s.db);
  const reader = { vhost: v.name, queue: stopped, reader: "look" as const };
  await stopReading(archive, reader, await readAttempts(archive.db, reader));
  await archive.close();
  await zebra.post(`/api/messages/${letter}/edit`, { body: { text: '{"note": "zebra-edit"}' } });
  await zebra.post("/api/rules/zebra-rule/pause", {});
  const discard = await zebra.post("/api/discards", { ...place, selection: { ids: [discarded] } });
  const job = await replay(zebra, { ...place, selection: { ids: [replayed] } });
  await replay(admin, { ...place, queue: SHOP_DLQ, selection: { ids: [shopLetter] }, to: { queue: "zebra.pay" } });
  const { approval } = await zebra.post("/api/discards", { ...place, selection: all });
  await until(async () => {
    const { alerts } = await admin.get("/api/alerts");
    const hasAll = [SHOP_DLQ, ZEBRA_DLQ, watched].every((queue) => alerts.some((alert) => alert.queue === queue));
    return hasAll && (await admin.call("GET", `/api/audit?vhost=${v.name}`)).text.includes("zebra.unprotected");
  }, "the alerts and the audit");

  const real = {
    ...place,
    otherVhost: other.name,
    watched,
    text: "zebra",
    rule: "zebra-rule",
    letter,
    group: (await zebra.get(`/api/messages/${letter}`)).group,
    look: (await zebra.post("/api/looks", { vhost: v.name, queue: watched })).id,
    discard: discard.actionId,
    job: job.id,
    planned: (await plan(zebra, place)).id,
    stop: (await admin.get("/api/queues")).stops[0].id,
    approval: approval.id,
    alert: (await zebra.get("/api/alerts")).alerts[0].id,
  };
  await zebra.post("/api/notes", { ...place, group: real.group, text: "zebra-note" });
  return { s, real };
}

/** The same names and ids, changed into ones that do not exist. */
function madeUp(real: Things): Things {
  const change = (value: string): string => (/^\d{1,6}$/.test(value) ? "999999" : value.replace("zebra", "ghost"));
  const changed = Object.fromEntries(Object.entries(real).map(([key, value]) => [key, change(value)]));
  return { ...real, ...changed, otherVhost: "ghost-vhost", look: "0123456789abcdef", alert: randomUUID() };
}

test("every route keeps one team's things from another, and a viewer of them from changing them", async () => {
  const { s, real } = await twoTeams();
  const absent = madeUp(real);
  const { paths } = await s.admin.get("/api/openapi.json");
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, { operationId, "x-role": role }]) => {
      const send = (api: Api, { id = "", query, body }: Ask) =>
        api.call(method.toUpperCase(), `${path.replace(/{\w+}/, id)}?${new URLSearchParams(query)}`, body);
      return { operationId, role, method, send };
    }),
  );
  expect(routes.map(({ operationId }) => operationId).sort(), "Each route needs a line in ROUTES").toEqual(
    Object.keys(ROUTES).sort(),
  );

  const changes = async () => (await s.admin.get("/api/actions")).actions.filter(({ vhost }) => vhost !== null);
  const before = await changes();
  const secret = new RegExp(`zebra|${real.otherVhost}`, "gi");
  /** A reply without the names and ids that it repeats from its request. */
  const shapeOf = ({ status, text }): string =>
    `${status} ${text.replaceAll(real.otherVhost, "ghost-vhost").replaceAll("zebra", "ghost").replace(/\d+/g, "N")}`;
  for (const { operationId, role, method, send } of routes) {
    for (const [index, ask] of ROUTES[operationId](real).entries()) {
      const what = `${operationId} ${JSON.stringify(ask)}`;
      const reply = await send(s.shop, ask);
      expect.soft(reply.status, `${what}: ${reply.text}`).not.toBe(400);
      const forAbsent = ROUTES[operationId](absent)[index];
      if (JSON.stringify(ask) === JSON.stringify(forAbsent)) expect.soft(reply.text, what).not.toMatch(secret);
      else expect.soft(shapeOf(reply), what).toBe(shapeOf(await send(s.shop, forAbsent)));
      if (role === "operator" && method !== "get")
        expect.soft((await send(s.mixed, ask)).text, what).toContain("FORBIDDEN");
    }
  }
  expect(await changes()).toEqual(before);

  // The requests are sound: for somebody with every right, they find what they ask for.
  for (const { operationId, role, send } of routes.filter(({ method }) => method === "get")) {
    for (const ask of role === "public" ? [] : ROUTES[operationId](real)) {
      const { status, text } = await send(s.admin, ask);
      expect.soft(status, `${operationId} ${JSON.stringify(ask)}: ${text.slice(0, 200)}`).toBe(200);
      const isList = operationId.startsWith("list") && Object.keys(ask).length === 0;
      if (isList) expect.soft(text, operationId).toContain("zebra");
    }
  }

  // The team still sees what is its own.
  expect((await s.shop.get("/api/queues")).queues).toMatchObject([{ name: SHOP_DLQ, sources: ["shop.orders"] }]);
  expect((await s.shop.get("/api/alerts")).alerts).toMatchObject([{ queue: SHOP_DLQ }]);
  expect((await s.shop.get("/api/jobs")).jobs).toMatchObject([{ to: { queue: "(another team's queue)" } }]);
  expect(await s.shop.get("/api/find", { search: "failed" })).toMatchObject({ total: 2, queues: 1 });
  const audit = await s.shop.get("/api/audit");
  expect(audit.summary.queues).toBe(3);
  expect(audit.findings.find(({ rule }) => rule === "shared-dlq").message).toContain("(another team's queue)");
  expect(audit.graph.nodes.map(({ name }) => name)).toContain("another team's queue");
  expect((await s.zebra.get("/api/actions")).actions.map(({ kind }) => kind)).toContain("rule-paused");
  expect((await s.nobody.call("GET", "/metrics")).status).toBe(401);
  expect((await s.shop.call("GET", "/metrics")).status).toBe(403);
});
