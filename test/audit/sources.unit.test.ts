import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { audit } from "../../src/audit/audit.js";
import { Model } from "../../src/topology/model/model.js";
import { parseTopologyFiles } from "../../src/topology/sources/files.js";
import { modelsOf, policy, queue, quorum, to } from "./fixtures.js";

const sample = (name: string) => readFileSync(`test/samples/topologies/${name}`, "utf8");
const read = (text: string, name = "f", options = {}) =>
  parseTopologyFiles([{ name, bytes: Buffer.from(text) }], name, options).map((snapshot) => new Model(snapshot));
const findingsOf = (models: Model[]) => audit(models).findings.filter(({ rule }) => rule !== "at-most-once");
const brief = (models: Model[]) => findingsOf(models).map((f) => `${f.severity} ${f.rule} ${f.queue}:${f.line}`);
const resource = (kind: string, spec: object, cluster = "mq") =>
  `---\napiVersion: rabbitmq.com/v1beta1\nkind: ${kind}\nspec: ${JSON.stringify({ ...spec, rabbitmqClusterReference: { name: cluster } })}\n`;

test.each([
  [
    "delay-per-message.json",
    ["error no-dlx bookings.release:11", "info per-message-ttl bookings.delay:10"],
    "short delay",
  ],
  ["dlq-feeds-itself.json", ["warning dlq-feeds-itself graveyard.q:11"], 'Policy "everything" also matches'],
  [
    "dlx-on-exchange.json",
    ["error no-dlx picking:11", "warning dead-letter-on-exchange :7", "info dlq-not-fed depot.dead:12"],
    'x-dead-letter-exchange is set on exchange "depot", where the broker ignores it',
  ],
  ["format-configmap.yaml", ["error no-dlx parcels:7"], "dropped"],
  ["format-helm.yaml", ["error no-dlx parcels:4"], "dropped"],
  ["format-operator.yaml", ["error dlx-missing parcels:1"], '"parcels.dlx" is not declared'],
  ["quarantine.json", [], ""],
  ["unbound-dlq.json", ["info dlq-not-fed refunds.dlq:11"], 'The dead letters of "refunds" go to "all.dlq"'],
  ["undeclared-binding.json", ["warning undeclared-binding surveys.closed:15"], 'queue "surveys.closed", which is not'],
  ["version-cycle.json", ["warning broker-bug exports:7"], "RabbitMQ 3.13.0 to 3.13.2 can drop"],
])("%s, also with a BOM and CRLF", (name, expected, words) => {
  for (const text of [sample(name), `\uFEFF${sample(name).replaceAll("\n", "\r\n")}`]) {
    const models = read(text, name);
    expect(brief(models)).toEqual(expected);
    expect(
      findingsOf(models)
        .map(({ message }) => message)
        .join(),
    ).toContain(words);
  }
});

test.each([
  [sample("format-rascal.json"), /Rascal.*export_definitions/],
  [sample("format-terraform.tf"), /Terraform.*export_definitions/],
  ["apiVersion: rabbitmq.com/v1beta1\nkind: Queue\nspec:\n  name: {{ .Values.SECRET }}\n", /f:4 .*helm template/],
  ["{{- range .Values.SECRET }}\nkind: Queue\na: b\n{{- end }}\n", /f:1 .*helm template/],
  ['a: 1\nb: "SECRET\n', /not valid YAML/],
  ['data:\n  d.json: |\n    {"queues": [\n    SECRET]}\n', /f:4 is not valid JSON/],
  [resource("Queue", { durable: true }), /f:2: this Queue has no spec.name/],
  ["apiVersion: v1\nkind: Secret\ndata:\n  a: SECRET\n", /holds neither/],
  [resource("Queue", { name: "q", type: "quorum" }), /f:2: the operator refuses/],
  [resource("queue", { name: "q" }), /Did you mean "Queue"/],
  ['// SECRET\n{"queues": []}', /not valid JSON.*comment/],
  ["", /holds neither/],
])("refusal %# names its cause and quotes no value", (text, message) => {
  expect(() => read(text)).toThrow(message);
  expect(() => read(text)).not.toThrow("SECRET");
});

test("the operator's defaults", () => {
  const [{ snapshot }] = read(
    resource("Queue", { name: "q" }) +
      resource("Exchange", { name: "x" }) +
      resource("Binding", { source: "x", destination: "q", destinationType: "queue" }) +
      resource("Policy", { name: "p", pattern: ".", definition: {} }) +
      resource("OperatorPolicy", { name: "p", pattern: ".", definition: {} }) +
      ["User", "Permission", "TopicPermission", "Federation", "Shovel", "SchemaReplication"]
        .map((kind) => resource(kind, {}))
        .join(""),
  );
  expect(snapshot).toMatchObject({
    vhost: "/",
    queues: [{ type: "classic", durable: false, autoDelete: false }],
    exchanges: [{ type: "direct" }],
    bindings: [{ routingKey: "" }],
    policies: [{ "apply-to": "all", priority: 0 }],
    operatorPolicies: [{ "apply-to": "queues", priority: 0 }],
  });
});

test("a vhost's queue type and a cluster's version reach resources in other documents", () => {
  const [{ snapshot }] = read(
    `${resource("Queue", { name: "q", vhost: "v" })}${resource("Vhost", { name: "v", defaultQueueType: "quorum" })}---
{apiVersion: rabbitmq.com/v1beta1, kind: RabbitmqCluster, metadata: {name: mq}, spec: {image: "rabbitmq:3.13.1-management"}}`,
  );
  expect(snapshot).toMatchObject({ vhost: "v", brokerVersion: "3.13.1", queues: [{ type: "quorum" }] });
});

test("an exchange in another cluster takes no dead letters", () => {
  const text = sample("format-operator.yaml") + resource("Exchange", { name: "parcels.dlx" }, "other");
  expect(brief(read(text))).toEqual(["error dlx-missing parcels:1"]);
});

test.each([
  [`apiVersion: v1\nkind: Secret\ndata:\n  any: ${btoa('{"queues":[{"name":"q"}]}')}\n`, 4],
  ["definitions:\n  enabled: true\n  queues:\n    - name: q\n", 4],
  [JSON.stringify({ apiVersion: "v1", items: [{ data: { d: '{"queues":[{"name":"q"}]}' } }] }), 1],
])("embedded definitions: %s", (text, line) => expect(brief(read(text))).toEqual([`error no-dlx q:${line}`]));

test("a replaced policy is reported, and named as the cause", () => {
  const dlx = policy("p", "^a$", { "dead-letter-exchange": "" });
  const findings = findingsOf(modelsOf({ queues: [queue("a")], policies: [dlx, dlx, policy("p", "^b$", {})] }));
  expect(findings).toMatchObject([
    { rule: "no-dlx", message: expect.stringContaining("a later policy of that name") },
    { rule: "duplicate-policy" },
  ]);
});

test.each([
  ["3.12.14", []],
  ["3.13.2", ["warning"]],
  ["3.13", ["info"]],
  ["3.13.3", []],
])("the loop bug on %s", (brokerVersion, severities) => {
  const findings = findingsOf(read(sample("version-cycle.json"), "f", { brokerVersion }));
  expect(findings.map(({ severity }) => severity)).toEqual(severities);
});

test.each(["failed", "pay.parking", "pay.parked", "pay.error", "pay.quarantine"])(
  "%s is a DLQ unless consumed",
  (name) => {
    const [model] = modelsOf({ queues: [queue("pay"), queue(name), queue("car.parking")] });
    expect(model.withRole("dead-letter").map((one) => one.name)).toEqual([name]);
    const queues = model.snapshot.queues.map((one) => ({ ...one, counts: { consumers: 1 } }));
    expect(new Model({ ...model.snapshot, queues }).role(name)).toBe("work");
  },
);

test.each([
  ["3.11.19", true],
  ["3.11.20", false],
  ["3.12.1", true],
  ["3.12.2", false],
])("at-least-once into the queue itself on %s", (rabbit_version, found) => {
  const args = { ...to("", "q"), "x-dead-letter-strategy": "at-least-once", "x-overflow": "reject-publish" };
  const findings = findingsOf(modelsOf({ rabbit_version, queues: [quorum("q", args)] }));
  expect(findings.some(({ rule }) => rule === "broker-bug")).toBe(found);
});
