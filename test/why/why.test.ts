import { join } from "node:path";
import { expect, test } from "vitest";
import { service } from "../server/service.js";
import { cli, startCli } from "../support/cli.js";
import { tempFolder } from "../support/folder.js";
import { until } from "../support/until.js";
import { type Vhost, vhost } from "../support/vhost.js";
import { messageOf, order, seeded } from "./traffic.js";

const CHF = 'body.currency == "CHF"';

/** A vhost whose queue "orders" has rejected 60 orders in CHF, and has let `expired` others expire. */
async function shop(expired = 0) {
  const v = await vhost();
  await v.ch.assertExchange("shop", "topic");
  await v.ch.assertQueue("orders.dlq");
  await v.ch.assertQueue("orders", { deadLetterExchange: "", deadLetterRoutingKey: "orders.dlq" });
  await v.ch.bindQueue("orders", "shop", "order.*");
  await publish(v, 60, { currency: "CHF" });
  for (let n = 0; n < 60; n++) v.ch.reject(await v.ch.get("orders"), false);
  await publish(v, expired, {}, { expiration: "0" });
  await until(async () => (await v.depth("orders.dlq")) === 60 + expired, "the dead letters");
  return v;
}

function publish(v: Vhost, count: number, fields = {}, options = {}) {
  const random = seeded(count);
  for (let n = 0; n < count; n++) {
    const { body, key, headers, properties } = order(random, n);
    const content = Buffer.from(JSON.stringify({ ...body, ...fields }));
    v.ch.publish("shop", key, content, { ...properties, headers, ...options });
  }
  return v.ch.waitForConfirms();
}

test("a queue, its export and its archive give the same factor, whose filter selects the messages", async () => {
  const v = await shop(40);
  const at = { url: v.url, managementUrl: v.managementUrl };
  const [file, db] = ["orders.ndjson", "archive.db"].map((name) => join(tempFolder(), name));
  const { groups } = (await cli(["why", "orders.dlq", "--json"], at)).json;
  const factors = [{ where: CHF, share: 1, baselineShare: 0 }];
  expect(groups[0]).toMatchObject({ count: 60, comparedWith: "dead-letters", compared: 40, factors });
  const one = ["why", "orders.dlq", "--group", groups[0].id];
  expect((await cli(one, at)).stdout).toContain(`60 of 60 (100%) have ${CHF}. So do 0% of the queue's other dead`);
  expect((await cli(["peek", "orders.dlq", "--where", CHF, "--json"], at)).json.selected).toBe(60);

  await cli(["export", "orders.dlq", "--out", file], at);
  expect((await cli(["archive", "orders.dlq", "--db", db, "--json"], at)).json.archived).toBe(100);
  expect((await cli([...one, "--file", file, "--json"], at)).json.groups).toMatchObject([{ factors }]);
  expect((await cli([...one, "--archived", "--db", db, "--json"], at)).json.groups).toMatchObject([{ factors }]);
  const wrong = await cli(["why", "other.dlq", "--file", file], at);
  expect(wrong).toMatchObject({ code: 2, stderr: expect.stringContaining('It has some of "orders.dlq"') });
});

test("a baseline copies traffic, and neither refuses a publisher nor dead-letters under a policy", async () => {
  const v = await shop();
  const policy = { "max-length": 1, overflow: "reject-publish", "dead-letter-exchange": "" };
  await v.policy("strict", "^lazaret\\.baseline", { ...policy, "dead-letter-routing-key": "orders.dlq" });
  const run = startCli(["why", "orders.dlq", "--baseline", "2s", "--json"], v);
  const bindings = () => v.api("GET", `/exchanges/${v.name}/shop/bindings/source`);
  await until(async () => (await bindings()).length === 2, "the temporary queue");
  await publish(v, 300);
  const { json } = await run.done;
  expect(json.groups).toMatchObject([{ comparedWith: "traffic", factors: [{ where: CHF, baselineShare: 0 }] }]);
  expect([await v.depth("orders"), await v.depth("orders.dlq"), (await bindings()).length]).toEqual([300, 60, 1]);
});

test("it says when there is no permission, no route that copies, and nothing to compare with", async () => {
  const v = await shop();
  const args = ["why", "orders.dlq", "--baseline", "20s", "--json"];
  const url = await v.user({ configure: "^$", tags: "management" });
  const refused = await cli(args, { url, managementUrl: v.managementUrl });
  expect(refused.stderr).toContain("Sampling needs all permissions");
  expect(refused.json.groups).toMatchObject([{ comparedWith: "nothing", factors: [] }]);
  expect(refused.json.groups[0].common.map(({ where }) => where)).toContain(CHF);
  await v.ch.unbindQueue("orders", "shop", "order.*");
  expect((await cli(args, v)).stderr).toContain("no direct, fanout, topic or headers exchange");
});

test("a masked field gives a viewer no factor", async () => {
  const random = seeded(1);
  const letters = Array.from({ length: 120 }, (_, n) => {
    const one = order(random, n);
    if (n < 40) one.body.currency = "CHF";
    else if (n < 70) delete one.body.currency;
    return messageOf(one, n < 70 ? "rejected" : "expired");
  });
  const { operator, viewer } = await service({ letters, masks: { fields: ["currency"] } });
  const queue = "orders.dlq";
  const group = (await operator.get("/api/groups", { queue })).groups[0].id;
  expect((await operator.get("/api/why", { queue, group })).groups[0].factors).toHaveLength(2);
  const seen = await viewer.get("/api/why", { queue, group });
  expect(seen.groups).toMatchObject([{ compared: 50, factors: [], summary: expect.stringContaining("masked values") }]);
});
