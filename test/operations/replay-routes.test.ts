import { describe, expect, test } from "vitest";
import { sharedBroker } from "../support/broker.js";
import { planReplay, replay } from "../support/operations.js";
import { until } from "../support/until.js";
import { configureToCheck, permissionToCheck } from "../support/versions.js";
import { type Vhost, vhost } from "../support/vhost.js";
import { drainIds, filled, ids, idsOf, managed, park, publish, reject, shop, TYPES, take } from "./fixtures.js";

const queue = "dlq";

async function copyTo(v: Vhost, from: string, to: string) {
  const message = await take(v, from);
  v.ch.sendToQueue(to, message.content, message.properties);
  await v.ch.waitForConfirms();
  v.ch.ack(message);
}

async function replayExchanges(v: Vhost) {
  const exchanges: { name: string }[] = await v.api("GET", `/exchanges/${v.name}`);
  return exchanges.map(({ name }) => name).filter((name) => name.startsWith("lazaret."));
}

describe.each(TYPES)("histories on %s queues", (_, type) => {
  const toWork = { "x-message-ttl": 10, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "work" };

  /** `work` dead-letters to `wait`, and that back to `work`. One message has gone round twice. */
  async function retryLoop() {
    const v = await vhost();
    await shop(v, { work: { ...type, "x-dead-letter-routing-key": "dead" }, dlq: type });
    await v.ch.assertQueue("wait", { arguments: { ...type, ...toWork } });
    await v.ch.bindQueue("wait", "dlx", "dead");
    await publish(v, "shop", "order.created", ["a"]);
    await reject(v, "work", 2);
    return v;
  }

  async function expectInWork(v: Vhost, broker: { url: string }, routingKey: string) {
    await filled(v, "dlq", 1);
    expect(await replay(broker, { queue })).toMatchObject({ selected: 1, replayed: 1, failed: 0, skipped: 0 });
    const [message, ...others] = await v.drain("work");
    expect(others).toEqual([]);
    expect(message.fields.routingKey).toBe(routingKey);
    expect(Object.keys(message.properties.headers).filter((name) => /death/.test(name))).toEqual([]);
    await filled(v, "dlq", 0);
    return message;
  }

  test("rejected once: no sibling gets a copy, and a second death is back in the DLQ", async () => {
    const v = await vhost();
    await shop(v, { work: type, dlq: type });
    await publish(v, "shop", "order.created", ["a"]);
    await v.ch.assertQueue("sibling");
    await v.ch.bindQueue("sibling", "shop", "#");
    for (const broker of [managed(v), { url: v.url }]) {
      await reject(v, "work");
      await filled(v, "dlq", 1);
      expect((await replay(broker, { queue })).replayed).toBe(1);
    }
    await reject(v, "work");
    const message = await expectInWork(v, managed(v), "order.created");
    expect(message.properties.headers).toMatchObject({ "lazaret-replay-count": "3", "lazaret-exchange": "shop" });
    expect(await v.depth("sibling")).toBe(0);
    expect(await replayExchanges(v)).toEqual(["lazaret.replay.work"]);
    await v.ch.deleteQueue("work");
    expect(await replayExchanges(v)).toEqual([]);
  });

  test("a retry loop, then copied to the DLQ by the client", async () => {
    const v = await retryLoop();
    await copyTo(v, "work", "dlq");
    await expectInWork(v, { url: v.url }, "order.created");
  });

  test("a retry loop, then dead-lettered by the broker", async () => {
    const v = await retryLoop();
    const message = await take(v, "work");
    await v.ch.unbindQueue("wait", "dlx", "dead");
    await v.ch.bindQueue("dlq", "dlx", "dead");
    v.ch.reject(message, false);
    await expectInWork(v, managed(v), "order.created");
  });

  test.each([
    [
      "its original key where the queue has a fixed one",
      { "x-dead-letter-routing-key": "order.dead" },
      "later.created",
    ],
    ["the key it died with where the queue has none", {}, "work"],
  ])("delayed first, then rejected: gets %s", async (_, fixedKey, expected) => {
    const v = await vhost();
    await shop(v, { work: { ...type, ...fixedKey }, dlq: type });
    await v.ch.bindQueue("dlq", "dlx", "work");
    await v.ch.assertQueue("delay", { arguments: { ...type, ...toWork } });
    await v.ch.bindQueue("delay", "shop", "later.*");
    await publish(v, "shop", "later.created", ["a"]);
    await reject(v, "work");
    await expectInWork(v, { url: v.url }, expected);
  });

  test("republished into a wait queue by the client: goes to the queue that this feeds", async () => {
    const v = await vhost();
    await shop(v, { work: type, dlq: type });
    await v.ch.assertQueue("wait", { arguments: { ...type, ...toWork } });
    for (const broker of [managed(v), { url: v.url }]) {
      await publish(v, "", "wait", ["a"]);
      await copyTo(v, "work", "dlq");
      await expectInWork(v, broker, "work");
    }
  });

  test("published straight to the DLQ: stays and holds up nothing, until a queue is named", async () => {
    const v = await vhost();
    await shop(v, { work: type, dlq: type });
    await publish(v, "dlx", "order.paid", ["stranger"]);
    await park(v, ["lost"], "gone");
    await park(v, ["circular"], "dlq");
    await park(v, ["a"]);
    const report = await replay(managed(v), { queue });
    expect(report).toMatchObject({ selected: 4, replayed: 1, failed: 3, skipped: 0, stopped: null });
    expect(report.reasons.map(({ reason }) => reason)).toEqual(["no-destination", "unreachable", "no-destination"]);
    expect(idsOf(await v.drain("work"))).toEqual(["a"]);

    await filled(v, "dlq", 3);
    expect((await replay(managed(v), { queue, to: { queue: "work" } })).replayed).toBe(3);
    const keys = (await v.drain("work")).map(({ fields }) => fields.routingKey);
    expect(keys).toEqual(["order.paid", "order.created", "order.created"]);
  });
});

test("a death in a suspect queue is a failure of its work queue", async () => {
  const v = await vhost();
  await v.ch.assertExchange("work.dlx", "direct");
  const toDlq = { "x-dead-letter-exchange": "work.dlx", "x-dead-letter-routing-key": "work" };
  await v.ch.assertQueue("work", { arguments: toDlq });
  await v.ch.assertQueue("work.suspect", { arguments: { ...toDlq, "x-queue-type": "quorum", "x-delivery-limit": 0 } });
  await v.ch.assertQueue("dlq");
  await v.ch.bindQueue("dlq", "work.dlx", "work");
  await publish(v, "", "work.suspect", ["bare"]);
  const headers = { "lazaret-queue": "work", "lazaret-exchange": "shop", "lazaret-routing-key": "order.created" };
  await publish(v, "", "work.suspect", ["ours"], { headers });
  for (const _ of [1, 2]) v.ch.reject(await take(v, "work.suspect"), true);
  await filled(v, "dlq", 2);

  await replay(managed(v), { queue });
  expect((await v.drain("work")).map(({ fields }) => fields.routingKey)).toEqual(["work", "order.created"]);
});

test.each(TYPES)("messages that die again at once do not loop through a %s DLQ", async (_, dlq) => {
  const v = await vhost();
  await shop(v, { dlq });
  const deliveries: string[] = [];
  await v.ch.consume("work", (message) => {
    if (!message) return;
    deliveries.push(message.properties.messageId);
    v.ch.reject(message, false);
  });
  await park(v, ids(200));
  expect(await replay(managed(v), { queue })).toMatchObject({ selected: 200, replayed: 200, stopped: null });
  await filled(v, "dlq", 200);
  expect(deliveries).toEqual(ids(200));
});

test("a message that dies again and overtakes the rest of a priority DLQ is passed over", async () => {
  const v = await vhost();
  await shop(v, { dlq: { "x-max-priority": 9 } });
  let deaths = 0;
  await v.ch.consume("work", (message) => {
    if (message?.properties.messageId !== "urgent") return message && v.ch.ack(message);
    deaths++;
    v.ch.reject(message, false);
  });
  await park(v, ["urgent"], "work", { priority: 9 });
  await park(v, ids(500));
  expect(await replay(managed(v), { queue })).toMatchObject({ selected: 501, replayed: 501 });
  await filled(v, "dlq", 1);
  expect(deaths).toBe(1);
});

test("to the original exchange: siblings get a copy, after a warning", async () => {
  const v = await vhost();
  await shop(v);
  await v.ch.assertQueue("sibling");
  await v.ch.bindQueue("sibling", "shop", "#");
  await park(v, ["a"]);
  await publish(v, "", "dlq", ["stranger"]);
  const report = await replay(managed(v), { queue, to: "original" });
  expect(report).toMatchObject({ replayed: 1, failed: 1, warnings: [expect.stringContaining("Every queue")] });
  expect((await v.drain("work"))[0].fields).toMatchObject({ exchange: "shop", routingKey: "order.created" });
  expect(idsOf(await v.drain("sibling"))).toEqual(["a"]);

  await park(v, ["b"]);
  for (const name of ["work", "sibling"]) await v.ch.deleteQueue(name);
  expect(await replay(managed(v), { queue, to: "original" })).toMatchObject({ replayed: 0, failed: 2 });
  await filled(v, "dlq", 2);
});

test("a plan sends nothing, and its execution takes only what was planned", async () => {
  const v = await vhost();
  await shop(v, { dlq: { "x-queue-type": "quorum", "x-delivery-limit": 1 } });
  await park(v, ids(6));
  const plan = await planReplay(managed(v), { queue, limit: 3 });
  expect(plan).toMatchObject({ sendable: 3, report: { selected: 3, replayed: 0, skipped: 3, dryRun: true } });
  expect(await v.depth("work")).toBe(0);

  await park(v, ["late"]);
  const twin = await planReplay(managed(v), { queue, search: "m0" });
  expect(await plan.execute({}, {})).toMatchObject({ selected: 3, replayed: 3 });
  expect(await drainIds(v, "work")).toEqual(ids(3));
  const again = await twin.execute({}, {});
  expect(again).toMatchObject({ selected: 1, replayed: 0, skipped: 1, reasons: [{ reason: "gone" }] });
  expect((await drainIds(v, "dlq")).sort()).toEqual(["late", "m3", "m4", "m5"]);
});

test("user_id, expiration, CC and a transient mode are removed and recorded", async () => {
  const v = await vhost();
  await shop(v);
  const userId = new URL(v.url).username;
  await park(v, ["a"], "work", { userId, expiration: "600000", persistent: false, CC: ["nobody"] });
  await replay({ url: await v.user() }, { queue });
  const [{ properties }] = await v.drain("work");
  expect(properties).toMatchObject({ userId: undefined, expiration: undefined, deliveryMode: 2, messageId: "a" });
  expect(properties.headers).not.toHaveProperty("CC");
  expect(properties.headers).toMatchObject({
    "lazaret-removed-user-id": userId,
    "lazaret-removed-expiration": "600000",
    "lazaret-removed-cc": '["nobody"]',
    "lazaret-removed-delivery-mode": "1",
  });
});

test("headers too large for a frame: that message stays, and the rest go", async () => {
  const v = await vhost();
  await shop(v);
  await park(v, ["large"], "work", { headers: { note: "x".repeat(20_000) } });
  await park(v, ids(3));
  const report = await replay(managed(v, `${v.url}?frameMax=8192`), { queue });
  expect(report).toMatchObject({ replayed: 3, failed: 1, reasons: [{ detail: expect.stringContaining("frame_max") }] });
  await filled(v, "dlq", 1);
  expect((await v.drain("dlq"))[0].properties.headers.note).toHaveLength(20_000);
});

test("two replays into one queue at once share its exchange, and survive its removal", async () => {
  const v = await vhost();
  await shop(v);
  await v.ch.assertQueue("other");
  await park(v, ids(20, "few"));
  for (const message of await v.drain("dlq")) v.ch.sendToQueue("other", message.content, message.properties);
  await park(v, ids(600));
  let removal: Promise<unknown> | undefined;
  const onProgress = ({ done }: { done: number }) => {
    if (done > 0) removal ??= v.ch.deleteExchange("lazaret.replay.work");
  };
  const reports = await Promise.all([
    replay(managed(v), { queue }, { onProgress }),
    replay(managed(v), { queue: "other" }),
  ]);
  await removal;
  expect(reports).toMatchObject([{ reasons: [], replayed: 600, warnings: [] }, { replayed: 20 }]);
  expect(new Set(await drainIds(v, "work"))).toEqual(new Set([...ids(600), ...ids(20, "few")]));
});

describe("a user who may not declare the replay exchange", () => {
  const { version } = sharedBroker();
  const rights = { configure: configureToCheck(version, "^(dlq|work)$") };

  test("is refused where a second death would be lost, unless that is allowed", async () => {
    const v = await vhost();
    await shop(v);
    await publish(v, "shop", "order.created", ["a"]);
    await reject(v, "work");
    const url = await v.user(rights);
    for (const broker of [managed(v, url), { url }]) {
      await filled(v, "dlq", 1);
      expect(await replay(broker, { queue })).toMatchObject({ failed: 1, reasons: [{ reason: "unsafe-route" }] });
    }
    const report = await replay(managed(v, url), { queue, allowKeyChange: true });
    expect(report).toMatchObject({ replayed: 1, warnings: [expect.stringContaining("may be lost")] });
  });

  test("uses the default exchange where the queue has a fixed dead-letter key", async () => {
    const v = await vhost();
    await shop(v, { work: { "x-dead-letter-routing-key": "order.dead" } });
    await publish(v, "shop", "order.created", ["a"]);
    await reject(v, "work");
    await filled(v, "dlq", 1);
    expect((await replay({ url: await v.user(rights) }, { queue })).replayed).toBe(1);
    const [{ fields, properties }] = await v.drain("work");
    expect([fields.routingKey, properties.headers["lazaret-routing-key"]]).toEqual(["work", "order.created"]);
  });

  // Where only a user who may declare the exchange can check it, there is no such case.
  test.skipIf(permissionToCheck(version) === "configure")(
    "keeps the key through an exchange that an administrator set up",
    async () => {
      const v = await vhost();
      await shop(v);
      await v.ch.assertExchange("lazaret.replay.work", "fanout", { autoDelete: true });
      await v.ch.bindQueue("work", "lazaret.replay.work", "");
      await park(v, ["a"]);
      await replay(managed(v, await v.user(rights)), { queue });
      expect((await v.drain("work"))[0].fields.routingKey).toBe("order.created");
      expect(await replayExchanges(v)).toEqual(["lazaret.replay.work"]);
    },
  );
});

test("a user who may not write sends nothing, and leaves no exchange behind", async () => {
  const v = await vhost();
  await shop(v, { work: { "x-dead-letter-routing-key": "order.dead" } });
  await park(v, ids(30));
  const report = await replay(managed(v, await v.user({ write: "^$" })), { queue });
  expect(report).toMatchObject({ failed: 30, reasons: [{ detail: expect.stringContaining("ACCESS_REFUSED") }] });
  await until(async () => (await v.depth("dlq")) === 30);
  expect(await replayExchanges(v)).toEqual([]);
});

test("replayed messages between ones that stay leave a quorum DLQ for good", async () => {
  const v = await vhost();
  await shop(v, { dlq: { "x-queue-type": "quorum" } });
  await park(v, ids(3000));
  const where = 'properties.messageId.matches("[02468]$")';
  expect(await replay(managed(v), { queue, where })).toMatchObject({ selected: 1500, replayed: 1500 });
  expect(await drainIds(v, "dlq")).toEqual(ids(3000).filter((_, index) => index % 2 === 1));
});
