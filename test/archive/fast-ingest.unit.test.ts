import { existsSync, renameSync } from "node:fs";
import { join } from "node:path";
import { Worker } from "node:worker_threads";
import fc from "fast-check";
import { sql } from "kysely";
import { expect, onTestFinished, test, vi } from "vitest";
import { dedupHashOf, hashOfCopy } from "../../src/archive/ingest/dedup-hash.js";
import { decodeAhead, newDeliveryRun, storeLetters } from "../../src/archive/ingest/ingest.js";
import { listGroups } from "../../src/archive/overview.js";
import { SqliteThread } from "../../src/archive/sqlite/thread.js";
import { FieldTable } from "../../src/message/field-table.js";
import { HEADER } from "../../src/message/headers.js";
import { Properties } from "../../src/message/properties.js";
import { tempFolder } from "../support/folder.js";
import { failed, letters, message, messageIds, numbered, opened, PLACE, store } from "./support.js";

const large = (prefix: string) => numbered(200, prefix).map((id) => message(id));
const sqlite = () => opened(join(tempFolder(), "odd ?#% name.db"));

test("the hash is the same with and without a copy of the message", () => {
  const text = fc.string({ unit: "binary", maxLength: 8 });
  const special = ["CC", "BCC", "x-delivery-count", "x-acquired-count", HEADER.scanId, HEADER.arrivalKey, "a", "b"];
  const name = fc.oneof(fc.constantFrom(...special), text, text, text);
  const fields = fc.array(fc.tuple(name, fc.oneof(text, fc.integer(), fc.array(text))), { maxLength: 6 });
  const values = fc.record(
    { messageId: fc.constant("m"), contentType: text, contentEncoding: text, expiration: text, userId: text },
    { requiredKeys: ["messageId"] },
  );
  const route = fc.record({ exchange: fc.constantFrom("", "x"), routingKey: text });
  const size = fc.oneof(fc.nat(20), fc.integer({ min: 65_100, max: 65_600 }));
  const property = fc.property(values, fields, route, size, fc.nat(3), (values, fields, route, size, unusedFlags) => {
    // Joined as bytes, so that a name can occur twice.
    const encoded = fields.map(([key, value]) =>
      FieldTable.empty
        .with({ [key]: value })
        .toBytes()
        .subarray(4),
    );
    const bytes = Buffer.from(
      Properties.empty.with({ ...values, headers: FieldTable.read(Buffer.concat(encoded)) }).bytes,
    );
    bytes.writeUInt16BE(bytes.readUInt16BE() | unusedFlags);
    const wire = { ...route, properties: new Properties(bytes), body: Buffer.alloc(size, size) };
    expect(dedupHashOf(PLACE, wire)).toBe(hashOfCopy(PLACE, wire));
  });
  fc.assert(property, { seed: 20, numRuns: 1000 });
});

test("the hash is the one that existing archives hold", () => {
  expect(dedupHashOf(PLACE, message("a"))).toBe("35fd4794473d8936993861e7a606cfe682ecca9818f24d24938de1a135ff6e7a");
});

test("one large batch, partly decoded ahead, is stored as small ones are", async () => {
  const messages = numbered(577).map((id, n) => {
    const headers = { ...failed(`E${n % 3}`), [HEADER.failedAt]: new Date(((n * 7919) % 600) * 60_000).toISOString() };
    return {
      ...message(n % 5 ? `${id}\0` : undefined, { headers, body: "x".repeat(n % 4) }),
      exchange: "e".repeat(n % 2),
    };
  });
  const [atOnce, inParts, run, now] = [await opened(), await opened(), newDeliveryRun(PLACE), Date.now()];
  for (const each of messages.slice(0, 300)) decodeAhead(run, each);
  await storeLetters(atOnce, run, messages, now);
  for (let from = 0; from < messages.length; from += 40) await store(inParts, messages.slice(from, from + 40), now);
  const contents = async (archive: typeof atOnce) => ({
    letters: (await letters(archive)).map(({ mark: _, message, ...rest }) => ({
      ...rest,
      content: [message.exchange, message.properties.bytes.toString("hex"), message.body.toString()],
    })),
    groups: await listGroups(archive, PLACE),
    hours: await archive.db.selectFrom("group_hours").selectAll().orderBy("group_id").orderBy("hour").execute(),
  });
  const stored = await contents(atOnce);
  expect(stored.letters).toHaveLength(577);
  expect(stored).toEqual(await contents(inParts));
});

test.each(["insert into", "commit"])("a thread that dies at its %s fails the batch, and is replaced", async (start) => {
  const archive = await sqlite();
  await store(archive, large("a"));
  const post = Worker.prototype.postMessage;
  const spy = vi.spyOn(Worker.prototype, "postMessage").mockImplementation(function (this: Worker, value, transfer) {
    if (value?.sql.startsWith(start)) void this.terminate();
    else post.call(this, value, transfer);
  });
  onTestFinished(() => spy.mockRestore());
  await expect(store(archive, large("b"))).rejects.toMatchObject({ code: "UNREACHABLE" });
  spy.mockRestore();
  await store(archive, [message("c")]);
  await store(archive, large("d"));
  expect(await messageIds(archive)).toEqual([...numbered(200, "a"), "c", ...numbered(200, "d")]);
});

test("the thread syncs its commits, reports a full database, and takes turns with other writers", async () => {
  const archive = await sqlite();
  const pragma = (text: string) => archive.write((trx) => sql`pragma ${sql.raw(text)}`.execute(trx), { isLarge: true });
  expect((await pragma("synchronous")).rows).toEqual([{ synchronous: 2 }]);
  await pragma("max_page_count = 1");
  await expect(store(archive, large("a"))).rejects.toThrow(/is full/);
  await pragma("max_page_count = 100000");
  await Promise.all([store(archive, large("b")), store(archive, [message("c")]), messageIds(archive)]);
  expect(await messageIds(archive)).toEqual([...numbered(200, "b"), "c"]);
});

test("the thread's commit to a file that was moved away does not count, and it makes no new file", async () => {
  const archive = await sqlite();
  await store(archive, large("a"));
  const away = `${archive.name}.away`;
  const moving = archive.write(async () => renameSync(archive.name, away), { isLarge: true });
  await expect(moving).rejects.toThrow(/deleted, moved/);
  await expect(new SqliteThread(archive.name).run("select 1")).rejects.toThrow();
  expect(existsSync(archive.name)).toBe(false);
  renameSync(away, archive.name);
  await store(archive, large("b"));
  expect(await messageIds(archive)).toEqual([...numbered(200, "a"), ...numbered(200, "b")]);
});
