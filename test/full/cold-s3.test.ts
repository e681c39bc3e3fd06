import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { newDeliveryRun, storeLetters } from "../../src/archive/ingest/ingest.js";
import { applyRetention } from "../../src/archive/retention.js";
import { s3Store } from "../../src/cold-storage/s3.js";
import { directTo } from "../../src/message/message.js";
import { Properties } from "../../src/message/properties.js";
import { BrokerSession } from "../../src/queue/session.js";
import { letters, numbered, opened, PLACE } from "../archive/support.js";
import { add, HOSTILE_NAMES, idsIn, linesIn, ship } from "../cold/support.js";
import { service } from "../server/service.js";
import { cli } from "../support/cli.js";
import { tempFolder } from "../support/folder.js";
import { type SeaweedFs, startSeaweedFs } from "../support/seaweedfs.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";
import { propertyBytes } from "../support/wire.js";

type Bucket = Awaited<ReturnType<SeaweedFs["bucket"]>>;

let weed: SeaweedFs;
beforeAll(async () => {
  weed = await startSeaweedFs();
});
afterAll(() => weed?.close());

const storeOf = ({ settings }: Bucket, more = {}) =>
  s3Store({ ...settings, region: "us-east-1", prefix: "", pathStyle: true, ...more });
const filesIn = async (bucket: Bucket) => Promise.all((await bucket.keys()).map(bucket.read));

test("what the service uploads and retention then removes is imported byte for byte", async () => {
  const [v, bucket, folder] = [await vhost(), await weed.bucket("round-trip"), tempFolder()];
  const place = { vhost: v.name, queue: "orders.dlq" };
  await v.ch.assertQueue(place.queue, { durable: true });
  const samples = fc.sample(fc.tuple(propertyBytes, fc.uint8Array()), { seed: 8, numRuns: 300 });
  await BrokerSession.run(v, "test", ({ publisher }) =>
    Promise.all(
      samples.map(([bytes, small], index) => {
        const body = index === 0 ? Buffer.alloc(9 * 2 ** 20, "00ff7f", "hex") : Buffer.from(small);
        const message = { ...directTo(place.queue), properties: new Properties(bytes), body };
        return publisher.publish({ ...message, form: () => message });
      }),
    ),
  );
  /** What the queue holds, as the broker delivers it. The broker sorts the headers of what is published. */
  const drained = async (name: string) => {
    expect(await cli(["archive", place.queue, "--db", join(folder, name)], v)).toMatchObject({ code: 0 });
    const all = await letters(await opened(join(folder, name)), "open", place);
    return all.map(({ message }) => ({ ...message, redelivered: false }));
  };
  const sent = await drained("sent.db");
  const db = join(folder, "archive.db");
  const archive = await opened(db);
  await storeLetters(archive, newDeliveryRun(place), sent.slice(0, 200), Date.parse("2024-03-01T23:59:59Z"));
  await storeLetters(archive, newDeliveryRun(place), sent.slice(200), Date.parse("2024-03-02T00:00:00Z"));

  const settings = { db, retention: { open: "1d" }, coldStorage: { s3: { ...bucket.settings, prefix: "env=prod" } } };
  const first = await service(settings);
  await until(async () => /cold_shipped_messages_total\{store="s3"\} 300\n/.test(await first.nobody.get("/metrics")));
  await first.close();
  await service(settings);
  await until(async () => (await letters(archive, "any", place)).length === 0);

  const folders = (await bucket.keys()).map((key) => key.replace(/\/[^/]+\.ndjson\.gz$/, ""));
  expect([...new Set(folders)]).toEqual(["01", "02"].map((day) => `env=prod/${v.name}/orders.dlq/2024-03-${day}`));
  const joined = join(folder, "all.ndjson.gz");
  writeFileSync(joined, Buffer.concat(await filesIn(bucket)));
  const imported = await cli(["import", joined, "--yes", "--json"], v);
  expect(imported, imported.stderr).toMatchObject({ code: 0, json: { imported: 300, edited: { count: 0 } } });

  const exact = ({ routingKey, properties, body }: (typeof sent)[number]) =>
    [routingKey, properties.bytes.toString("hex"), createHash("sha256").update(body).digest("hex")].join(" ");
  expect((await drained("back.db")).map(exact).sort()).toEqual(sent.map(exact).sort());
});

test("any queue name gives a key that is listed, under the prefix", async () => {
  const [archive, bucket] = [await opened(), await weed.bucket("names")];
  for (const name of HOSTILE_NAMES) await add(archive, [name], { vhost: name, queue: name });
  await ship(archive, storeOf(bucket, { prefix: "cold/" })).shipped(HOSTILE_NAMES.length);
  for (const key of await bucket.keys()) expect(key).toMatch(/^cold(\/[^/]+){4}$/);
  const found = (await filesIn(bucket)).flatMap(linesIn).map(({ queue }) => queue);
  expect(found.sort()).toEqual(HOSTILE_NAMES.toSorted());
});

test("a wrong secret and a missing bucket are explained, and nothing counts as uploaded", async () => {
  const [archive, bucket] = [await opened(), await weed.bucket("refusals")];
  await add(archive, ["m"]);
  for (const [wrong, problem] of [
    [{ secretAccessKey: "mistyped" }, /403 \(SignatureDoesNotMatch\)/],
    [{ bucket: "missing" }, /\((NoSuchBucket|AccessDenied)\).* the bucket/],
  ] as const) {
    const store = storeOf(bucket, wrong);
    const shipper = ship(archive, store);
    expect(await shipper.problem()).toMatch(problem);
    await shipper.stop();
    expect(await applyRetention(archive, { openMs: 0, copiedTo: [store] })).toMatchObject({ open: 0 });
  }
  expect(await bucket.keys()).toEqual([]);
});

test("after the store is killed in mid-flow, every letter arrives, and retention waits for that", async () => {
  const [archive, bucket] = [await opened(), await weed.bucket("outage")];
  const store = storeOf(bucket);
  const [before, during] = [numbered(10_000, "before"), numbered(1000, "during")];
  await add(archive, before);
  const shipper = ship(archive, store);
  await until(() => shipper.status().shipped > 0);
  await weed.kill();
  await add(archive, during);
  expect(await shipper.problem()).toMatch(/Cannot reach bucket "outage"/);
  const { shipped } = shipper.status();
  expect(shipped).toBeLessThan(before.length);
  expect(await applyRetention(archive, { openMs: 0, copiedTo: [store] })).toMatchObject({ open: shipped });

  await weed.restart();
  await shipper.shipped(11_000);
  await applyRetention(archive, { openMs: 0, copiedTo: [store] });
  expect(await letters(archive, "any", PLACE)).toEqual([]);
  const files = await until(() => filesIn(bucket));
  expect(files.flatMap(idsIn).sort()).toEqual([...before, ...during].sort());
});
