import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { audit } from "../../src/audit/audit.js";
import { RULES } from "../../src/audit/rules/list.js";
import { compileSilences } from "../../src/audit/silence.js";
import { defineQueue } from "../../src/topology/definition.js";
import { planTopology } from "../../src/topology/plan.js";
import { MENDABLE, OTHERS } from "./faults.js";
import { alarmsIn, bind, exchange, modelsOf, policy, queue, to } from "./fixtures.js";

test.each(Object.entries({ ...MENDABLE, ...OTHERS }))("%s", (_, { alarms, ...definitions }) => {
  const models = modelsOf(definitions);
  expect(alarmsIn(models)).toEqual(alarms);
  for (const { fix } of audit(models).findings) expect(fix).not.toBe("");
});

test.each(Object.entries(MENDABLE))("the entries to put in a file mend %s", (_, { alarms, ...definitions }) => {
  const mended = structuredClone(definitions);
  const [{ fix }] = audit(modelsOf(definitions)).findings;
  for (const [, section, entry] of fix.matchAll(/^Put in "(\w+)": (.*)$/gm)) {
    const added = JSON.parse(entry);
    mended[section] = [...(mended[section] ?? []).filter(({ name }) => !name || name !== added.name), added];
  }
  expect(alarmsIn(modelsOf(mended))).toEqual([]);
});

test("where an argument stands in the way, the fix gives the arguments to declare", () => {
  const [{ fix }] = audit(modelsOf({ queues: [queue("q.dlq", { "x-message-ttl": 5000, keep: 1 })] })).findings;
  expect(fix).toContain('Change in "queues": {"vhost":"/","name":"q.dlq","arguments":{"keep":1}}');
  expect(fix).not.toContain("policies");
});

test.each([
  ["4.2.5", /always requeued, or/, /management UI/],
  ["4.3.0", /no limit ends a loop of basic\.nack/, /basic\.reject, closes its channel.*first look/],
])("on %s, the findings about delivery limits say which returns count", (version, ofWork, ofDlq) => {
  const quorum = { "x-queue-type": "quorum" };
  const queues = [queue("q", { ...quorum, ...to("", "q.dlq"), "x-delivery-limit": -1 }), queue("q.dlq", quorum)];
  const { findings } = audit(modelsOf({ rabbit_version: version, queues }));
  const messageOf = (name: string) => findings.find(({ rule }) => rule === name)?.message;
  expect(messageOf("no-delivery-limit")).toMatch(ofWork);
  expect(messageOf("dlq-delivery-limit")).toMatch(ofDlq);
});

const OPTIONS = [
  {},
  { retry: { delays: [] } },
  { retry: { delays: ["10ms", "100ms", "0.3s", "1h"] }, ttl: "30s" },
  { maxLength: 10, overflow: "refuse", ttl: "1s" },
  { maxBytes: 1000, overflow: "dead-letter" },
  { crashIsolation: false, deadLetter: { queue: "hospital" }, ttl: "1h" },
  {
    bindings: [
      { exchange: "shop", routingKey: "order.*" },
      { exchange: "all", type: "fanout" },
    ],
  },
  { name: "payment.failed", bindings: [{ exchange: "shop" }] },
  { name: "mail-retry" },
  { name: "mail-retry", ttl: "1h", deadLetter: { queue: "hospital" } },
  { name: "error", ttl: "1h" },
  { name: "dead-links" },
];

test.each(OPTIONS)("our own topology raises no alarm, with %j", (options) => {
  for (const type of ["quorum", "classic"]) {
    const plan = planTopology(defineQueue({ name: "orders", type, ...options }));
    for (const version of ["3.10.8", "3.13.7", "4.2.5", "4.3.5"]) {
      const models = modelsOf({
        rabbit_version: version,
        queues: plan.queues,
        exchanges: plan.exchanges,
        bindings: plan.bindings.map((binding) => bind(binding.exchange, binding.queue, binding.routingKey)),
      });
      expect(alarmsIn(models)).toEqual([]);
      expect(audit(models).findings.filter(({ rule }) => rule !== "at-most-once")).toEqual([]);
      expect(plan.queues.map(({ name }) => models[0].role(name))).toEqual(plan.queues.map(({ role }) => role));
    }
  }
});

test.each(
  Object.entries({
    "queues that need no DLX": {
      queues: [
        queue("events", { "x-queue-type": "stream" }),
        ...[
          "amq.gen-Xy",
          "rpc.reply",
          "celery@a.celery.pidbox",
          "lazaret.canary.a1",
          "orders_error",
          "ordersDeadLetter",
        ].map((name) => queue(name)),
        queue("mine", {}, { exclusive: true }),
        queue("tap", {}, { durable: false, auto_delete: true }),
      ],
    },
    "a broad policy that leaves the DLQ out": {
      queues: [queue("q", { "x-message-ttl": 60_000 }), queue("bin")],
      bindings: [bind("amq.fanout", "bin")],
      policies: [policy("all", "^(?!bin$)", { "dead-letter-exchange": "amq.fanout" })],
    },
    "an alternate exchange that takes the rest": {
      queues: [queue("q", to("x")), queue("some"), queue("rest")],
      exchanges: [exchange("x", "direct", { "alternate-exchange": "amq.fanout" })],
      bindings: [bind("amq.topic", "q", "#"), bind("x", "some", "k"), bind("amq.fanout", "rest")],
    },
    "a retry loop that keeps its key, with an error queue": {
      queues: [
        queue("q", to("amq.fanout")),
        queue("q-retry", { ...to("amq.direct"), "x-message-ttl": 5000 }),
        queue("q-error"),
      ],
      bindings: [bind("amq.direct", "q", "k"), bind("amq.fanout", "q-retry")],
    },
    "a DLQ that expires into a parking lot": {
      queues: [queue("q.dlq", { ...to("", "q.parkingLot"), "x-message-ttl": 60_000 }), queue("q.parkingLot")],
    },
    "arguments of plugins": {
      queues: [
        queue("q.dlq", {
          "x-max-priority": 5,
          "x-cache-ttl": 9,
          "x-max-in-memory-length": 0,
          "x-message-deduplication": true,
        }),
      ],
    },
  }),
)("no false alarm for %s", (_, definitions) => {
  expect(audit(modelsOf(definitions)).findings.filter(({ rule }) => rule !== "at-most-once")).toEqual([]);
});

test.each([
  [
    "a key that the publisher chooses",
    { exchanges: [exchange("x", "direct")], bindings: [bind("x", "bin", "k"), bind("amq.fanout", "q")] },
  ],
  ["x-delayed-message", { exchanges: [exchange("x", "x-delayed-message")], bindings: [bind("x", "bin")] }],
  [
    "headers that differ",
    { exchanges: [exchange("x", "headers")], bindings: [bind("x", "bin", "", { arguments: { a: 1 } })] },
  ],
  ["PCRE syntax", { queues: [queue("q")], policies: [policy("p", "^q++\\K", { "dead-letter-exchange": "x" })] }],
])("it cannot tell, and says why: %s", (why, definitions) => {
  const models = modelsOf({ queues: [queue("q", to("x")), queue("bin")], ...definitions });
  expect(alarmsIn(models)).toEqual([]);
  expect(audit(models).findings).toContainEqual(
    expect.objectContaining({ rule: "cannot-tell", queue: "q", message: expect.stringContaining(why) }),
  );
});

test("a shared DLQ is information", () => {
  const { findings } = audit(
    modelsOf({ queues: [queue("a", to("", "bin")), queue("b", to("", "bin")), queue("bin")] }),
  );
  expect(findings.find(({ rule }) => rule === "shared-dlq")).toMatchObject({ severity: "info", queue: "bin" });
});

test.each([
  [["no-dlx"], []],
  [
    ["no-dlx:a:b", "auto-ack"],
    ["a.1.z", "az"],
  ],
  [["*:a.*.z"], ["a:b", "az"]],
  [["no-dlx:az*z"], ["a:b", "a.1.z", "az"]],
])("silencing %j leaves %j", (entries, left) => {
  const report = audit(
    modelsOf({ queues: ["a:b", "a.1.z", "az"].map((name) => queue(name)) }),
    compileSilences(entries),
  );
  expect(report.findings.map((finding) => finding.queue)).toEqual(left);
  expect(report.summary.silenced).toBe(3 - left.length);
});

test("silencing a rule that does not exist is an error", () => {
  expect(() => compileSilences(["nodlx:q"])).toThrow('Did you mean "no-dlx"?');
});

test("the manual lists every rule with its severity", () => {
  const rows = [...readFileSync("docs/audit.md", "utf8").matchAll(/^\| `([a-z-]+)` +\| (error|warning|info)/gm)];
  expect(rows.map(([, name, severity]) => ({ name, severity }))).toEqual(
    RULES.map(({ name, severity }) => ({ name, severity })),
  );
});
