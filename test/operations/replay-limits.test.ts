import { describe, expect, test } from "vitest";
import { ledger } from "../support/ledger.js";
import { replay } from "../support/operations.js";
import { until } from "../support/until.js";
import { type Vhost, vhost } from "../support/vhost.js";
import { consume, diedIn, drainIds, filled, ids, limitByPolicy, managed, park, publish, TYPES } from "./fixtures.js";

const impatient = { queue: "dlq", roomTimeoutMs: 300 };

/** `work` has no dead-letter exchange, so whatever it drops is lost. */
async function bounded(args: object, count: number, policy?: Record<string, unknown>) {
  const v = await vhost();
  if (policy) await limitByPolicy(v, "work", policy);
  await v.ch.assertQueue("work", { arguments: args });
  await v.ch.assertQueue("dlq");
  await park(v, ids(count));
  return v;
}

async function account(v: Vhost, sent: string[], handled: string[] = []) {
  const book = ledger(sent);
  for (const id of [...(await drainIds(v, "work")), ...(await drainIds(v, "dlq")), ...handled]) book.seen(id);
  return { lost: book.lost(), duplicated: book.duplicated() };
}

const BALANCED = { lost: [], duplicated: [] };

describe.each(TYPES)("a %s target", (_, type) => {
  test.each(["with", "without"])("with a length limit is filled and no more, %s the management API", async (api) => {
    const v = await bounded({ ...type, "x-max-length": 20 }, 50);
    await publish(v, "", "work", ids(5, "own"));
    const report = await replay(api === "with" ? managed(v) : { url: v.url }, impatient);
    expect(report).toMatchObject({ selected: 50, replayed: 15, failed: 35, reasons: [{ reason: "no-room" }] });
    expect(await account(v, [...ids(50), ...ids(5, "own")])).toEqual(BALANCED);
  });

  test.each([
    ["an argument", "with"],
    ["an argument", "without"],
    ["a policy", "with"],
    ["a policy", "without"],
  ])("limited by %s gets everything as its consumer makes room, %s the management API", async (by, api) => {
    const v = await (by === "a policy"
      ? bounded(type, 100, { "max-length": 10 })
      : bounded({ ...type, "x-max-length": 10 }, 100));
    const { seen } = await consume(v, "work", { ms: 2 });
    expect((await replay(api === "with" ? managed(v) : { url: v.url }, { queue: "dlq" })).replayed).toBe(100);
    await until(() => seen.includes("m99"));
    expect(seen).toEqual(ids(100));
  });

  test.each([30, 250])("with an unseen policy limit of %i stops the replay, and nothing is lost", async (limit) => {
    const v = await bounded(type, 600, { "max-length": limit });
    const report = await replay({ url: v.url }, impatient);
    expect(report).toMatchObject({ selected: 600, replayed: limit, reasons: [{ reason: "dropping" }] });
    expect(await account(v, ids(600))).toEqual(BALANCED);
  });

  test("with an unseen policy limit and a stuck consumer loses nothing", async () => {
    const v = await bounded(type, 100, { "max-length": 30 });
    const { seen } = await consume(v, "work", { ms: Number.POSITIVE_INFINITY });
    expect((await replay({ url: v.url }, { queue: "dlq" })).reasons).toMatchObject([{ reason: "dropping" }]);
    expect(await account(v, ids(100), seen)).toEqual(BALANCED);
  });

  test("with a byte limit is not overflowed, and a message larger than the limit stays", async () => {
    const v = await bounded({ ...type, "x-max-length-bytes": 10_000 }, 0);
    for (const messageId of ["huge", ...ids(30)]) {
      v.ch.sendToQueue("dlq", Buffer.alloc(messageId === "huge" ? 10_001 : 1000), {
        messageId,
        headers: diedIn("work"),
      });
    }
    await v.ch.waitForConfirms();
    const { replayed } = await replay(managed(v), impatient);
    expect(replayed).toBeGreaterThanOrEqual(5);
    expect(await v.depth("work")).toBe(replayed);

    const { seen } = await consume(v, "work");
    expect(await replay({ url: v.url }, { queue: "dlq" })).toMatchObject({ replayed: 30 - replayed, failed: 1 });
    await until(() => seen.length === 30);
    expect(await account(v, ["huge", ...ids(30)], seen)).toEqual(BALANCED);
  });

  test("that refuses publishes under an unseen policy counts as full", async () => {
    const v = await bounded(type, 40, { "max-length": 10, overflow: "reject-publish" });
    expect((await replay({ url: v.url }, impatient)).reasons).toMatchObject([{ reason: "no-room" }]);
    expect((await account(v, ids(40))).lost).toEqual([]);
  });
});

test("an unseen limit costs a target one of its own older messages, and the report says so", async () => {
  const v = await bounded({}, 100, { "max-length": 120 });
  await publish(v, "", "work", ids(95, "own"));
  const { warnings } = await replay({ url: v.url }, impatient);
  expect(warnings).toContainEqual(expect.stringContaining("pushed out 1 of its older messages"));
  expect(await account(v, [...ids(100), ...ids(95, "own")])).toEqual({ lost: ["own0"], duplicated: [] });
});

test("a stuck consumer does not stop a replay into a queue without limits", async () => {
  const v = await bounded({}, 300);
  await consume(v, "work", { prefetch: 5, ms: Number.POSITIVE_INFINITY });
  expect((await replay({ url: v.url }, { queue: "dlq" })).replayed).toBe(300);
  expect(await v.depth("work")).toBe(295);
});

test("a full target holds up the others only once", async () => {
  const v = await bounded({ "x-max-length": 1 }, 0);
  await v.ch.assertQueue("roomy");
  for (const id of ids(40)) await Promise.all([park(v, [id]), park(v, [`r${id}`], "roomy")]);
  const doneWhileWaiting = new Set<number>();
  const onProgress = ({ done, waitingFor }: ReplayProgress) => waitingFor === "work" && doneWhileWaiting.add(done);
  const report = await replay(managed(v), { queue: "dlq", roomTimeoutMs: 1500 }, { onProgress });
  expect(report.destinations).toMatchObject([
    { queue: "roomy", replayed: 40 },
    { queue: "work", replayed: 1, failed: 39 },
  ]);
  expect(doneWhileWaiting.size).toBeGreaterThan(0);
  expect(Math.max(...doneWhileWaiting)).toBeLessThan(4);
});

describe("a target with a TTL", () => {
  test("and no consumer gets messages only where expiry is slow and dead-letters them", async () => {
    const v = await bounded({ "x-message-ttl": 60_000 }, 10);
    expect(await replay(managed(v), impatient)).toMatchObject({ replayed: 0, reasons: [{ reason: "no-room" }] });
    await v.ch.assertQueue("safe", { messageTtl: 60_000, deadLetterExchange: "", deadLetterRoutingKey: "dlq" });
    expect((await replay(managed(v), { ...impatient, to: { queue: "safe" } })).replayed).toBe(10);
  });

  test("gets no more than its consumer takes in time", async () => {
    const v = await bounded({ "x-message-ttl": 2000 }, 150);
    const { seen } = await consume(v, "work", { ms: 20 });
    expect((await replay(managed(v), { queue: "dlq" })).replayed).toBe(150);
    await until(() => seen.includes("m149"));
    expect(seen).toEqual(ids(150));
  });

  test("and a stuck consumer loses nothing", async () => {
    const v = await bounded({ "x-message-ttl": 500 }, 50);
    const { seen } = await consume(v, "work", { prefetch: 10, ms: Number.POSITIVE_INFINITY });
    expect((await replay(managed(v), { queue: "dlq" })).reasons).toMatchObject([{ reason: "dropping" }]);
    await filled(v, "work", 0);
    expect((await account(v, ids(50), seen)).lost).toEqual([]);
  });
});

test("a target that is deleted while the replay waits for room ends the wait", async () => {
  const v = await bounded({ "x-max-length": 2 }, 10);
  const running = replay(managed(v), { queue: "dlq" });
  await filled(v, "work", 2);
  await filled(v, "dlq", 6);
  await v.ch.deleteQueue("work");
  const report = await running;
  expect(report.reasons).toMatchObject([{ reason: "unreachable" }]);
  await filled(v, "dlq", 10 - report.replayed);
});
