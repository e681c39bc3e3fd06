import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Alerts } from "../../src/alerts/alerts.js";
import { viewerRedactor } from "../../src/auth/mask/redactor.js";
import type { WatchedVhost } from "../../src/monitor/broker-reader.js";
import { Monitor } from "../../src/monitor/monitor.js";
import { Archiver } from "../../src/operations/archiver/archiver.js";
import { ids, managed, QUORUM } from "../operations/fixtures.js";
import { cli } from "../support/cli.js";
import { tempFolder } from "../support/folder.js";
import { proxy } from "../support/proxy.js";
import { until } from "../support/until.js";
import { type Vhost, vhost } from "../support/vhost.js";
import { configOf, ROUTING_KEY, receiver, tempArchive } from "./fixtures.js";

async function watch(watched: WatchedVhost, rules: object = {}) {
  const [archive, hook] = [await tempArchive(), await receiver()];
  const config = configOf({ channels: [hook.webhook()], resolveAfter: "500ms", rules });
  const monitor = new Monitor({ archive, config, vhosts: [watched], intervalMs: 100 });
  const alerts = new Alerts({
    config,
    archive,
    monitor,
    publicUrl: () => "http://127.0.0.1:1",
    redactor: viewerRedactor({ fields: ["name"], headers: [] }, archive),
    logger: { info() {}, warn() {}, error() {} },
  });
  onTestFinished(async () => {
    await monitor.close();
    await alerts.close();
  });
  await alerts.start();
  monitor.start();
  const told = (line: string) => until(() => hook.requests[hook.told().indexOf(line)]?.json.data, line);
  return { archive, hook, monitor, alerts, told };
}

async function fail(v: Vhost, count: number, error = "No account for Wilhelmina") {
  const headers = { "x-exception-message": error, "x-original-exchange": "", "x-original-routingKey": "work" };
  const body = Buffer.from('{"name":"Wilhelmina","note":"only in the body"}');
  for (const messageId of ids(count)) v.ch.sendToQueue("dlq", body, { messageId, headers });
  await v.ch.waitForConfirms();
}

test("dead letters are one alert from the broker into the archive, and masked in both", async () => {
  const v = await vhost();
  await v.ch.assertQueue("dlq");
  await fail(v, 300);
  const queues = [{ name: "dlq", archived: true }];
  const { archive, hook, monitor, alerts, told } = await watch({ ...managed(v), queues }, { newGroup: true });
  const archiver = new Archiver(archive, managed(v), "dlq");
  onTestFinished(() => archiver.close());
  await told("firing open dlq");
  archiver.start();
  const { failure, link, group } = await told("firing newGroup dlq");
  expect(failure.pattern).toMatch(/^No account for /);
  expect(link).toBe(`http://127.0.0.1:1/#/failures?vhost=${v.name}&queue=dlq&group=${group}`);
  await until(() =>
    monitor.snapshot(v.name)?.dlqs.some(({ inBroker, inArchive }) => inBroker === 0 && inArchive === 300),
  );
  expect(monitor.snapshot(v.name)?.dlqs).toMatchObject([{ open: 300, arrivals: 300, topFailure: { count: 300 } }]);
  expect((await monitor.history(v.name, ["dlq"], "1h")).open.get("dlq")?.at(-1)).toBeGreaterThanOrEqual(300);
  expect(hook.told()).toEqual(["firing open dlq", "firing newGroup dlq"]);
  expect(JSON.stringify([hook.requests, alerts.firing()])).not.toMatch(/Wilhelmina|only in the body/);
});

test("over AMQP alone it follows the named queues, looks for the top failure, and outlasts an outage", async () => {
  const v = await vhost();
  const line = await proxy(v.url);
  await v.ch.assertQueue("dlq", { arguments: QUORUM });
  await fail(v, 3);
  const queues = ["typo", "dlq"].map((name) => ({ name, archived: false }));
  const { hook, monitor, told } = await watch({ url: line.url, queues }, { brokerUnreachable: { for: "1s" } });
  expect((await told("firing open dlq")).failure).toMatchObject({
    count: 3,
    pattern: expect.stringMatching(/^No acc/),
  });
  expect(monitor.snapshot(v.name)?.notes.join()).toMatch(/Without the management API.*"typo", but there is no such/);
  await until(async () => (await v.depth("dlq")) === 3);

  line.refuse();
  line.cut();
  expect((await told("firing brokerUnreachable")).advice).toContain("Cannot reach the broker");
  expect(hook.told()).toEqual(["firing open dlq", "firing brokerUnreachable"]);
  await v.drain("dlq");
  line.resume();
  await Promise.all([told("resolved open dlq"), told("resolved brokerUnreachable")]);
  expect(hook.requests).toHaveLength(4);
  expect(JSON.stringify(hook.requests)).not.toMatch(/Wilhelmina|guest:guest/);
});

test("the broker's own counts reveal a DLQ, a requeue storm, an unconsumed queue and stuck dead letters", async () => {
  const v = await vhost();
  const to = (queue: string) => ({ "x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue });
  const atLeastOnce = { ...QUORUM, "x-dead-letter-strategy": "at-least-once", "x-overflow": "reject-publish" };
  const queues = { parked: {}, idle: to("parked"), looping: {}, blocked: { ...atLeastOnce, ...to("nowhere") } };
  for (const [name, args] of Object.entries(queues)) {
    await v.ch.assertQueue(name, { arguments: args });
    v.ch.sendToQueue(name, Buffer.from("m"));
  }
  const consumer = await v.channel();
  let looping = true;
  await consumer.consume("looping", (message) => setTimeout(() => looping && message && consumer.nack(message), 10));
  await consumer.consume("blocked", (message) => message && consumer.reject(message, false));
  const now = { for: "0s" };
  const rules = { requeueStorm: { ...now, perSecond: 1 }, noConsumer: { ...now, queues: ["idle"] }, stuck: now };
  const { monitor, told } = await watch({ ...managed(v), queues: [] }, rules);
  try {
    const lines = ["open parked", "requeueStorm looping", "noConsumer idle", "stuck blocked"];
    await Promise.all(lines.map((line) => told(`firing ${line}`)));
  } finally {
    looping = false;
  }
  expect(monitor.snapshot(v.name)?.dlqs).toMatchObject([{ name: "parked", sources: ["idle"], open: 1 }]);
});

test("a real archive that stops working is reported", async () => {
  const v = await vhost();
  const { archive, monitor, told } = await watch({ url: v.url, queues: [] }, { archiveUnreachable: { for: "0s" } });
  await until(() => monitor.snapshot(v.name));
  await archive.db.schema.alterTable("depth_samples").renameTo("away").execute();
  expect((await told("firing archiveUnreachable")).severity).toBe("critical");
  await archive.db.schema.alterTable("away").renameTo("depth_samples").execute();
  await told("resolved archiveUnreachable");
});

test("test-alert tells each channel, and names the one that fails without its secrets", async () => {
  const [slack, pager, hook] = [await receiver(), await receiver(), await receiver({ status: 403 })];
  const file = join(tempFolder(), "lazaret.yaml");
  const pagerduty = { type: "pagerduty", url: pager.url, routingKey: ROUTING_KEY };
  writeFileSync(
    file,
    JSON.stringify({ alerts: { channels: [{ type: "slack", url: slack.url }, pagerduty, hook.webhook()] } }),
  );
  const all = await cli(["test-alert", "--config", file]);
  expect(all.code).toBe(1);
  expect(all.stdout).toMatch(/"slack" took the test alert and its end.*"webhook" answered HTTP 403/s);
  expect(all.stdout + all.stderr).not.toMatch(/hunter2|whsec_|0123456789/);

  const one = await cli(["test-alert", "--config", file, "--channel", "pagerduty", "--keep-open", "--json"]);
  expect([one.code, one.json.channels]).toMatchObject([0, [{ firing: true, resolved: false, error: null }]]);
  expect(pager.requests.map(({ json }) => json.event_action)).toEqual(["trigger", "resolve", "trigger"]);
  expect(slack.requests).toHaveLength(2);
  expect((await cli(["test-alert", "--config", file, "--channel", "mail"])).code).toBe(2);
});
