import fc from "fast-check";
import { expect, test } from "vitest";
import { mermaidOf } from "../../src/audit/mermaid.js";
import { listDlqs } from "../../src/operations/list.js";
import { graphOf } from "../../src/topology/model/graph.js";
import { exactKey, topicKey } from "../../src/topology/model/key.js";
import { bind, exchange, modelsOf, queue, to } from "./fixtures.js";

test("what is said of a pattern of keys holds for every key that it stands for", () => {
  const words = (...choices: string[]) =>
    fc.array(fc.constantFrom(...choices), { maxLength: 3 }).map((ws) => ws.join("."));
  const pattern = words("a", "b", "*", "#");
  fc.assert(
    fc.property(
      fc.constantFrom("amq.topic", "amq.direct"),
      pattern,
      pattern,
      words("a", "b"),
      (dlx, bound, known, key) => {
        const [{ router }] = modelsOf({
          queues: [queue("bin"), queue("work")],
          exchanges: [exchange("in", "topic")],
          bindings: [bind(dlx, "bin", bound), bind("in", "work", known)],
        });
        fc.pre(router.route("in", exactKey(key)).delivered === "yes");
        expect([router.route(dlx, exactKey(key)).delivered, "unknown"]).toContain(
          router.route(dlx, topicKey(known)).delivered,
        );
      },
    ),
    { numRuns: 500, seed: 1 },
  );
});

test("DLQs are found by route and by name, and wait queues are left out", () => {
  const models = modelsOf({
    queues: [
      queue("orders", { ...to("amq.direct", "k"), "x-message-ttl": 60_000 }),
      queue("any", to("amq.direct")),
      queue("bin"),
      queue("mail", to("", "mail.dlq")),
      queue("mail.dlq", { ...to("", "mail"), "x-message-ttl": 5000 }),
      queue("billing"),
      queue("billing_error"),
    ],
    bindings: [bind("amq.direct", "bin", "k"), bind("amq.fanout", "any")],
  });
  expect(listDlqs(models)).toMatchObject([
    { name: "billing_error", depth: null, foundBy: "name", sources: ["billing"], frameworks: ["masstransit"] },
    { name: "bin", depth: null, foundBy: "topology", sources: ["orders"], possibleSources: ["any"] },
  ]);
});

test("the graph marks the losing route alone, also on a shared exchange", () => {
  const [model] = modelsOf({
    queues: [queue("good", to("amq.direct", "k")), queue("bad", to("amq.direct", "other")), queue("bin")],
    bindings: [bind("amq.direct", "bin", "k")],
  });
  const graph = graphOf(model);
  const name = (id: string) => graph.nodes.find((node) => node.id === id)?.name;
  expect(JSON.parse(JSON.stringify(graph))).toStrictEqual(graph);
  expect(graph.edges.map(({ from, to, label, status }) => [name(from), label, name(to), status])).toEqual([
    ["good", "k", "amq.direct", "ok"],
    ["amq.direct", "k", "bin", "ok"],
    ["bad", "other", "amq.direct", "loses"],
    ["amq.direct", "other", "no queue takes it", "loses"],
  ]);
  expect(mermaidOf([graph])).toContain("linkStyle 2,3 ");
});

test("names stay text in a diagram", () => {
  const name = '"]\nclick a "b" %%{init}%% <img> `x` | direction TB';
  const diagram = (text: string) =>
    mermaidOf(
      modelsOf({ queues: [queue(text, { ...to(text, text) }, { vhost: text })] }).map((model) => graphOf(model)),
    );
  const skeleton = (text: string) => diagram(text).replace(/"(?:[\w ./-]|#\d+;|<br>|lost:)*"/g, '""');
  expect(skeleton(name)).toBe(skeleton("plain"));
  expect(diagram(name)).not.toContain("direction TB");
});
