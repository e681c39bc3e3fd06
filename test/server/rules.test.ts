import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";
import { parked } from "./letters.js";
import { service } from "./service.js";

const DLQ = "orders.dlq";
const WHERE = 'failure.errorType == "Timeout"';

/** A service with every alert about dead letters on, and the rule "timeouts", which has three letters. */
async function withRule(rule: object, settings: object = {}) {
  const v = await vhost();
  await v.ch.assertQueue(DLQ);
  await v.ch.assertQueue("orders", { deadLetterExchange: "", deadLetterRoutingKey: DLQ });
  const park = (messageId: string, errorType: string) => {
    const more = { "lazaret-error-type": errorType, "lazaret-failed-at": "2020-01-01T00:00:00.000Z" };
    v.ch.sendToQueue(DLQ, Buffer.from("{}"), { messageId, headers: parked("it failed", more) });
  };
  for (const id of ["a", "b", "c"]) park(id, "Timeout");
  await v.ch.waitForConfirms();
  const s = await service({
    url: v.url,
    managementUrl: v.managementUrl,
    vhosts: [{ archive: [DLQ] }],
    pollInterval: "100ms",
    replayRules: [{ name: "timeouts", queues: [DLQ], where: WHERE, delays: ["1h", "2h"], ...rule }],
    alerts: { resolveAfter: "0s", rules: { age: true, newGroup: true, rate: { above: 0 } } },
    ...settings,
  });
  const metric = async (name: string) =>
    Number(new RegExp(`^lazaret_${name}{.*} (.*)$`, "m").exec(await s.nobody.get("/metrics"))?.[1]);
  const alerts = async (state = "all") => (await s.operator.get("/api/alerts", { state })).alerts;
  const polls = async (count: number) => {
    const seen = new Set<number>();
    await until(async () => seen.add(await metric("last_poll_timestamp_seconds")).size > count, "more polls");
  };
  return { ...s, v, park, metric, alerts, polls };
}

test("alerts count only what no rule will retry, while the queue shows all as open", async () => {
  const s = await withRule({});
  await until(async () => (await s.metric("rule_waiting_messages")) === 3, "the rule to own three letters");
  await s.polls(3);
  expect(await s.alerts()).toEqual([]);
  expect(await s.metric("rule_uncovered_dead_letters")).toBe(0);

  s.park("d", "TypeError");
  await until(async () => (await s.alerts()).length >= 4, "four alerts");
  await s.polls(2);
  const alerts = await s.alerts();
  expect(alerts.map(({ rule }) => rule).sort()).toEqual(["age", "newGroup", "open", "rate"]);
  for (const { failure } of alerts) expect(failure).toMatchObject({ errorType: "TypeError", count: 1 });
  expect(alerts.find(({ rule }) => rule === "open").summary).toMatch(/has 1 open dead letter$/);
  expect((await s.viewer.get("/api/queues")).queues).toMatchObject([{ name: DLQ, open: 4 }]);

  const namesIn = (text: string) => [...new Set(text.match(/\blazaret_rule_\w+/g))].sort();
  const served = namesIn((await s.nobody.get("/metrics")).replace(/^#.*/gm, ""));
  expect(namesIn(readFileSync("docs/metrics.md", "utf8"))).toEqual(served);
  expect(served).toEqual(expect.arrayContaining(namesIn(readFileSync("examples/prometheus-rules.yaml", "utf8"))));
});

test("the API shows a rule, its dry run and a next try, and a long pause raises the alerts", async () => {
  const s = await withRule({ alertAfter: "100ms" }, { masks: { fields: ["card"] } });
  await until(async () => (await s.metric("rule_waiting_messages")) === 3, "the rule to own three letters");
  const counts = { waiting: 3, retried: 0, recovered: 0, givenUp: 0 };
  expect((await s.operator.get("/api/rules")).rules).toMatchObject([
    { name: "timeouts", where: WHERE, delaysMs: [3_600_000, 7_200_000], state: "active", counts },
  ]);
  expect(JSON.stringify(await s.viewer.get("/api/rules"))).not.toContain("errorType");
  expect(await s.viewer.get("/api/rules/timeouts/dry-run")).toMatchObject({ due: 0, later: 3, complete: true });
  expect((await s.operator.call("POST", "/api/rules/other/pause")).status).toBe(404);

  const [{ id }] = (await s.viewer.get("/api/messages", { queue: DLQ })).messages;
  const { state, retry } = await s.viewer.get(`/api/messages/${id}`);
  expect({ state, ...retry }).toMatchObject({ state: "open", rule: "timeouts", status: "waiting", maxAttempts: 2 });
  expect(Date.parse(retry.nextTryAt)).toBeGreaterThan(Date.now() + 3_000_000);

  expect(await s.operator.post("/api/rules/timeouts/pause")).toMatchObject({ state: "paused" });
  await until(async () => (await s.alerts("firing")).length === 4, "four alerts");
  expect(await s.metric("rule_paused")).toBe(1);
  expect(await s.operator.post("/api/rules/timeouts/resume")).toMatchObject({ state: "active", since: null });
  await until(async () => (await s.alerts("firing")).length === 0, "the alerts to end");
});

test("alerts start when the rule gives up, and not while it replays", async () => {
  // A rejected replay has no error type, so this rule has no filter.
  const s = await withRule({ where: undefined, delays: ["100ms"], rate: 4 });
  await until(async () => (await s.metric("rule_retried_messages_total")) === 3, "three replays");
  await s.polls(3);
  expect(await s.alerts()).toEqual([]);
  await s.v.ch.consume("orders", (message) => message && s.v.ch.reject(message, false));
  await until(async () => (await s.metric("rule_given_up_messages_total")) === 3, "the rule to give up");
  await until(async () => (await s.alerts("firing")).some(({ rule }) => rule === "open"), "the alert");
  expect(await s.viewer.get("/api/rules/timeouts/dry-run")).toMatchObject({ due: 0, exhausted: 3 });
});
