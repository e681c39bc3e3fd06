import { expect, test } from "vitest";
import { changeLetters } from "../../src/archive/discard.js";
import { newDeliveryRun, storeLetters } from "../../src/archive/ingest/ingest.js";
import { receiver } from "../alerts/fixtures.js";
import { message, opened } from "../archive/support.js";
import { caller, service, TOKENS } from "../server/service.js";
import { newDatabase, query } from "../support/postgres.js";
import { proxy } from "../support/proxy.js";
import { until } from "../support/until.js";

type Instance = Awaited<ReturnType<typeof service>>;

const firing = async ({ viewer }: Instance) =>
  (await viewer.get("/api/alerts", { state: "firing" })).alerts.map(({ rule }) => rule).sort();
const isInCharge = ({ log }: Instance) => log.findLast((line) => /sends the alerts/.test(line))?.includes("This");

/** An archive, and the settings of instances that alert on it to one webhook. */
async function alerting() {
  const [db, hook] = [await newDatabase(), await receiver()];
  const rules = { newGroup: true, open: false, brokerUnreachable: false, archiveUnreachable: { for: "0s" } };
  const archive = await opened(db);
  return {
    ...{ db, hook, archive },
    settings: { db, alerts: { channels: [hook.webhook()], resolveAfter: "0s", rules } },
    fail: (queue: string) => storeLetters(archive, newDeliveryRun({ vhost: "shop", queue }), [message("m")]),
  };
}

test("one instance sends an alert, all show it, and the next one ends it", async () => {
  const { db, hook, archive, settings, fail } = await alerting();
  const all = await Promise.all([service(settings), service(settings), service(settings)]);
  await fail("a.dlq");
  for (const instance of all) await until(async () => (await firing(instance)).join() === "newGroup");
  await until(() => hook.requests.length > 0);
  expect(all.filter(isInCharge)).toHaveLength(1);
  await all.find(isInCharge).close();
  await changeLetters(archive, "discard", ["1"], { actor: "ann" });
  await until(() => hook.told().includes("resolved newGroup a.dlq"));
  expect(hook.told()).toEqual(["firing newGroup a.dlq", "resolved newGroup a.dlq"]);
  expect(all.flatMap(({ log }) => log).join()).not.toContain(new URL(db).password);
});

test.each(["itself", "another"])("an outage of the database is one alert, which %s ends", async (who) => {
  const { db, hook, settings, fail } = await alerting();
  const lines = [await proxy(db), await proxy(db)];
  const first = await service({ ...settings, db: lines[0].url });
  const second = await service({ ...settings, db: lines[1].url });
  await fail("a.dlq");
  await until(async () => (await query(db, `select from alerts where content like '%"sent"%'`)).length === 1);
  for (const line of lines) line.refuse();
  for (const line of lines) line.cut();
  await until(() => hook.told().includes("firing archiveUnreachable"));

  const [early, late] = who === "itself" ? lines : lines.toReversed();
  early.resume();
  if (who === "itself") await until(() => hook.requests.length === 3);
  else await until(() => isInCharge(second));
  late.resume();
  await until(() => hook.told().includes("resolved archiveUnreachable"));
  for (const instance of [first, second]) await until(async () => (await firing(instance)).join() === "newGroup");
  expect(hook.told()).toEqual(["firing newGroup a.dlq", "firing archiveUnreachable", "resolved archiveUnreachable"]);
  await until(() => [first, second].filter(isInCharge).length === 1);
  expect([first, second].findIndex(isInCharge)).toBe(who === "itself" ? 0 : 1);
});

test("a request that is under way while an alert is handed over is not sent again", async () => {
  const { db, hook, settings } = await alerting();
  const lines = [await proxy(db), await proxy(db)];
  const first = await service({ ...settings, db: lines[0].url });
  const second = await service({ ...settings, db: lines[1].url });
  // Puts the hand-over off until the request is under way.
  await query(db, "alter table alerts add constraint refusing check (false)");
  for (const line of lines) line.refuse();
  for (const line of lines) line.cut();
  await until(() => hook.told().includes("firing archiveUnreachable"));

  hook.usual = { status: 200, afterMs: 1000 };
  lines[1].resume();
  await until(() => isInCharge(second));
  lines[0].resume();
  await until(() => hook.told().includes("resolved archiveUnreachable"));
  await query(db, "alter table alerts drop constraint refusing");
  await until(() => isInCharge(first) === false);
  await until(async () => (await query(db, "select from alerts where unfinished = 0")).length === 1);
  expect(hook.told()).toEqual(["firing archiveUnreachable", "resolved archiveUnreachable"]);
});

test("a sign-in holds on every instance that has its token, until it signs out", async () => {
  const db = await newDatabase();
  const changed = [{ name: "the-operator", role: "operator", token: TOKENS.viewer }];
  const [a, b, other] = await Promise.all([service({ db }), service({ db }), service({ db, tokens: changed })]);
  const { headers, json } = await a.operator.call("POST", "/api/session");
  const cookie = headers["set-cookie"][0].split(";")[0];
  const status = async ({ nobody }: Instance, method = "GET", more = {}) =>
    (await nobody.call(method, "/api/session", undefined, { cookie, ...more })).status;
  expect([await status(a), await status(b), await status(other)]).toEqual([200, 200, 401]);
  const stored = JSON.stringify(await query(db, "select * from sessions"));
  for (const secret of [cookie.split("=")[1], json.csrfToken]) expect(stored).not.toContain(secret);
  expect(await status(b, "DELETE")).toBe(403);
  expect(await status(b, "DELETE", { "x-csrf-token": json.csrfToken })).toBe(200);
  expect(await status(a)).toBe(401);

  const expired = (await a.operator.call("POST", "/api/session")).headers["set-cookie"][0].split(";")[0];
  await query(db, `update sessions set expires_at = ${Date.now()}`);
  expect(await status(b, "GET", { cookie: expired })).toBe(401);
});

test("instances that start together generate one token, and all follow its replacement", async () => {
  const settings = { db: await newDatabase(), tokens: [] };
  const all = await Promise.all([service(settings), service(settings), service(settings)]);
  const tokens = all.flatMap(({ token }) => token ?? []);
  const statuses = (token: string) =>
    Promise.all(all.map(async ({ url }) => (await caller(url, token).call("GET", "/api/session")).status));
  expect(tokens).toHaveLength(1);
  expect(await statuses(tokens[0])).toEqual([200, 200, 200]);
  const { token } = await service(settings, { newToken: true });
  await until(async () => (await statuses(token)).every((status) => status === 200));
  expect(await statuses(tokens[0])).not.toContain(200);
});
