import { EventEmitter } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { Alerts } from "../../src/alerts/alerts.js";
import { endSnooze, snoozeAlert } from "../../src/alerts/snooze.js";
import { listActions } from "../../src/archive/actions.js";
import { saveAlerts } from "../../src/archive/alerts.js";
import { type Archive, openArchive } from "../../src/archive/database.js";
import { type Caller, identityOf, UNMASKED } from "../../src/auth/caller.js";
import type { Monitor } from "../../src/monitor/monitor.js";
import { caller, service, TOKENS } from "../server/service.js";
import { newDatabase } from "../support/postgres.js";
import { until } from "../support/until.js";
import { alertOf, configOf, poller, ROUTING_KEY, receiver, tempArchive } from "./fixtures.js";

const ANN: Caller = { name: "ann", role: "operator", reason: "A fix is coming" };
const [FIRING, RESOLVED] = ["firing open a.dlq", "resolved open a.dlq"];

/** The alerts of one run of the service, on snapshots that the test supplies. */
async function run(archive: Archive, channels: object[], more: object = {}) {
  const health = { ok: true };
  const monitor = Object.assign(new EventEmitter(), { vhosts: ["/"], archive: health, snapshots: () => [] });
  const log: string[] = [];
  const write = (line: string) => void log.push(line);
  const alerts = new Alerts({
    config: configOf({ channels, resolveAfter: "0s", look: false, ...more }),
    archive,
    monitor: monitor as unknown as Monitor,
    redactor: UNMASKED,
    publicUrl: () => undefined,
    logger: { info: write, warn: write, error: write },
  });
  onTestFinished(() => alerts.close());
  await alerts.start();
  const take = poller();
  const poll = (...full: string[]) => {
    const queues = Object.fromEntries(full.map((name) => [name, { messages: 1 }]));
    monitor.emit("snapshot", take({ queues }, Date.now()).snapshot);
  };
  /** Polls, and waits until the stored alerts fire for just these queues. Gives their ids. */
  async function see(...full: string[]) {
    poll(...full);
    const stored = async () => (await alerts.history({ limit: 50 })).alerts.filter((one) => one.queue && !one.endedAt);
    await until(async () => (await stored()).length === full.length);
    const firing = await stored();
    return full.map((name) => firing.find(({ queue }) => queue === name)?.id ?? "");
  }
  const idle = () => until(() => alerts.channels().every(({ pending }) => pending === 0));
  return { alerts, poll, see, idle, log };
}

test("a snooze lets an incident close, quiets the next alert after a restart, and its end sends that", async () => {
  const [archive, pager] = [await tempArchive(), await receiver()];
  const channels = [{ type: "pagerduty", url: pager.url, routingKey: ROUTING_KEY }];
  const told = () => pager.requests.map(({ json }) => `${json.event_action} ${json.dedup_key.slice(8)}`);
  const first = await run(archive, channels);
  const [old] = await first.see("a.dlq");
  await until(() => told().length === 1);
  await snoozeAlert(archive, ANN, old, "1h");
  await first.see();
  await until(() => told().length === 2);
  await first.alerts.close();

  const second = await run(archive, channels);
  const [quiet, other] = await second.see("a.dlq", "b.dlq");
  await until(() => told().includes(`trigger ${other}`));
  await second.idle();
  expect(told()).toEqual([`trigger ${old}`, `resolve ${old}`, `trigger ${other}`]);
  await endSnooze(archive, { name: "bob", role: "operator" }, quiet);
  await endSnooze(archive, ANN, quiet);
  await second.see("a.dlq");
  await until(() => told().length === 5);
  expect(told().slice(3).sort()).toEqual([`resolve ${other}`, `trigger ${quiet}`]);
  expect((await listActions(archive)).actions).toMatchObject([
    { kind: "end-snooze", actor: "bob", queue: "a.dlq", reason: null },
    { kind: "snooze", actor: "ann", queue: "a.dlq", reason: ANN.reason, detail: { alert: old, rule: "open" } },
  ]);
});

test("an alert that outlasts its snooze is sent once more, under a new id, and ends once", async () => {
  const [archive, hook] = [await tempArchive(), await receiver()];
  const first = await run(archive, [hook.webhook()]);
  const [id] = await first.see("a.dlq");
  await until(() => hook.requests.length === 1);
  await snoozeAlert(archive, ANN, id, "1s");
  await until(() => {
    first.poll("a.dlq");
    return hook.requests.length === 2;
  });
  await first.alerts.close();
  await (await run(archive, [hook.webhook()])).see();
  await until(() => hook.told().includes(RESOLVED));
  expect(hook.told()).toEqual([FIRING, FIRING, RESOLVED]);
  expect(new Set(hook.requests.map(({ headers }) => headers["webhook-id"])).size).toBe(3);
});

test("a start that still waits for its channel is not sent during a snooze", async () => {
  const [archive, hook] = [await tempArchive(), await receiver()];
  hook.usual = { status: 503 };
  const first = await run(archive, [hook.webhook()]);
  const [a, b] = await first.see("a.dlq", "b.dlq");
  await until(() => hook.requests.length > 0);
  await first.alerts.close();
  for (const id of [a, b]) await snoozeAlert(archive, ANN, id, "1h");
  hook.usual = { status: 200 };
  const [tried] = hook.told();
  hook.requests.length = 0;
  const second = await run(archive, [hook.webhook()]);
  await second.idle();
  await second.see();
  await until(() => hook.requests.length > 0);
  await second.idle();
  expect(hook.told()).toEqual([tried.replace("firing", "resolved")]);
});

test("each team's channel gets its own alerts, and one that nobody takes is marked", async () => {
  const [a, b] = [await receiver(), await receiver()];
  const channels = [
    { ...a.webhook("a"), queues: ["a.*"] },
    { ...b.webhook("b"), queues: ["b.*"] },
  ];
  const { alerts, see, idle, log } = await run(await tempArchive(), channels);
  await see("a.dlq", "b.dlq", "c.dlq");
  await until(() => a.requests.length > 0 && b.requests.length > 0);
  await idle();
  expect([a.told(), b.told()]).toEqual([[FIRING], ["firing open b.dlq"]]);
  expect((await alerts.history({ limit: 9 })).alerts.filter(({ unrouted }) => unrouted)).toMatchObject([
    { queue: "c.dlq" },
  ]);
  expect(log.filter((line) => line.includes("no channel takes it"))).toEqual([expect.stringContaining("c.dlq")]);
});

async function store(archive: Archive, ...alerts: ReturnType<typeof alertOf>[]) {
  await saveAlerts(
    archive,
    alerts.map((alert) => ({ ...alert, undelivered: false, content: JSON.stringify(alert) })),
  );
}

test("only an operator of the queue can snooze, with a reason and for a sensible time", async () => {
  const archive = await tempArchive();
  const [alert, ended] = [alertOf(), alertOf({ endedAt: 1 })];
  const [outage, storm] = [alertOf({ queue: null }), alertOf({ kind: "storm", vhost: null, queue: null })];
  await store(archive, alert, ended, outage, storm);
  const on = (role: Caller["role"], queue: string) => ({ ...ANN, ...identityOf("ann", [{ role, queues: [queue] }]) });
  for (const [who, { id }, duration, code] of [
    [on("operator", "pay.*"), alert, "1h", "NOT_FOUND"],
    [on("viewer", "orders.*"), alert, "1h", "FORBIDDEN"],
    [on("operator", "orders.*"), outage, "1h", "NOT_FOUND"],
    [ANN, { id: "\0" }, "1h", "NOT_FOUND"],
    [{ ...ANN, reason: undefined }, alert, "1h", "INVALID_INPUT"],
    [ANN, alert, "31d", "INVALID_INPUT"],
    [ANN, alert, "60", "INVALID_INPUT"],
    [ANN, ended, "1h", "INVALID_INPUT"],
    [ANN, storm, "1h", "INVALID_INPUT"],
  ] as const) {
    await expect(snoozeAlert(archive, who, id, duration)).rejects.toMatchObject({ code });
  }
  expect((await listActions(archive)).actions).toEqual([]);
  await snoozeAlert(archive, on("operator", "orders.*"), alert.id, "1h");
  await expect(endSnooze(archive, on("operator", "pay.*"), alert.id)).rejects.toMatchObject({ code: "NOT_FOUND" });
});

test("the API snoozes an alert of an earlier release, and shows a team no other team's storm", async () => {
  const [db, hook] = [await newDatabase(), await receiver()];
  const archive = await openArchive(db);
  const alert = alertOf({ vhost: "shop" });
  const others = [
    alertOf({ vhost: "shop", queue: "pay.dlq", kind: "folded" }),
    alertOf({ kind: "storm", vhost: null, queue: null }),
  ];
  await store(archive, alert, ...others);
  await archive.close();
  const tokens = [{ name: "orders", role: "operator", token: TOKENS.operator, queues: ["orders.*"] }];
  const team = caller((await service({ db, tokens, alerts: { channels: [hook.webhook()] } })).url, TOKENS.operator);
  const path = `/api/alerts/${alert.id}/snooze`;
  expect((await team.call("POST", path, { duration: "1h", reason: " " })).status).toBe(400);
  await team.post(path, { duration: "1h", reason: "Known" });
  const shown = { id: alert.id, unrouted: false, canSnooze: true, snooze: { actor: "orders", reason: "Known" } };
  expect((await team.get("/api/alerts")).alerts).toMatchObject([shown]);
  expect((await team.call("DELETE", `${path}?reason=Fixed`)).json).toMatchObject({ snooze: null });
});
