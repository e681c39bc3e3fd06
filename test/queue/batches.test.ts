import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Connection } from "../../src/amqp/connection.js";
import type { Delivery } from "../../src/amqp/delivery.js";
import { ArchiveConsumer } from "../../src/operations/archiver/consumer.js";
import { Batches } from "../../src/queue/batches.js";
import { returnsOf } from "../../src/queue/delivery-count.js";
import { BATCH_BYTES, sizeOf } from "../../src/queue/inbox.js";
import { fill, numbered } from "../archive/support.js";
import { tempFolder } from "../support/folder.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";

const SMALL = numbered(40, "small");
/** More than a reader keeps in memory. */
const LARGE = numbered(20, "large");
const ALL = [...SMALL, ...LARGE];

async function smallThenLarge(type: "quorum" | "classic") {
  const v = await vhost();
  await v.ch.assertQueue("dlq", { arguments: { "x-queue-type": type } });
  await fill(v, "dlq", SMALL);
  await fill(v, "dlq", LARGE, { bytes: 2 * 2 ** 20 });
  const connection = await Connection.open(v.url);
  onTestFinished(() => connection.close());
  const counts = () => connection.withChannel((channel) => channel.counts("dlq"));
  const batches = new Batches(connection, "dlq", { by: "consume", isQuorum: type === "quorum", counts });
  return { v, connection, batches };
}

/** The ids of a batch, which must be within the bound, whole, and delivered for the first time. */
function checked(batch: Delivery[]) {
  expect(sizeOf(batch)).toBeLessThanOrEqual(BATCH_BYTES);
  return batch.map((delivery) => {
    const { id } = JSON.parse(delivery.body.toString());
    expect([delivery.properties.get("messageId"), returnsOf(delivery), delivery.held]).toEqual([id, 0, true]);
    return id as string;
  });
}

function useAsTemp(folder: string) {
  vi.stubEnv("TMPDIR", folder);
  onTestFinished(() => void vi.unstubAllEnvs());
}

test.each([
  ["quorum", "."],
  ["classic", "."],
  ["quorum", "missing"],
] as const)("a scan's batches of a %s queue are bounded by bytes, with TMPDIR %s", async (type, temp) => {
  const { v, batches } = await smallThenLarge(type);
  const folder = tempFolder();
  useAsTemp(join(folder, temp));
  const seen: string[] = [];
  while (seen.length < ALL.length) {
    const batch = await batches.take(ALL.length - seen.length);
    expect(readdirSync(folder)).toEqual([]);
    seen.push(...checked(batch));
    for (const delivery of batch) delivery.ack();
  }
  await batches.close();
  expect(seen).toEqual(ALL);
  expect(await v.depth("dlq")).toBe(0);
});

test("what a scan has not taken stays held, and comes whole in bounded parts", async () => {
  const { v, batches } = await smallThenLarge("quorum");
  const seen: string[] = [];
  while (seen.length <= SMALL.length) seen.push(...checked(await batches.take(ALL.length - seen.length)));
  batches.returnAllBut([]);
  await until(async () => (await v.depth("dlq")) === seen.length);
  for (let rest = batches.rest(); rest.length > 0; rest = batches.rest()) seen.push(...checked(rest));
  expect(seen).toEqual(ALL);
});

test("an archiver's batches are bounded by bytes, also those that are left when it stops", async () => {
  const { connection } = await smallThenLarge("quorum");
  const feed = new ArchiveConsumer(await connection.channel(), "dlq", "consume");
  const seen: string[] = [];
  while (seen.length <= SMALL.length) {
    const batch = await feed.take(1000);
    seen.push(...checked(batch));
    for (const delivery of batch) delivery.ack();
  }
  for await (const batch of feed.rest()) seen.push(...checked(batch));
  expect(seen).toEqual(ALL);
});
