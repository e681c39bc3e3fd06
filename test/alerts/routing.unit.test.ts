import { describe, expect, test } from "vitest";
import type { Alert } from "../../src/alerts/alert.js";
import { alertsSchema } from "../../src/alerts/config.js";
import { isUnrouted, takes } from "../../src/alerts/routing.js";
import { Tracker } from "../../src/alerts/tracker.js";
import { alertOf, configOf, poller } from "./fixtures.js";

// Nothing is sent in this file.
const channel = (name: string, more: object = {}) => ({ type: "slack", url: "http://127.0.0.1/", name, ...more });
const TEAMS = [channel("pay", { queues: ["pay.*"] }), channel("mail", { queues: ["mail.*"] }), channel("all")];
const dlqs = (team: string, count: number, messages = 1) =>
  Object.fromEntries(Array.from({ length: count }, (_, n) => [`${team}.${n}.dlq`, { messages }]));

describe("who is told", () => {
  const { channels } = configOf({
    channels: [
      channel("pay", { vhosts: ["shop"], queues: ["pay.*"] }),
      channel("lab", { vhosts: ["lab*"] }),
      channel("calm", { queues: ["pay.*"], outages: false }),
    ],
  });

  test.each([
    ["shop", "pay.dlq", ["pay", "calm"]],
    ["lab2", "pay.dlq", ["lab", "calm"]],
    ["shop", "mail.dlq", []],
    ["shop", null, ["pay"]],
    [null, null, ["pay", "lab"]],
  ])("of vhost %s and queue %s: %j", (vhost, queue, names) => {
    const alert = alertOf({ vhost, queue });
    expect(channels.filter((each) => takes(each, alert)).map(({ name }) => name)).toEqual(names);
    expect(isUnrouted(channels, alert)).toBe(names.length === 0);
  });

  test("without a scope on any channel, no alert is marked as taken by none", () => {
    const strict = configOf({ channels: [channel("pager", { minSeverity: "critical" })] }).channels;
    expect([isUnrouted([], alertOf()), isUnrouted(strict, alertOf())]).toEqual([false, false]);
  });
});

describe("a team's storm", () => {
  const config = configOf({ channels: TEAMS, resolveAfter: "0s" });
  const toldTo = (name: string, alerts: Alert[]) =>
    alerts
      .filter((alert) => alert.kind !== "folded")
      .filter((alert) => config.channels.some((each) => each.name === name && takes(each, alert)))
      .map(({ queue, summary }) => queue?.split(".")[0] ?? /\d+ more/.exec(summary)?.[0]);

  test("folds no other team's alert, and is counted only for its own channels", () => {
    const [tracker, take] = [new Tracker(config), poller()];
    const first = tracker.step(take({ queues: dlqs("pay", 100) }, 0));
    expect(toldTo("pay", first)).toEqual([...Array(5).fill("pay"), "95 more"]);
    expect(toldTo("mail", first)).toEqual([]);
    const second = tracker.step(take({ queues: { ...dlqs("pay", 100), ...dlqs("mail", 7) } }, 1));
    expect(toldTo("mail", second)).toEqual([...Array(5).fill("mail"), "2 more"]);
    expect(toldTo("pay", second)).toEqual([]);
    expect(toldTo("all", second)).toEqual(toldTo("mail", second));

    const restarted = new Tracker(config);
    expect(restarted.restore(JSON.parse(JSON.stringify(tracker.firing)), ["/"], 2)).toEqual([]);
    expect(restarted.step(take({ queues: { ...dlqs("pay", 100), ...dlqs("mail", 7) } }, 3))).toEqual([]);
  });

  test("that was stored before there were scopes goes to no team, and gives way to the teams' own", () => {
    const storm = alertOf({ kind: "storm", vhost: null, queue: null, summary: "1 more", startedAt: 0 });
    const tracker = new Tracker(config);
    tracker.restore([storm, alertOf({ kind: "folded", queue: "pay.0.dlq", startedAt: 0 })], ["/"], 1);
    expect([toldTo("pay", [storm]), toldTo("all", [storm])]).toEqual([[], ["1 more"]]);
    const changed = tracker.step(poller()({ queues: dlqs("pay", 1) }, 2));
    expect(changed).toMatchObject([
      { id: storm.id, endedAt: 2 },
      { kind: "storm", audience: ["pay"], endedAt: null },
    ]);
  });

  test("of warnings folds no critical alert", () => {
    const open = { severity: "warning", overrides: [{ queues: ["pay.*"], severity: "critical" }] };
    const [tracker, take] = [new Tracker(configOf({ rules: { open } })), poller()];
    tracker.step(take({ queues: dlqs("mail", 20) }, 0));
    const changed = tracker.step(take({ queues: { ...dlqs("mail", 20), ...dlqs("pay", 1) } }, 1));
    expect(changed).toMatchObject([{ kind: "single", severity: "critical" }]);
  });
});

test("the first override that matches a queue applies, and the rule gives the rest", () => {
  const overrides = [
    { vhosts: ["staging"], enabled: false },
    { queues: ["pay.*"], above: 0, severity: "critical" },
    { queues: ["pay.*", "logs.*"], above: 100 },
    { queues: ["slow.*"], for: "1m" },
  ];
  const tracker = new Tracker(configOf({ rules: { open: { above: 10, overrides } } }));
  const queues = {
    ...dlqs("pay", 1),
    ...dlqs("logs", 1, 100),
    ...dlqs("slow", 1, 11),
    ...dlqs("few", 1, 10),
    ...dlqs("many", 1, 11),
  };
  const see = (vhost: string, at: number) =>
    tracker.step(poller(vhost)({ queues }, at)).map(({ queue, severity }) => `${queue} ${severity}`);
  expect(see("staging", 0)).toEqual([]);
  expect(see("shop", 0)).toEqual(["pay.0.dlq critical", "many.0.dlq error"]);
  expect(see("shop", 60_000)).toEqual(["slow.0.dlq error"]);
});

const EMAIL = { type: "email", host: "127.0.0.1", from: "a@example.com", to: "b@example.com" };

test.each<[object, string]>([
  [{ rules: { open: { overrides: [{ above: 1 }] } } }, "which queues"],
  [{ rules: { rate: { overrides: [{ queues: ["a"], within: "1m" }] } } }, "within"],
  [{ rules: { age: { overrides: [{ queues: ["a"], above: 5 }] } } }, "has no unit"],
  [{ channels: [channel("a", { queues: [] })] }, "a name or a pattern"],
  [{ channels: [{ ...EMAIL, password: "hunter2" }] }, "or neither"],
  [{ channels: [{ ...EMAIL, user: "u", password: "hunter2", tls: "none" }] }, "needs TLS"],
  [{ channels: [{ ...EMAIL, to: "b@example.com\r\nBcc: c@example.com" }] }, "one address"],
  [{ channels: [{ ...EMAIL, host: "smtp://u:hunter2@localhost" }] }, "without a scheme"],
])("the config refuses %j", (section, why) => {
  const message = alertsSchema.safeParse(section).error?.message;
  expect(message).toContain(why);
  expect(message).not.toContain("hunter2");
});
