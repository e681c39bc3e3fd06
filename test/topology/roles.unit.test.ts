import { expect, test } from "vitest";
import { audit } from "../../src/audit/audit.js";
import { listDlqs } from "../../src/operations/list.js";
import { planProbe } from "../../src/provision/probe/plan.js";
import { planProtection } from "../../src/provision/protect/plan.js";
import { graphOf } from "../../src/topology/model/graph.js";
import { Model } from "../../src/topology/model/model.js";
import type { Counts, Snapshot } from "../../src/topology/model/snapshot.js";
import { MENDABLE, OTHERS } from "../audit/faults.js";
import { bind, exchange, modelsOf, queue, to } from "../audit/fixtures.js";

const CONSUMED: Counts = { consumers: 1, otherConsumers: 1 };
const ARCHIVED: Counts = { consumers: 1, otherConsumers: 0 };
const CONSUMER_AWAY: Counts = { consumers: 0, delivered: 5 };

/** The DLQs of a live vhost. A queue that `counts` does not name has no consumer and has delivered nothing. */
function dlqsOf(definitions: object, counts: Record<string, Counts> = {}, more: Partial<Snapshot> = {}): string[] {
  const [{ snapshot }] = modelsOf(definitions);
  const queues = snapshot.queues.map((one) => ({ ...one, counts: counts[one.name] ?? { consumers: 0 } }));
  return listDlqs([new Model({ ...snapshot, source: "broker", queues, ...more })]).map(({ name }) => name);
}

test.each(["dead-links", "poison-control", "orders.dead", "dlq-reports"])(
  "%s, which no route reaches, is a DLQ only while nobody but Lazaret consumes it",
  (name) => {
    const definitions = { queues: [queue(name)] };
    expect(dlqsOf(definitions)).toEqual([name]);
    expect(dlqsOf(definitions, { [name]: ARCHIVED })).toEqual([name]);
    expect(dlqsOf(definitions, { [name]: CONSUMED })).toEqual([]);
  },
);

test.each(["dlq", "orders.dlq", "ordersDLQ", "orders_error", "orders.XQ", "error", "wolverine-dead-letter-queue"])(
  "%s stays a DLQ when it is consumed",
  (name) => expect(dlqsOf({ queues: [queue(name)] }, { [name]: CONSUMED })).toEqual([name]),
);

test("a consumed dead-links is a DLQ if dead letters reach it, and not if only its own retries do", () => {
  const counts = { "dead-links": CONSUMED };
  expect(
    dlqsOf({ queues: [queue("dead-links"), queue("crawl", to("", "dead-links"))] }, { ...counts, crawl: CONSUMED }),
  ).toEqual(["dead-links"]);
  const retry = queue("dead-links.retry", { ...to("", "dead-links"), "x-message-ttl": 5000 });
  expect(dlqsOf({ queues: [queue("dead-links"), retry] }, counts)).toEqual([]);
});

test("where the broker hides consumers, a name must be plainly a DLQ's", () => {
  const names = ["dead-links", "orders.dead", "dead-letters"];
  const unknown = Object.fromEntries(names.map((name) => [name, {}]));
  const definitions = { queues: names.map((name) => queue(name)) };
  expect(dlqsOf(definitions, unknown, { consumersHidden: true })).toEqual(["dead-letters", "orders.dead"]);
});

test.each([
  ["with a TTL", { "x-message-ttl": 5000 }, {}],
  ["without one", {}, {}],
  ["that passes old letters on", {}, { ...to("", "attic"), "x-message-ttl": 5000 }],
])("the archiver does not turn a DLQ into a work queue, behind an idle queue %s", (_, work, bin) => {
  const queues = [queue("orders", { ...to("", "bin"), ...work }), queue("bin", bin), queue("attic")];
  expect(dlqsOf({ queues }, { bin: ARCHIVED })).toContain("bin");
});

test.each([
  ["is consumed", "later", {}, [], { jobs: CONSUMED }],
  ["is behind a queue that is named for delaying", "jobs.delay", {}, [], {}],
  ["has a DLQ of its own", "later", to("", "jobs.dlq"), [], {}],
  ["is also published to", "later", {}, [bind("amq.topic", "jobs", "job.*")], {}],
])("behind a delay queue with no TTL, a queue is no DLQ if it %s", (_, delay, args, bindings, counts) => {
  const queues = [queue(delay, to("", "jobs")), queue("jobs", args), queue("jobs.dlq")];
  expect(dlqsOf({ queues, bindings }, counts)).toEqual(["jobs.dlq"]);
});

test("a consumed DLQ stays one while the consumer of its work queue is away", () => {
  const behind = (name: string, ...more: object[]) => ({
    queues: [queue("orders", to("", name)), queue(name), ...more],
  });
  expect(dlqsOf(behind("bin"), { bin: CONSUMED, orders: CONSUMER_AWAY })).toEqual(["bin"]);
  expect(dlqsOf(behind("failures"), { failures: CONSUMED })).toEqual(["failures"]);
  expect(dlqsOf(behind("bin", queue("mail", to("", "bin"))), { bin: CONSUMED, mail: CONSUMED })).toEqual(["bin"]);
  const throughDlx = {
    queues: [queue("orders", to("dlx")), queue("bin")],
    exchanges: [exchange("dlx", "fanout")],
    bindings: [bind("dlx", "bin")],
  };
  expect(dlqsOf(throughDlx, { bin: CONSUMED })).toEqual(["bin"]);
});

test("the lock that a sender takes on a DLQ is no DLQ", () => {
  const lock = queue("lazaret.replay.orders.dlq", {}, { exclusive: true, durable: false });
  expect(dlqsOf({ queues: [queue("orders.dlq"), lock] })).toEqual(["orders.dlq"]);
});

const KEPT_KEYS = {
  queues: [queue("orders", to("x")), queue("by-name", to("x")), queue("bin", to("amq.fanout")), queue("pay.failed")],
  exchanges: [exchange("x", "direct")],
  bindings: [bind("amq.direct", "orders", "k"), bind("x", "bin", "k"), bind("x", "bin", "by-name")],
};

test.each(Object.entries({ ...MENDABLE, ...OTHERS, "dead letters that keep their keys": KEPT_KEYS }))(
  "the exchanges that replays leave behind change nothing: %s",
  (_, definitions) => {
    const [{ snapshot }] = modelsOf(definitions);
    const names = snapshot.queues.map(({ name }) => name);
    const afterReplays: Snapshot = {
      ...snapshot,
      exchanges: [
        ...snapshot.exchanges,
        ...names.map((name) => ({ name: `lazaret.replay.${name}`, type: "fanout", arguments: {} })),
      ],
      bindings: [
        ...snapshot.bindings,
        ...names.map((name) => ({
          source: `lazaret.replay.${name}`,
          destination: name,
          destinationType: "queue" as const,
          routingKey: "",
          arguments: {},
        })),
      ],
    };
    const findings = (model: Model) => ({
      roles: names.map((name) => model.role(name)),
      ls: listDlqs([model]),
      audit: audit([model]),
      graph: graphOf(model),
      protect: planProtection(model, { target: { pattern: ".*" } }),
      probe: names.filter((name) => model.queue(name).type !== "stream").map((name) => planProbe(model, name)),
    });
    expect(findings(new Model(afterReplays))).toEqual(findings(new Model(snapshot)));
  },
);
