import { expect, test } from "vitest";
import { audit } from "../../src/audit/audit.js";
import { readModels } from "../../src/operations/list.js";
import { traceDeadLetter } from "../../src/topology/model/trace.js";
import { startChild } from "../support/child.js";
import { cli } from "../support/cli.js";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";
import { alarmsIn, bind, exchange, managementOf, policy, queue, to } from "./fixtures.js";
import { generate } from "./proof/generate.js";

test("--fix mends a chosen finding, then the rest; messages reach the DLQs; and the undo works", {
  timeout: 90_000,
}, async () => {
  const v = await vhost();
  await v.api("POST", `/definitions/${v.name}`, {
    queues: [
      queue("typo", { "x-dead-letter-exchage": "absent" }),
      queue("keys", to("keys.x")),
      queue("broad"),
      queue("fan", to("amq.fanout")),
      queue("old.dlq", { "x-message-ttl": 5000 }),
    ],
    exchanges: [exchange("keys.x", "topic")],
    bindings: [bind("amq.topic", "keys", "order.*")],
    policies: [policy("short", "^broad", { "message-ttl": 8000 })],
  });
  const alarms = async () => alarmsIn(await readModels(managementOf(v)));
  const before = await alarms();
  const [shown, dry, unasked] = await Promise.all([
    cli(["audit"], v),
    cli(["audit", "--fix", "--dry-run"], v),
    cli(["audit", "--fix"], v),
  ]);
  expect(shown.stdout).toContain("lazaret audit --fix no-dlx:broad");
  expect(shown.stdout).not.toContain("curl");
  expect(shown.stdout.match(/info at-most-once/g)).toHaveLength(1);
  expect(dry.stdout).toContain("old.dlq (dlq-expires): Advice only");
  expect(unasked.code).toBe(2);
  expect(await alarms()).toEqual(before);

  const one = await cli(["audit", "--vhost", v.name, "--fix", "dlx-routes-nowhere:fan", "--yes", "--json"], v);
  expect(one.code).toBe(0);
  expect(await alarms()).toEqual(before.filter((alarm) => alarm !== "dlx-routes-nowhere fan"));
  const rest = await cli(["audit", "--fix", "--yes", "--json"], v);
  expect(rest).toMatchObject({ code: 0, json: { audit: { summary: { error: 0, warning: 1 } } } });
  const [model] = await readModels(managementOf(v));
  expect(model.queue("broad.dlq").settings.messageTtlMs).toBeUndefined();
  expect(model.queue("broad").settings.messageTtlMs).toBe(8000);
  for (const [name, dlq] of [
    ["typo", "typo.dlq"],
    ["keys", "keys.dlq"],
    ["broad", "broad.dlq"],
    ["fan", "fanout.dlq"],
  ]) {
    v.ch.sendToQueue(name, Buffer.alloc(0), { messageId: name });
    v.ch.reject(await until(() => v.ch.get(name)), false);
    expect((await until(() => v.ch.get(dlq, { noAck: true }))).properties.messageId).toBe(name);
  }

  const script = [rest, one].flatMap(
    ({
      json: {
        vhosts: [{ undo, deleteDlqs }],
      },
    }) => [...undo, ...deleteDlqs],
  );
  const env = { RABBITMQ_PASSWORD: new URL(v.url).password, no_proxy: "*" };
  expect(await startChild("sh", ["-ec", script.join("\n")], { env }).done).toMatchObject({ code: 0, stderr: "" });
  expect(await alarms()).toEqual(before);
});

slowTest(
  "after --fix, generated topologies keep a rejected message, or have advice",
  { timeout: 180_000 },
  async () => {
    const v = await vhost();
    const topologies = generate(2, 48, v.version).filter(({ reason }) => reason === "rejected");
    const sections = ["policies", "queues", "exchanges", "bindings"];
    const definitions = Object.fromEntries(sections.map((name) => [name, topologies.flatMap((one) => one[name])]));
    await v.api("POST", `/definitions/${v.name}`, definitions);
    // The generator's TTL of 1 ms is meant.
    const { json } = await cli(["audit", "--fix", "--yes", "--json", "--ignore", "ttl-in-seconds"], v);
    const [{ fixes, stopped }] = json.vhosts;
    expect(stopped).toBeNull();
    const [model] = await readModels(managementOf(v));
    const errors = audit([model]).findings.filter(({ severity }) => severity === "error");
    expect(errors.filter(({ fixSummary }) => !fixSummary.startsWith("Advice only"))).toEqual([]);

    const mended = topologies.filter(
      ({ origin }) =>
        fixes.some(({ queue, rule }) => queue === origin && /dlx|policy/.test(rule)) &&
        !errors.some(({ queue }) => queue === origin),
    );
    let parked = 0;
    for (const { origin, entry, key, headers } of mended) {
      const { queues, verdict } = traceDeadLetter(model, origin, "rejected", { routingKey: key, headers });
      expect(["kept", "retried"], origin).toContain(verdict);
      v.ch.publish(entry, key, Buffer.alloc(0), { messageId: origin, headers });
      v.ch.reject(await until(() => v.ch.get(origin)), false);
      const dlq = queues.find((name) => model.role(name) === "dead-letter");
      const holder = dlq ?? queues[0];
      await until(async () => {
        const message = await v.ch.get(holder, { noAck: true });
        return message && message.properties.messageId === origin;
      }, `the message of ${origin} in ${holder}`);
      if (dlq) parked++;
    }
    expect(parked).toBeGreaterThan(3);
  },
);
