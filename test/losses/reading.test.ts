import { describe, expect, test } from "vitest";
import type { BrokerAccess } from "../../src/queue/session.js";
import { isAtLeast } from "../../src/topology/effective.js";
import {
  consume,
  drainIds,
  filled,
  ids,
  limitByPolicy,
  managed,
  park,
  publish,
  QUORUM,
  reject,
  shop,
  TYPES,
} from "../operations/fixtures.js";
import { ownBroker, sharedBroker } from "../support/broker.js";
import { cli } from "../support/cli.js";
import { tempFolder } from "../support/folder.js";
import { exportQueue, peek, replay } from "../support/operations.js";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";
import { type Vhost, vhost } from "../support/vhost.js";
import { keptIds } from "./run.js";

/** What 4.x gives by default, for the brokers that have no default. */
const LIMITED = { ...QUORUM, "x-delivery-limit": 20 };
/** From 4.3 any delivery may be a dead letter's last, so a queue without room for copies is refused at once. */
const IS_4_3 = isAtLeast(sharedBroker().version, 4, 3);

async function look(broker: BrokerAccess, options = {}) {
  return peek(broker, { queue: "dlq", ...options });
}

async function expectAllThere(v: Vhost, all: string[]) {
  await filled(v, "dlq", all.length);
  expect((await drainIds(v, "dlq")).sort()).toEqual(all.toSorted());
}

/** A classic queue dead-letters `count` messages into the DLQ, whatever its limit. */
async function deadLettered(dlq: object, count: number, policy?: Record<string, unknown>) {
  const v = await vhost();
  if (policy) await limitByPolicy(v, "dlq", policy);
  await shop(v, { dlq });
  await publish(v, "shop", "order.created", ids(count));
  await reject(v, "work", count);
  await filled(v, "dlq", count);
  return v;
}

test.skipIf(sharedBroker().version.startsWith("3.10."))(
  "a DLQ that has the vhost's default type, quorum, outlives 24 looks without the management API",
  async () => {
    const v = await vhost();
    await v.api("PUT", `/vhosts/${v.name}`, { default_queue_type: "quorum" });
    await v.ch.assertQueue("dlq");
    await park(v, ids(10));
    for (let run = 0; run < 24; run++) expect((await look({ url: v.url })).scanned).toBe(10);
    await expectAllThere(v, ids(10));
    expect(await keptIds(v)).toEqual([]);
  },
);

describe("a quorum DLQ that is too full to take a tail copy", () => {
  const FULL = { "x-max-length": 10, "x-overflow": "reject-publish" };

  test.each(["with", "without"])("is refused before its last deliveries, %s the management API", async (api) => {
    const v = await deadLettered({ ...LIMITED, ...FULL }, 40);
    const broker = api === "with" ? managed(v) : { url: v.url };
    const outcomes = [];
    for (let run = 0; run < 23; run++) outcomes.push(await look(broker).catch((error) => error));
    expect(outcomes[0]).toMatchObject(IS_4_3 ? { code: "UNSAFE" } : { scanned: 40, stopped: null });
    expect(outcomes.filter(({ stopped }) => stopped)).toMatchObject(IS_4_3 ? [] : [{ scanned: 4 }]);
    expect(outcomes.at(-1)).toMatchObject({ code: "UNSAFE", message: expect.stringContaining("lazaret archive") });

    expect((await cli(["archive", "dlq", "--db", `${tempFolder()}/a.db`, "--json"], v)).json.archived).toBe(40);
    await park(v, ["later"]);
    expect((await look(broker)).scanned).toBe(1);
  });

  test.skipIf(IS_4_3)("can be emptied by a replay", async () => {
    const v = await deadLettered({ ...LIMITED, ...FULL }, 40);
    expect(await replay(managed(v), { queue: "dlq" })).toMatchObject({ replayed: 40, stopped: null });
  });

  test.skipIf(IS_4_3)("outlives a canary's searches while dead letters trickle in", async () => {
    const v = await deadLettered({ ...QUORUM, "x-delivery-limit": 5, ...FULL }, 60);
    await consume(v, "work");
    await v.ch.assertQueue("other", { messageTtl: 0, deadLetterExchange: "", deadLetterRoutingKey: "dlq" });
    const later: string[] = [];
    const onProgress = () =>
      v.ch.sendToQueue("other", Buffer.alloc(0), { messageId: `n${later.push(`n${later.length + 1}`)}` });
    const running = replay(managed(v), { queue: "dlq", canary: true, canaryWaitMs: 8000 }, { onProgress });
    await expect(running).rejects.toMatchObject({ code: "UNSAFE" });
    await expectAllThere(v, [...ids(60).slice(1), ...later]);
  });

  test("under a policy that cannot be seen is read, and what was in hand is kept", async () => {
    const v = await deadLettered(QUORUM, 60, { "max-length": 10, overflow: "reject-publish" });
    // From 4.3 a rejected message arrives with one delivery counted, also from a classic queue.
    for (let run = IS_4_3 ? 1 : 0; run < 2; run++) expect((await look({ url: v.url })).stopped).toBeNull();
    const { stopped, warnings } = await look({ url: v.url });
    expect(stopped).toContain("Read only 4 of the 60");
    expect(warnings).toEqual([expect.stringContaining("lazaret import")]);
    expect(await keptIds(v)).toHaveLength(4);
    await expectAllThere(v, ids(60));
  });
});

test("tail copies do not push messages out of a quorum DLQ that is near its byte limit", async () => {
  const v = await deadLettered({ ...QUORUM, "x-delivery-limit": 5, "x-max-length-bytes": 3000 }, 30);
  for (let run = 0; run < 8; run++) await look(managed(v)).catch((error) => expect(error.code).toBe("UNSAFE"));
  await expectAllThere(v, ids(30));
});

test("a slow replay makes no needless copy in a full DLQ, where a duplicate would push a message out", async () => {
  const v = await deadLettered({ ...LIMITED, "x-max-length": 10 }, 10);
  await replay(managed(v), { queue: "dlq", rate: 1000, where: "false" });
  await filled(v, "dlq", 10);
  expect((await v.drain("dlq")).map(({ fields }) => fields.exchange)).toEqual(Array(10).fill("dlx"));
});

test("a DLQ with a single active consumer and a delivery limit of 0 can be archived", async () => {
  const v = await deadLettered({ ...QUORUM, "x-delivery-limit": 0, "x-single-active-consumer": true }, 20);
  expect((await cli(["archive", "dlq", "--db", `${tempFolder()}/a.db`, "--json"], v)).json.archived).toBe(20);
});

test("a DLQ whose first return is the last is refused while it may have no room for copies", async () => {
  const v = await deadLettered(
    { ...QUORUM, "x-delivery-limit": 0, "x-max-length-bytes": 100, "x-overflow": "reject-publish" },
    30,
  );
  for (const broker of [managed(v), { url: v.url }])
    await expect(look(broker)).rejects.toMatchObject({ code: "UNSAFE" });
  await expectAllThere(v, ids(30));
});

test("a user who can read a DLQ and nothing else is not refused", async () => {
  const v = await deadLettered({}, 5);
  const url = await v.user({ configure: v.version.startsWith("4.3.0") ? "^dlq$" : "^$", write: "^$" });
  for (let run = 0; run < 4; run++) expect(await look({ url })).toMatchObject({ scanned: 5, stopped: null });
  expect(await keptIds(v)).toEqual([]);
});

test("what a policy's delivery limit of 0 takes, unseen, is in a kept file", async () => {
  const v = await deadLettered(QUORUM, 5, { "delivery-limit": 0 });
  expect((await look({ url: v.url })).warnings).toEqual([expect.stringContaining("were not all seen back")]);
  expect(await keptIds(v)).toEqual(ids(5));
});

test("a message that killed readers have brought near its limit is copied before it is worked on", async () => {
  const v = await deadLettered(LIMITED, 1);
  for (let kills = 0; kills < 16; kills++) {
    const ch = await v.channel();
    await until(() => ch.get("dlq"));
    await ch.close();
  }
  await filled(v, "dlq", 1);
  const counts: unknown[] = [];
  const onMessages = ([{ letter }]) => void counts.push(letter.properties.headers.get("x-delivery-count") ?? 0);
  await peek(managed(v), { queue: "dlq" }, { onMessages });
  expect(counts).toEqual([0]);
  await expectAllThere(v, ids(1));
});

describe.each(TYPES)("an export of a %s queue", (_, type) => {
  async function dlqOf(count: number, args = {}) {
    const v = await vhost();
    await v.ch.assertQueue("dlq", { arguments: { ...type, ...args } });
    await park(v, ids(count));
    return v;
  }

  async function hold(v: Vhost, count: number) {
    const ch = await v.channel();
    for (let held = 0; held < count; held++) await ch.get("dlq");
    return ch;
  }

  test("names how many messages another reader holds, and is not marked whole", async () => {
    const v = await dlqOf(100);
    await hold(v, 34);
    const out = `${tempFolder()}/out.ndjson`;
    const { code, json } = await cli(["export", "dlq", "--out", out, "--json"], v);
    expect({ code, ...json }).toMatchObject({ code: 1, total: 100, exported: 66 });
    expect(json.warnings).toEqual([expect.stringContaining("34 of the messages")]);
    expect((await cli(["import", out, "--dry-run", "--json"], v)).json.incomplete).toBe(true);
  });

  test("warns, and exits with 0, where that cannot be known", async () => {
    const v = await dlqOf(10);
    await hold(v, 3);
    const { code, stderr } = await cli(["export", "dlq"], { url: v.url });
    expect([code, stderr]).toEqual([0, expect.stringContaining("Only the ready messages")]);
  });

  test("is complete although the management API still counts messages that have been acked", async () => {
    const v = await dlqOf(10);
    const ch = await hold(v, 3);
    await until(async () => (await v.api("GET", `/queues/${v.name}/dlq`)).messages_unacknowledged === 3);
    ch.ackAll();
    await ch.checkQueue("dlq");
    const report = await exportQueue(managed(v), { queue: "dlq" }, { write: async () => {} });
    expect(report).toMatchObject({ total: 7, exported: 7, stopped: null, warnings: [] });
  });

  test.skipIf(type === QUORUM && sharedBroker().version.startsWith("3."))(
    "says how many messages were overtaken by arrivals with a higher priority",
    async () => {
      const v = await dlqOf(100, type === QUORUM ? {} : { "x-max-priority": 9 });
      let arrivals: Promise<void> | undefined;
      const write = () => (arrivals ??= park(v, ids(10, "urgent"), "work", { priority: 9 }));
      const report = await exportQueue(managed(v), { queue: "dlq" }, { write });
      expect(report.stopped).toContain("10 of the messages");
      expect(report.warnings).toEqual([report.stopped]);
    },
  );

  test("with a single active consumer reads it all", async () => {
    const v = await dlqOf(60, { "x-single-active-consumer": true });
    expect(await look(managed(v))).toMatchObject({ scanned: 60, stopped: null });
    await expectAllThere(v, ids(60));
  });
});

slowTest("a memory alarm ends a look at once, and is named", { timeout: 180_000 }, async () => {
  const broker = await ownBroker();
  const v = await vhost(broker);
  await v.ch.assertQueue("dlq", { arguments: { ...QUORUM, "x-delivery-limit": 1_000_000 } });
  await v.ch.assertQueue("limited", { arguments: LIMITED });
  await publish(v, "", "limited", ids(1));
  await park(v, ids(50));
  for (let run = 0; run < 2; run++) await look({ url: v.url });
  await broker.ctl("set_vm_memory_high_watermark", "0");
  const { code, json } = await cli(["peek", "dlq", "--json"], { url: v.url });
  expect({ code, ...json }).toMatchObject({ code: 1, scanned: 4, stopped: expect.stringContaining("alarm") });
  expect((await cli(["peek", "limited", "--json"], v)).json.error.message).toContain("alarm");
  await broker.ctl("set_vm_memory_high_watermark", "0.6");
  const { seen } = await consume(v, "dlq", { prefetch: 100 });
  await until(() => new Set(seen).size === 50);
});
