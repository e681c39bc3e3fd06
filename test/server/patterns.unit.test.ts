import fc from "fast-check";
import { expect, test } from "vitest";
import { CONSUMER_AWAY_MS, FollowedQueues, MOST_BY_PATTERN } from "../../src/monitor/followed-queues.js";
import { rulesOf } from "../../src/server/config/replay-rules.js";
import { Model } from "../../src/topology/model/model.js";
import { bind, exchange, modelsOf, queue, to } from "../audit/fixtures.js";

const ttl = { "x-message-ttl": 5000 };

/** A poll of these definitions, in which only the queues in `consumed` have a consumer. */
function pollOf(definitions, consumed: string[] = [], at = 0, change = (one) => one) {
  const [{ snapshot }] = modelsOf(definitions);
  const queues = snapshot.queues.map((one) => {
    const consumers = consumed.includes(one.name) ? 1 : 0;
    return change({ ...one, counts: { consumers, otherConsumers: consumers } });
  });
  const counts = new Map(queues.map(({ name, counts }) => [name, { ready: 0, consumers: counts.consumers }]));
  return { model: new Model({ ...snapshot, queues }), counts, at };
}

const following = (...names: string[]) => new FollowedQueues(names.map((name) => ({ name, archived: true })));
const archivedBy = (followed) => followed.queues.filter(({ archived }) => archived).map(({ name }) => name);
function takenAfter(followed, ...polls) {
  for (const poll of polls) followed.update(poll);
  return archivedBy(followed).sort();
}

test("a pattern takes no work queue and no wait queue, whoever is consuming, and takes each plain DLQ", () => {
  const service = fc.record({
    suffix: fc.constantFrom("", ".jobs", ".failed", "-error", "_error", ".rejected", ".dead-links", ".errors"),
    feeder: fc.constantFrom("none", "delay", "message-ttl", "loop", "overflow"),
    feederName: fc.constantFrom("retry", "wait.5s", "later", "holding"),
    via: fc.constantFrom("", "fanout", "direct"),
    hasDlq: fc.boolean(),
    isSubscribed: fc.boolean(),
    consumedIn: fc.array(fc.boolean(), { minLength: 3, maxLength: 3 }),
  });
  fc.assert(
    fc.property(fc.array(service, { minLength: 1, maxLength: 4 }), (services) => {
      const all = { queues: [], exchanges: [exchange("events", "topic")], bindings: [] };
      const consumed = [[], [], []];
      const dlqs = [];
      for (const [n, { suffix, feeder, feederName, via, hasDlq, isSubscribed, consumedIn }] of services.entries()) {
        const [work, side, dlq, back] = [`s${n}${suffix}`, `f${n}.${feederName}`, `d${n}.dlq`, `x${n}`];
        all.queues.push(queue(work, feeder === "loop" ? to("", side) : hasDlq ? to("", dlq) : {}));
        if (hasDlq) all.queues.push(queue(dlq));
        if (hasDlq) dlqs.push(dlq);
        if (isSubscribed) all.bindings.push(bind("events", work, "#"));
        const limit = { delay: ttl, loop: ttl, overflow: { "x-max-length": 10 } }[feeder];
        if (feeder !== "none") all.queues.push(queue(side, { ...limit, ...to(via && back, work) }));
        if (via) all.exchanges.push(exchange(back, via));
        if (via) all.bindings.push(bind(back, work, work));
        for (const [at, is] of consumedIn.entries()) if (is) consumed[at].push(work, feeder === "overflow" && side);
      }
      const followed = following("*");
      for (const names of consumed) {
        expect(dlqs).toEqual(expect.arrayContaining(takenAfter(followed, pollOf(all, names))));
      }
      expect(archivedBy(followed).sort()).toEqual(dlqs);
    }),
    { seed: 19, numRuns: 400 },
  );
});

test("takes by a route, by dlq and by a framework's name, and says once why it leaves each of the others", () => {
  const queues = [
    ...[queue("pay", to("", "bin")), queue("bin"), queue("idle", to("", "idle.rejected")), queue("idle.rejected")],
    ...[queue("lone-DLQ"), queue("ship"), queue("ship_error"), queue("error"), queue("EasyNetQ_Default_Error_Queue")],
    ...[queue("ship.failed"), queue("ship.parked"), queue("lazaret.replay.x.dlq"), queue("theirs.dlq")],
    ...[queue("loop.dlq", { ...ttl, ...to("", "ship") }), queue("stream.dlq", { "x-queue-type": "stream" })],
    ...[queue("own.dlq"), queue("brief.dlq", {}, { auto_delete: true })],
  ];
  const definitions = { queues, bindings: [bind("amq.topic", "ship.failed", "ship.failed")] };
  const poll = pollOf(definitions, ["pay", "theirs.dlq"], 0, (one) => ({ ...one, exclusive: one.name === "own.dlq" }));
  const followed = following("*");
  const refused = followed.update(poll).map(({ queue }) => queue);
  expect(archivedBy(followed)).toEqual([]);
  const taken = ["EasyNetQ_Default_Error_Queue", "bin", "error", "idle.rejected", "lone-DLQ", "ship_error"];
  expect(
    followed
      .update(poll)
      .map(({ queue }) => queue)
      .sort(),
  ).toEqual(taken);
  expect(archivedBy(followed).sort()).toEqual(taken);
  expect([...refused, ...taken].sort()).toEqual(queues.map(({ name }) => name).sort());
  expect(followed.update(poll)).toEqual([]);
  // A DLQ is needed most while its work queue's consumers are away.
  expect(takenAfter(followed, pollOf(definitions))).toContain("bin");
});

test("lets go of a queue that gets another consumer, and waits for that one to stay away", () => {
  const one = { queues: [queue("a.dlq")] };
  const followed = following("*.dlq");
  expect(takenAfter(followed, pollOf(one), pollOf(one))).toEqual(["a.dlq"]);
  expect(followed.update(pollOf(one, ["a.dlq"]))[0].text).toContain("lets go");
  expect(archivedBy(followed)).toEqual([]);
  expect(takenAfter(followed, pollOf(one, [], 1), pollOf(one, [], 2))).toEqual([]);
  const later = pollOf(one, [], CONSUMER_AWAY_MS);
  const unlisted = { ...later, counts: new Map([["a.dlq", { ready: 0, consumers: 1 }]]) };
  expect(takenAfter(followed, later, unlisted)).toEqual([]);
  expect(takenAfter(followed, later)).toEqual(["a.dlq"]);
});

test("without the management API it keeps what it has, takes nothing new, and says so once", () => {
  const followed = following("*.dlq");
  const two = pollOf({ queues: [queue("a.dlq"), queue("b.dlq")] });
  takenAfter(followed, pollOf({ queues: [queue("a.dlq")] }), two);
  const blind = { ...two, model: undefined };
  expect(followed.update(blind)).toMatchObject([{ text: expect.stringContaining("take no new queue") }]);
  expect(followed.update(blind)).toEqual([]);
  expect(takenAfter(followed, two)).toEqual(["a.dlq"]);
  expect(takenAfter(followed, { ...blind, counts: new Map([["a.dlq", "missing"]]) })).toEqual([]);
});

test("an entry that names a real queue is no pattern, also without the API and after that queue is gone", () => {
  const followed = following("a*");
  expect(followed.toCount).toEqual(["a*"]);
  const counts = new Map([["a*", { ready: 0, consumers: 0 }]]);
  const gone = pollOf({ queues: [queue("a.dlq")] });
  expect(takenAfter(followed, { model: undefined, counts, at: 0 }, gone, gone)).toEqual(["a*"]);
});

test("stops at the limit, and a name under watch keeps a queue out", () => {
  const poll = pollOf({ queues: Array.from({ length: MOST_BY_PATTERN + 5 }, (_, n) => queue(`${n}.dlq`)) });
  const followed = new FollowedQueues([
    { name: "0.dlq", archived: false },
    { name: "*", archived: true },
  ]);
  const taken = takenAfter(followed, poll, poll, poll);
  expect(taken).toHaveLength(MOST_BY_PATTERN);
  expect(taken).not.toContain("0.dlq");
});

test("a replay rule may name a queue that a pattern archives", () => {
  const rule = (name) => rulesOf([{ name: "r", queues: [name] }], [{ name: "/", archive: ["*.dlq"] }]);
  expect(rule("a.dlq")).toMatchObject([{ vhost: "/" }]);
  expect(() => rule("a")).toThrow("is not archived");
  expect(() => rule("a*.dlq")).toThrow("is a pattern");
});
