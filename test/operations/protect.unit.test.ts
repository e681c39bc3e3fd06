import { expect, test } from "vitest";
import { planProtection } from "../../src/provision/protect/plan.js";
import { modelOf, policy, QUORUM, toDlx } from "./models.js";

const HIGHEST = 2 ** 31 - 1;
const ROUTE = { "dead-letter-exchange": "q.dlx", "dead-letter-routing-key": "q" };
const AT_LEAST_ONCE = { "dead-letter-strategy": "at-least-once", overflow: "reject-publish" };

const planOf = (broker, queue = "q", more = {}) =>
  planProtection(modelOf(broker), { target: { queue }, ...more }).queues[0];
const policyOf = (plan, queue = plan.queue) =>
  plan.changes.find((change) => change.kind === "policy" && change.queue === queue)?.policy;

test("carries over the policy in effect, and not one that the broker skips", () => {
  const plan = planOf({
    queues: { q: {} },
    policies: [
      policy("limits", "^q$", { "max-length": 5, "ha-mode": "all" }, 3),
      policy("skipped", "^q$", { "message-ttl": 1, "delivery-limit": 2 }, 9),
    ],
  });
  expect(policyOf(plan).priority).toBe(10);
  expect(policyOf(plan).definition).toEqual({ "max-length": 5, ...ROUTE });
  expect(plan.notes.join()).toContain('Policy "skipped" matches but never applied');
});

test.each([
  ["unbounded", {}, false, AT_LEAST_ONCE],
  ["bounded", { "x-max-length": 5 }, false, {}],
  ["bounded in bytes", { "x-max-length-bytes": 5 }, false, {}],
  ["drop-head by choice", { "x-overflow": "drop-head" }, false, {}],
  ["refusing already", { "x-max-length": 5, "x-overflow": "reject-publish" }, false, AT_LEAST_ONCE],
  ["bounded, when asked", { "x-max-length": 5 }, true, AT_LEAST_ONCE],
  ["at most once by argument", { "x-dead-letter-strategy": "at-most-once" }, true, {}],
])("at-least-once for a quorum queue: %s", (_, args, atLeastOnce, keys) => {
  const plan = planOf({ queues: { q: { ...QUORUM, ...args } } }, "q", { atLeastOnce });
  expect(policyOf(plan).definition).toEqual({ ...ROUTE, ...keys });
  expect(plan.notes.join().includes("at most once")).toBe(keys !== AT_LEAST_ONCE);
});

test("an operator's length limit counts as a bound, and is named where it catches the DLQ", () => {
  const plan = planOf({ queues: { q: QUORUM }, operatorPolicies: [policy("cap", ".*", { "max-length": 9 })] });
  expect(policyOf(plan).definition).toEqual(ROUTE);
  expect(plan.notes.join()).toContain('"q.dlq" holds at most 9 messages. Operator policy "cap" overrides');
});

test("a broken route by policy is replaced, keeping at-least-once, and the DLQ is exempted first", () => {
  const broad = { "dead-letter-exchange": "gone", "max-length": 5, "target-group-size": 3, ...AT_LEAST_ONCE };
  const plan = planOf({ queues: { q: QUORUM }, policies: [policy("all", ".*", broad)] });
  expect(plan.changes.map(({ kind }) => kind)).toEqual(["policy", "queue", "exchange", "binding", "policy"]);
  expect(policyOf(plan).definition).toEqual({ ...broad, ...ROUTE });
  expect(policyOf(plan, "q.dlq").definition).toEqual({ "target-group-size": 3, "delivery-limit": HIGHEST });
});

test.each([
  ["argument x-dead-letter-exchange overrides", { queues: { q: toDlx("gone") } }],
  [
    "same priority",
    { queues: { q: {} }, policies: [policy("a", "q", { "max-length": 1 }), policy("b", "q", { expires: 9 })] },
  ],
  [
    "Part of its route is in use",
    {
      queues: { q: {}, dead: {} },
      policies: [policy("p", "^q$", { "dead-letter-exchange": "amq.direct" })],
      exchanges: { shop: "direct" },
      bindings: [
        ["shop", "a", "q"],
        ["shop", "b", "q"],
        ["amq.direct", "a", "dead"],
      ],
    },
  ],
  [
    'Exchange "q.dlx" exists',
    { queues: { q: {}, o: {} }, exchanges: { "q.dlx": "fanout" }, bindings: [["q.dlx", "", "o"]] },
  ],
  ['Queue "q.dlq" exists', { queues: { q: {}, "q.dlq": {} }, exclusive: ["q.dlq"] }],
  ["another pattern", { queues: { q: {} }, policies: [policy("lazaret-protect-q", "^other$", { expires: 9 })] }],
])("changes nothing and says: %s", (reason, broker) => {
  expect(planOf(broker)).toMatchObject({ action: "blocked", changes: [], reason: expect.stringContaining(reason) });
});

test.each([
  ["4.2.5", {}, [], "make-safe", undefined],
  ["4.2.5", { "x-delivery-limit": -1 }, [], "none", undefined],
  ["4.2.5", { "x-delivery-limit": 3 }, [], "blocked", "argument x-delivery-limit (3)"],
  ["4.2.5", { "x-delivery-limit": -1 }, [policy("cap", ".*", { "delivery-limit": 5 })], "blocked", 'policy "cap"'],
  ["3.13.7", {}, [], "none", undefined],
  ["3.13.7", { "x-delivery-limit": -1 }, [], "blocked", "argument x-delivery-limit (-1)"],
])("a quorum DLQ on %s with %j and %j: %s", (version, args, operatorPolicies, action, blamed) => {
  const plan = planOf({ version, queues: { dlq: { ...QUORUM, ...args } }, operatorPolicies }, "dlq");
  expect(plan).toMatchObject({ action, notes: blamed ? [expect.stringContaining(blamed)] : [] });
  expect(policyOf(plan)?.definition).toEqual(action === "make-safe" ? { "delivery-limit": HIGHEST } : undefined);
});

test("a pattern skips what needs no DLQ, leaves sound routes alone, and sees to a shared DLQ once", () => {
  const model = modelOf({
    queues: {
      ...{ a: toDlx("", "dead"), b: toDlx("", "dead"), bare: {}, dead: QUORUM, mine: {} },
      ...{ log: { "x-queue-type": "stream" }, loop: toDlx("", "loop.wait") },
      "loop.wait": { "x-message-ttl": 9, ...toDlx("", "loop") },
    },
    exclusive: ["mine"],
  });
  const { queues } = planProtection(model, { target: { pattern: "." } });
  expect(queues.map(({ queue, action, changes }) => `${queue} ${action} ${changes.length}`)).toEqual([
    ...["a make-safe 1", "b none 0", "bare protect 4", "dead skipped 0"],
    ...["log skipped 0", "loop none 0", "loop.wait skipped 0", "mine skipped 0"],
  ]);
  for (const pattern of ["", "(", "^absent"]) expect(() => planProtection(model, { target: { pattern } })).toThrow();
});

test("a name with no room for a suffix is blocked", () => {
  const name = "n".repeat(253);
  expect(planOf({ queues: { [name]: {} } }, name).reason).toContain("257 bytes");
});
