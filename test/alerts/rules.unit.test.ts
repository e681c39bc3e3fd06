import { describe, expect, test } from "vitest";
import { alertsSchema } from "../../src/alerts/config.js";
import { requeueStorm } from "../../src/alerts/rules/requeue-storm.js";
import { Tracker } from "../../src/alerts/tracker.js";
import { alertOf, configOf, FAILURE, manyDlqs, type Poll, poller } from "./fixtures.js";

/** `see` repeats a poll every ten seconds for so long, and gives what would be sent, such as "+open a.dlq". */
function watching(section: object = {}) {
  const tracker = new Tracker(configOf(section));
  const take = poller();
  let at = 0;
  function see(poll: Poll, seconds = 10) {
    const sent: string[] = [];
    for (const end = at + seconds * 1000; at < end; at += 10_000) {
      for (const { kind, endedAt, rule, queue } of tracker.step(take(poll, at))) {
        if (kind !== "folded") sent.push(`${endedAt === null ? "+" : "-"}${rule} ${queue ?? kind}`);
      }
    }
    return sent;
  }
  return { tracker, see };
}

const only = (rules: object) => watching({ rules: { open: false, brokerUnreachable: false, ...rules } });
const depth = (messages?: number): Poll => ({ queues: { "a.dlq": { messages } } });

describe("open dead letters", () => {
  test("start one alert, which ends only when the queue has stayed empty", () => {
    const { see, tracker } = watching();
    expect(see(depth(0), 60)).toEqual([]);
    expect(see(depth(1))).toEqual(["+open a.dlq"]);
    expect([...see(depth(0), 50), ...see(depth(10_000), 3600)]).toEqual([]);
    expect(tracker.firing[0]?.summary).toBe('"a.dlq" in vhost "/" has 10,000 open dead letters');
    expect(see(depth(0), 600)).toEqual(["-open a.dlq"]);
  });

  test("are the same alert, and are counted once, as they move into the archive", () => {
    const { see, tracker } = watching({ resolveAfter: "0s" });
    expect(see({ ...depth(0), drained: { "a.dlq": 3 } }, 20)).toEqual(["+open a.dlq"]);
    for (const lagging of [3, 0]) {
      expect(see({ ...depth(lagging), drained: { "a.dlq": 0 }, archived: { "a.dlq": 3 } })).toEqual([]);
      expect(tracker.firing).toMatchObject([{ summary: expect.stringContaining("has 3 open"), failure: FAILURE }]);
    }
    expect(see({ ...depth(3), drained: { "a.dlq": 0 }, archived: { "a.dlq": 0 } })).toEqual(["-open a.dlq"]);
  });

  test.each<[string, Poll]>([
    ["the count is unknown", depth(undefined)],
    ["the broker is down", { down: ["broker", "management"] }],
    ["the management API is down", { down: ["management"] }],
    ["the archive is down", { ...depth(0), down: ["archive"] }],
    ["the archive is down and the queue is deleted", { down: ["archive"] }],
  ])("keep firing while %s", (_, poll) => {
    const { see } = watching();
    see(depth(1));
    expect(see(poll, 3600)).not.toContain("-open a.dlq");
    expect(see(depth(0), 70)).toContain("-open a.dlq");
  });

  test("wait one poll for the archive to name their failure", () => {
    const { see, tracker } = watching();
    expect(see({ drained: { "a.dlq": 3 } })).toEqual([]);
    expect(see({ drained: { "a.dlq": 0 }, archived: { "a.dlq": 3 } })).toEqual(["+open a.dlq"]);
    expect(tracker.firing[0]?.failure).toEqual(FAILURE);
  });

  test("end when the queue is deleted", () => {
    const { see } = watching();
    expect([...see(depth(1)), ...see({}, 70)]).toEqual(["+open a.dlq", "-open a.dlq"]);
  });

  test("start on what is known while the rest is not", () => {
    const { see, tracker } = watching();
    expect(see({ archived: { "a.dlq": 2 }, down: ["broker", "management"] })).toEqual(["+open a.dlq"]);
    expect(tracker.firing[0]?.summary).toContain("at least 2");
  });

  test("follow the threshold, the delay and the lists of queues", () => {
    const { see } = watching({ ignore: ["*q1*"], rules: { open: { above: 5, for: "30s", queues: ["q*.dlq"] } } });
    const poll = (messages: number) => ({ queues: { ...manyDlqs(2, messages), "other.dlq": { messages } } });
    expect([...see(poll(6), 30), ...see(poll(5), 60), ...see(poll(6), 30)]).toEqual([]);
    expect(see(poll(6))).toEqual(["+open q0.dlq"]);
  });
});

describe("the other rules", () => {
  test("rate counts the rises of a watched queue, not what it held at first", () => {
    const { see } = only({ rate: true });
    expect([...see(depth(5000), 60), ...see(depth(5100)), ...see(depth(0))]).toEqual([]);
    expect(see(depth(1))).toEqual(["+rate a.dlq"]);
    expect(see(depth(1), 400)).toEqual(["-rate a.dlq"]);
    expect(see({ drained: { b: 0 }, archived: { b: 101 } })).toEqual(["+rate b"]);
  });

  test("age outlasts a partial replay of a watched queue", () => {
    const { see } = only({ age: { above: "1h" } });
    expect(see(depth(5), 3600)).toEqual([]);
    expect(see(depth(6), 20)).toEqual(["+age a.dlq"]);
    expect(see(depth(2), 600)).toEqual([]);
    expect(see(depth(0), 70)).toEqual(["-age a.dlq"]);
  });

  test("each new group has its own alert", () => {
    const { see, tracker } = only({ newGroup: true, archiveUnreachable: false });
    const newGroups = ["a", "b"].map((id) => ({ queue: "a.dlq", id, failure: FAILURE }));
    expect(see({ newGroups }, 60)).toEqual(["+newGroup a.dlq", "+newGroup a.dlq"]);
    expect(see({ down: ["archive"] }, 600)).toEqual([]);
    expect(see({ newGroups: newGroups.slice(1) }, 70)).toEqual(["-newGroup a.dlq"]);
    expect(tracker.firing).toMatchObject([{ group: "b" }]);
  });

  test.each<[string, object, object]>([
    ["requeueStorm", { redeliverRate: 500, ackRate: 2 }, { redeliverRate: 500, ackRate: 400 }],
    ["noConsumer", { ready: 9, consumers: 0 }, { ready: 9, consumers: 1 }],
    ["stuck", { held: 9 }, { held: 0 }],
  ])("%s waits, fires, and holds while the counts are unknown", (rule, bad, good) => {
    const { see } = only({ [rule]: true });
    const work = (counts: object) => ({ queues: { orders: { messages: 9, ...counts } } });
    expect([...see(work(good), 600), ...see(work(bad), 60)]).toEqual([]);
    expect(see(work(bad), 600)).toEqual([`+${rule} orders`]);
    expect([...see({ down: ["management"] }, 600), ...see({ queues: { orders: {} } }, 600)]).toEqual([]);
    expect(see(work(good), 70)).toEqual([`-${rule} orders`]);
  });

  test.each([
    ["4.2.5", "A delivery limit also ends the loop."],
    ["4.3.0", "but not one of basic.nack."],
  ])("on %s, the advice on a requeue storm says whether a delivery limit ends it", (version, advice) => {
    const input = poller("/", version)({ queues: { orders: { messages: 9, redeliverRate: 500 } } }, 0);
    const findings = requeueStorm.find(input, configOf().rules.requeueStorm);
    expect(findings).toMatchObject([{ advice: expect.stringContaining(advice) }]);
  });

  test("a DLQ that is being read is neither a requeue storm nor a queue without a consumer", () => {
    const { see } = only({ requeueStorm: true, noConsumer: true });
    expect(see({ queues: { "a.dlq": { messages: 9, ready: 9, consumers: 0, redeliverRate: 500 } } }, 600)).toEqual([]);
  });

  test.each([
    ["broker", "brokerUnreachable"],
    ["management", "brokerUnreachable"],
    ["archive", "archiveUnreachable"],
  ] as const)("an outage of the %s is reported after a minute", (part, rule) => {
    const { see, tracker } = watching();
    expect([...see({ down: [part] }, 60), ...see({})]).toEqual([]);
    expect(see({ down: [part] }, 600)).toEqual([`+${rule} single`]);
    expect(tracker.firing[0]?.advice).toBe(`The ${part} is down.`);
    expect(see({}, 70)).toEqual([`-${rule} single`]);
  });

  test("one vhost's poll neither ends another's alert nor repeats the archive's", () => {
    const tracker = new Tracker(configOf({ resolveAfter: "0s", rules: { archiveUnreachable: { for: "0s" } } }));
    tracker.step(poller("a")({ ...depth(1), down: ["archive"] }, 0));
    expect(tracker.step(poller("b")({ ...depth(0), down: ["archive"] }, 1))).toEqual([]);
    expect(tracker.step(poller("b")(depth(0), 2))).toMatchObject([{ rule: "archiveUnreachable", endedAt: 2 }]);
  });
});

describe("a storm", () => {
  test("of 1,000 queues is five alerts and one summary, and hides no other rule", () => {
    const { see, tracker } = watching({ rules: { archiveUnreachable: { for: "0s" } } });
    const queues = { ...manyDlqs(1000, 10), "q999.dlq": { messages: 11 } };
    const started = see({ queues }, 20);
    expect([started.length, started[0], started[5]]).toEqual([6, "+open q999.dlq", "+open storm"]);
    expect(tracker.firing.find(({ kind }) => kind === "storm")?.summary).toContain("995 more");
    expect(see({ queues, down: ["archive"] })).toEqual(["+archiveUnreachable single"]);
    const ended = see({}, 600).filter((line) => line.includes("open"));
    expect(ended).toEqual(started.map((line) => line.replace("+", "-")));
  });

  test("of 1,000 groups is the same", () => {
    const newGroups = Array.from({ length: 1000 }, (_, id) => ({ queue: "a.dlq", id: `${id}`, failure: FAILURE }));
    expect(only({ newGroup: true }).see({ newGroups }, 60)).toHaveLength(6);
  });

  test("of one flapping queue is bounded too", () => {
    const { see } = watching({ resolveAfter: "0s" });
    const sent = Array.from({ length: 29 }, () => [...see(depth(1)), ...see(depth(0))]).flat();
    expect(sent.filter((line) => line.startsWith("+"))).toHaveLength(6);
  });
});

test("a restart ends the alerts that the config no longer asks for, and keeps the rest", () => {
  const { see, tracker } = watching({ ignore: ["b.dlq"] });
  const unwanted = [alertOf({ queue: "b.dlq" }), alertOf({ vhost: "old" }), alertOf({ rule: "age" })];
  expect(tracker.restore([alertOf({ queue: "a.dlq" }), ...unwanted], ["/"], 5)).toEqual(unwanted);
  expect([...see({ down: ["management"] }, 60), ...see(depth(1), 600)]).toEqual([]);
  expect(see(depth(0), 70)).toEqual(["-open a.dlq"]);
});

test.each<[object, string]>([
  [{ rules: { age: { above: 5 } } }, "has no unit"],
  [{ rules: { rate: { within: "2d" } } }, "at most 24h"],
  [{ rules: { opne: true } }, "opne"],
  [{ channels: [{ type: "slack", url: "http://u:hunter2@127.0.0.1/" }] }, "without a user"],
  [{ channels: [{ type: "pagerduty", routingKey: "a".repeat(32) }] }, "url"],
  [{ channels: [{ type: "webhook", url: "http://127.0.0.1/", secret: "hunter2" }] }, "openssl rand"],
  [{ channels: Array(2).fill({ type: "slack", url: "http://127.0.0.1/hunter2" }) }, "same name"],
])("the config refuses %j", (section, why) => {
  const message = alertsSchema.safeParse(section).error?.message;
  expect(message).toContain(why);
  expect(message).not.toContain("hunter2");
});
