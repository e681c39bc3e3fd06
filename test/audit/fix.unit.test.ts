import { expect, test } from "vitest";
import { audit } from "../../src/audit/audit.js";
import { withChanges } from "../../src/audit/change.js";
import { planFixes } from "../../src/audit/plan.js";
import { queueConflict } from "../../src/topology/conflict.js";
import { defineQueue } from "../../src/topology/definition.js";
import { Model } from "../../src/topology/model/model.js";
import { traceDeadLetter } from "../../src/topology/model/trace.js";
import { planTopology } from "../../src/topology/plan.js";
import { bind, exchange, modelsOf, policy, queue, to } from "./fixtures.js";
import { generate } from "./proof/generate.js";

function fixed(definitions) {
  const [model] = modelsOf(definitions);
  const plan = planFixes(model, (rule) => rule !== "ttl-in-seconds");
  return { plan, after: new Model(withChanges(model.snapshot, plan.changes)) };
}

test.each(
  Object.entries({
    "a misspelled argument that names a missing exchange": { queues: [queue("q", { "dead-letter-exchange": "x" })] },
    "a misspelled argument that names an exchange for some keys": {
      queues: [queue("q", { "dead-letter-exchange": "x" }), queue("bin")],
      exchanges: [exchange("x", "topic")],
      bindings: [bind("amq.topic", "q", "#"), bind("x", "bin", "a.*")],
    },
    "a displaced policy that names a missing exchange": {
      queues: [queue("q")],
      policies: [policy("a", "^q$", { "dead-letter-exchange": "x" }), policy("b", "^q$", { "max-length": 9 }, 1)],
    },
    "a topic DLX without bindings": {
      queues: [queue("q", to("x"))],
      exchanges: [exchange("x", "topic")],
      bindings: [bind("amq.topic", "q", "order.*")],
    },
    "a broad policy with a TTL and a route": {
      queues: [queue("q")],
      policies: [policy("all", ".*", { "message-ttl": 8000, "dead-letter-exchange": "x" })],
    },
  }),
)("after the fix for %s, a message with any key rests in a DLQ", (_, definitions) => {
  const { after } = fixed(definitions);
  for (const routingKey of ["q", "order.created", "other"]) {
    expect(traceDeadLetter(after, "q", "rejected", { routingKey, noConsumers: true })).toMatchObject({
      verdict: "kept",
      queues: ["q.dlq"],
    });
  }
});

test("a fix that needs a name which the broker refuses is advice", () => {
  const { plan } = fixed({ queues: [queue("q".repeat(254))] });
  expect(plan).toMatchObject({ changes: [], advice: [{ summary: expect.stringMatching(/^Advice only/) }] });
});

test("in generated topologies, the only errors left after the fixes are in queues that the plan gave advice for", () => {
  for (const topology of generate(3, 60, "4.2.5")) {
    const { plan, after } = fixed(topology);
    const advised = plan.advice.map(({ queue }) => queue);
    const errors = audit([after]).findings.filter(({ severity }) => severity === "error");
    expect(errors.filter(({ queue }) => !advised.includes(queue))).toEqual([]);
  }
});

test("a conflict over a work queue points to protect", () => {
  const work = planTopology(defineQueue({ name: "orders" })).queues.find(({ role }) => role === "work");
  expect(queueConflict(work, "inequivalent arg 'x-dead-letter-exchange'").message).toContain("lazaret protect orders");
});
