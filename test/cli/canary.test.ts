import { describe, expect, test } from "vitest";
import { defineQueue, PermanentError } from "../../src/index.js";
import { ManagementClient } from "../../src/management/client.js";
import { managementEndpoint } from "../../src/management/endpoint.js";
import { cli, startCli } from "../support/cli.js";
import { client, fill, ids } from "../support/client.js";
import { planReplay, replay } from "../support/operations.js";
import { until } from "../support/until.js";
import { type Vhost, vhost } from "../support/vhost.js";

const toDlq = { deadLetterExchange: "", deadLetterRoutingKey: "dlq" };

/** A plain consumer, which rejects what `fails` says. Gives the ids that it has seen. */
async function foreignConsumer(v: Vhost, queue: string, fails: (id: string) => boolean) {
  const ch = await v.channel();
  const seen: string[] = [];
  await ch.consume(queue, (message) => {
    if (!message) return;
    seen.push(message.properties.messageId);
    if (fails(message.properties.messageId)) ch.reject(message, false);
    else ch.ack(message);
  });
  return { seen, stop: () => ch.close() };
}

/** Adds `count` dead letters from `queue` to "dlq". */
async function deadLetters(v: Vhost, queue: string, count: number) {
  await v.ch.assertQueue("dlq", { arguments: { "x-queue-type": "quorum" } });
  await v.ch.assertQueue(queue, toDlq);
  const before = await v.depth("dlq");
  const consumer = await foreignConsumer(v, queue, () => true);
  await fill(v, queue, ids(count));
  await until(async () => (await v.depth("dlq")) === before + count);
  await consumer.stop();
}

const canary = (v: Vhost, ...more: string[]) => cli(["replay", "dlq", "--canary", "--yes", "--json", ...more], v);

describe("with a Lazaret consumer", () => {
  async function parked(v: Vhost, delays: string[], afterReplay: (kind: string, attempt: number) => unknown) {
    const c = await client(v.url);
    const queue = defineQueue({ name: "q", retry: { delays }, deadLetter: { queue: "dlq" } });
    const consumer = await c.consume(queue, ({ body }, { replays, attempt }) => {
      if (replays === 0) throw new PermanentError(`${body} failure`);
      return afterReplay(String(body), attempt);
    });
    for (let i = 0; i < 20; i++) await c.publish({ routingKey: "q", body: i % 2 ? "fixed" : "broken" });
    await until(async () => (await v.depth("dlq")) === 20);
    return consumer;
  }

  test("real success ends an hour's wait at once, and only the group that passed goes on", async () => {
    const v = await vhost();
    const consumer = await parked(v, ["50ms", "1h"], (kind, attempt) => {
      if (kind === "broken") throw new PermanentError("still broken");
      if (attempt === 1) throw new Error("a retry is allowed");
    });
    const { code, json, stderr } = await canary(v);
    expect(code).toBe(1);
    expect(json).toMatchObject({ selected: 20, replayed: 11, failed: 0, skipped: 9, canary: "died-again" });
    expect(Object.fromEntries(json.canaries.map(({ group, verdict }) => [group.pattern, verdict]))).toEqual({
      "broken failure": "died-again",
      "fixed failure": "succeeded",
    });
    expect([json.canaries[0].waitMs, stderr]).toEqual([3_971_000, expect.stringContaining("with a wait of")]);
    await until(async () => consumer.stats().handled === 10 && (await v.depth("dlq")) === 10);
  });

  test("a canary that is still retrying, or still running, when the wait ends has not passed", async () => {
    const v = await vhost();
    await parked(v, ["1h"], (kind) => (kind === "broken" ? Promise.reject(new Error("no")) : new Promise(() => {})));
    const { json } = await canary(v, "--canary-wait", "1s");
    expect(json.canaries.map(({ verdict }) => verdict).sort()).toEqual(["died-again", "not-consumed"]);
    expect([json.replayed, await v.depth("dlq")]).toEqual([2, 18]);
  });

  test("it reports to no queue without our prefix", async () => {
    const v = await vhost();
    const consumer = await (await client(v.url)).consume(defineQueue({ name: "q" }), () => {}, { concurrency: 1 });
    for (const queue of ["payments", "lazaret.canary.x"]) {
      await v.ch.assertQueue(queue);
      v.ch.sendToQueue("q", Buffer.from("1"), { headers: { "lazaret-canary-reply": queue, "lazaret-canary-id": "a" } });
    }
    await until(async () => consumer.stats().handled === 2 && (await v.depth("lazaret.canary.x")) === 2);
    expect(await v.depth("payments")).toBe(0);
  });
});

describe("with another consumer", () => {
  test("each group gets its own verdict, and strangers that die meanwhile do not count", async () => {
    const v = await vhost();
    for (const queue of ["well", "ill", "idle", "behind"]) await deadLetters(v, queue, 5);
    const well = await foreignConsumer(v, "well", (id) => id === "stranger");
    const ill = await foreignConsumer(v, "ill", () => true);
    const slow = await v.channel();
    await slow.prefetch(1);
    await slow.consume("behind", () => {});
    await fill(v, "behind", ["a", "b"]);

    const running = canary(v, "--canary-wait", "2s");
    await until(() => well.seen.length > 0);
    await fill(v, "well", ["stranger"]);
    const { code, json } = await running;
    expect(json.canaries).toMatchObject([
      { queue: "well", verdict: "no-death-seen" },
      { queue: "ill", verdict: "died-again" },
      { queue: "idle", verdict: "not-consumed", detail: expect.stringContaining("no consumer") },
      { queue: "behind", verdict: "not-consumed", detail: expect.stringContaining("backlog") },
    ]);
    expect({ code, ...json }).toMatchObject({ code: 1, selected: 20, replayed: 8, failed: 0, skipped: 12 });
    await until(() => well.seen.length === 6);
    expect([ill.seen.length, await v.depth("dlq")]).toEqual([1, 14]);
  });

  test("a canary that passes lets all go, and exits with 0", async () => {
    const v = await vhost();
    await deadLetters(v, "q", 30);
    const { seen } = await foreignConsumer(v, "q", () => false);
    const { code, json } = await canary(v, "--canary-wait", "300ms", "--where", 'properties.messageId.endsWith("7")');
    expect({ code, ...json }).toMatchObject({ code: 0, canary: "no-death-seen", selected: 3, replayed: 3, total: 30 });
    await until(() => seen.length === 3);
    expect(seen).toEqual(["7", "17", "27"]);
  });

  test("the default wait covers the rounds of a hand-built loop, and a queue's own wait queues", async () => {
    const v = await vhost();
    await v.ch.assertQueue("dlq");
    for (const queue of ["loops", "applied"]) await v.ch.assertQueue(queue);
    await v.ch.assertQueue("wait", { messageTtl: 30_000 });
    await v.ch.assertQueue("applied.retry.10m", { messageTtl: 600_000 });
    const death = (queue: string, reason: string, count: number) => ({ queue, reason, count, exchange: "" });
    for (const deaths of [
      [death("loops", "rejected", 5), death("wait", "expired", 4)],
      [death("applied", "rejected", 1)],
    ]) {
      const stamped = deaths.map((d) => ({
        ...d,
        count: { "!": "long", value: d.count },
        "routing-keys": [d.queue],
        time: { "!": "timestamp", value: 1 },
      }));
      v.ch.sendToQueue("dlq", Buffer.from("1"), { headers: { "x-death": stamped } });
    }
    await v.ch.waitForConfirms();
    const { json } = await canary(v, "--dry-run");
    expect(json).toMatchObject({ replayed: 0, canary: null, canaries: [{ waitMs: 142_000 }, { waitMs: 670_000 }] });
  });

  test("Ctrl-C in the wait sends no more", async () => {
    const v = await vhost();
    await deadLetters(v, "q", 5);
    await foreignConsumer(v, "q", () => false);
    const run = startCli(["replay", "dlq", "--canary-wait", "1h", "--yes", "--json"], v);
    await until(() => run.stderr.includes("with a wait of 1h"));
    run.child.kill("SIGINT");
    expect(await run.done).toMatchObject({ code: 1, json: { selected: 5, replayed: 1, skipped: 4, canary: null } });
    expect(await v.depth("dlq")).toBe(4);
  });
});

describe("--rate", () => {
  test("is not exceeded, and strangers' deaths do not stop it", async () => {
    const v = await vhost();
    await deadLetters(v, "q", 40);
    const { seen } = await foreignConsumer(v, "q", (id) => id.startsWith("stranger"));
    const start = performance.now();
    const running = replay({ url: v.url }, { queue: "dlq", rate: 20 });
    await until(() => seen.length > 0);
    await fill(
      v,
      "q",
      ids(30).map((id) => `stranger ${id}`),
    );
    expect(await running).toMatchObject({ selected: 40, replayed: 40, stopped: null });
    expect(performance.now() - start).toBeGreaterThanOrEqual((38 / 20) * 1000);
    expect(new Set((await v.drain("dlq")).map(({ properties }) => properties.messageId.split(" ")[0]))).toEqual(
      new Set(["stranger"]),
    );
  });

  test("stops when too many die again, and loses none", async () => {
    const v = await vhost();
    await deadLetters(v, "q", 300);
    await foreignConsumer(v, "q", () => true);
    const { code, json } = await cli(["replay", "dlq", "--rate", "30", "--yes", "--json"], v);
    expect({ code, ...json }).toMatchObject({ code: 1, stopped: expect.stringContaining("died again") });
    expect(json.replayed).toBeLessThan(150);
    expect(json.selected).toBe(json.replayed + json.failed + json.skipped);
    await until(async () => (await v.depth("dlq")) === 300);
  });
});

test("a length limit that a policy set a moment ago is respected", async () => {
  const v = await vhost();
  await deadLetters(v, "q", 30);
  await until(async () => "effective_policy_definition" in (await v.api("GET", `/queues/${v.name}/q`)));
  await v.policy("limit", "^q$", { "max-length": 10 });
  const endpoint = managementEndpoint(v.url, v.managementUrl);
  const broker = { url: v.url, management: endpoint && new ManagementClient(endpoint) };
  expect(await replay(broker, { queue: "dlq", roomTimeoutMs: 100 })).toMatchObject({ replayed: 10, failed: 20 });
});

test("a planned replay takes no look-alike that its filter turned down, also after tail copies", async () => {
  const v = await vhost();
  await v.ch.assertQueue("dlq", { arguments: { "x-queue-type": "quorum", "x-delivery-limit": 2 } });
  await v.ch.assertQueue("q", toDlq);
  const { stop } = await foreignConsumer(v, "q", () => true);
  for (const tenant of ["a", "b", "a", "b"]) {
    v.ch.sendToQueue("q", Buffer.from("same"), { headers: { tenant, nested: { z: 1, a: [2] } }, CC: ["none"] });
  }
  await until(async () => (await v.depth("dlq")) === 4);
  await stop();
  const where = 'headers.tenant == "b"';
  const plan = await planReplay({ url: v.url }, { queue: "dlq", where });
  expect(await plan.execute({}, {})).toMatchObject({ selected: 2, replayed: 2 });
  expect((await v.drain("q")).map(({ properties }) => properties.headers?.tenant)).toEqual(["b", "b"]);
});
