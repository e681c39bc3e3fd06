import { once } from "node:events";
import { inspect } from "node:util";
import { expect, inject, onTestFinished, test } from "vitest";
import { openArchive } from "../../src/archive/database.js";
import { changeLetters } from "../../src/archive/discard.js";
import { newDeliveryRun, storeLetters } from "../../src/archive/ingest/ingest.js";
import { nameOf } from "../../src/archive/location.js";
import { MIGRATIONS } from "../../src/archive/migrations.js";
import { summarizeQueues } from "../../src/archive/overview.js";
import { letterIds } from "../../src/archive/pages.js";
import { openPostgres } from "../../src/archive/postgres/open.js";
import { failed, message, messageIds, numbered, opened, PLACE, store } from "../archive/support.js";
import { latch } from "../support/client.js";
import { newDatabase, query } from "../support/postgres.js";
import { proxy } from "../support/proxy.js";
import { until } from "../support/until.js";

const tablesOf = async (db: string) =>
  (await query(db, "select tablename from pg_tables where schemaname = current_schema()")).map((row) => row.tablename);

async function databaseWith(name: string, options: string) {
  await query(inject("postgres"), `create database ${name} template template0 ${options}`);
  return inject("postgres").replace(/postgres$/, name);
}

/** An archive with short deadlines, behind a line that can fall silent, and another that reaches the server directly. */
async function behindLine() {
  const db = await newDatabase();
  const [direct, line] = [await opened(db), await proxy(db)];
  const archive = await openPostgres(line.url, {}, { connectMs: 1500, answerMs: 1500, silenceMs: 2000 });
  onTestFinished(() => archive.close());
  return { archive, direct, line };
}

test("instances that start together migrate once, under either scheme", async () => {
  const db = await newDatabase();
  const urls = [db, db, db.replace("postgres:", "postgresql:"), db];
  for (const archive of await Promise.all(urls.map((url) => opened(url)))) await store(archive, [message("a")]);
  const run = await query(db, "select name from lazaret_migrations order by name");
  expect(run.map(({ name }) => name)).toEqual(Object.keys(MIGRATIONS));
  expect(await messageIds(await opened(db))).toHaveLength(4);
});

test("a foreign, a newer, a missing and a Latin-1 archive are refused untouched", async () => {
  const [foreign, newer, empty] = [await newDatabase(), await newDatabase(), await newDatabase()];
  const latin = await databaseWith("latin", "encoding 'LATIN1'");
  await query(foreign, "create table orders (id int)");
  await query(newer, "create table lazaret_migrations as select '9999' as name");
  const refusal = (code: string, text: string) => ({ code, message: expect.stringContaining(text) });
  await expect(openArchive(foreign)).rejects.toMatchObject(refusal("INVALID_INPUT", "another program's"));
  await expect(openArchive(newer)).rejects.toMatchObject(refusal("INVALID_INPUT", "newer Lazaret"));
  await expect(openArchive(latin)).rejects.toMatchObject(refusal("INVALID_INPUT", "LATIN1"));
  await expect(openArchive(`${empty}x`)).rejects.toMatchObject(refusal("INVALID_INPUT", "no schema"));
  await expect(openArchive(empty, { create: false })).rejects.toMatchObject(refusal("NOT_FOUND", "no archive"));
  const left = await Promise.all([foreign, newer, empty, latin].map(tablesOf));
  expect(left).toEqual([["orders"], ["lazaret_migrations"], [], []]);
});

test("no name and no error holds the password", async () => {
  const db = new URL(await newDatabase());
  expect((await opened(db.href)).name).toBe(`postgres://lazaret@${db.host}/postgres`);
  expect(nameOf("postgres://me:hunter2@/db?host=/run/pg&password=hunter2")).toBe("postgres:///db");
  const line = await proxy(db.href);
  line.refuse();
  const logins = ["hunter2", "1/hunter2", "1?hunter2", "1#hunter2", "hunter2/x", "%hunter2%ff"];
  const urls = [
    ...logins.map((password) => `postgres://lazaret:${password}@${db.host}/postgres`),
    `postgres://lazaret@${db.host}/postgres?password=hunter2`,
    `postgres://lazaret:hunter2@${new URL(line.url).host}/postgres`,
    `postgres:/lazaret:hunter2@${db.host}/postgres`,
  ];
  for (const url of urls) {
    const error = await openArchive(url).catch((error) => error);
    expect([url, error.code]).toEqual([url, expect.stringMatching(/UNREACHABLE|INVALID_INPUT/)]);
    expect(inspect(error, { depth: 10 })).not.toContain("hunter2");
  }
});

test("names are ordered by their bytes, whatever the database's collation", async () => {
  const db = await databaseWith("english", "locale_provider icu icu_locale 'en'");
  const archive = await opened(db);
  for (const queue of ["a", "B", "A"])
    await storeLetters(archive, newDeliveryRun({ vhost: "/", queue }), [message("m")]);
  expect((await summarizeQueues(archive)).map(({ queue }) => queue)).toEqual(["A", "B", "a"]);
});

test("writers on several instances neither deadlock nor commit an id behind a cursor", async () => {
  const db = await newDatabase();
  const [reader, ...writers] = [await opened(db), await opened(db), await opened(db), await opened(db)];
  let writing = true;
  const written = Promise.all(
    writers.map(async (archive, writer) => {
      for (let round = 0; round < 10; round++) {
        // Batches of unequal length, which meet the same groups in opposite orders.
        const errors = numbered(writer === 0 ? 100 : 3).map((_, n) => ["A", "B", "C"].at(writer % 2 ? -n % 3 : n % 3));
        const batch = errors.map((error, n) => message(`${writer}.${round}.${n}`, { headers: failed(error) }));
        await store(archive, batch);
        await changeLetters(archive, "discard", [String(round + 1)], { actor: "ann" });
      }
    }),
  ).finally(() => {
    writing = false;
  });
  const seen: string[] = [];
  const readOn = async () => seen.push(...(await letterIds(reader, { ...PLACE, cursor: seen.at(-1) }, 2000)));
  while (writing) await readOn();
  await written;
  await readOn();
  expect(seen.filter((id) => Number(id) > 10)).toEqual(numbered(1061, "").slice(11));
  expect(await summarizeQueues(reader)).toMatchObject([{ counts: { open: 1050, discarded: 10 } }]);
});

test("on a silent network a writer fails in time, lets the others write, and works again afterwards", async () => {
  const { archive, direct, line } = await behindLine();
  const frozen = latch();
  const stuck = archive.write(async (trx) => {
    await trx.insertInto("tokens").values({ name: "never", sha256: "", created_at: 0 }).execute();
    line.freeze();
    frozen.open();
  });
  await frozen.opened;
  const results = await Promise.allSettled([stuck, messageIds(archive), store(direct, [message("direct")])]);
  expect(results.map(({ reason }) => reason?.code)).toEqual(["UNREACHABLE", "UNREACHABLE", undefined]);
  await expect(store(archive, [message("unconnected")])).rejects.toMatchObject({ code: "UNREACHABLE" });
  line.resume();
  await store(archive, [message("after")]);
  expect(await messageIds(archive)).toEqual(["direct", "after"]);
  expect(await direct.db.selectFrom("tokens").selectAll().execute()).toEqual([]);
  line.freeze();
  await archive.close();
});

test("a lock has one holder in each archive, who learns of its loss before another gets it", async () => {
  const { archive, direct, line } = await behindLine();
  const take = (where: typeof archive, name = "x") => where.exclusively(name, async () => "ran");
  expect([await take(archive), await take(direct)]).toEqual(["ran", "ran"]);
  await archive.exclusively("x", async (lost) => {
    const others = [take(archive), take(direct), take(direct, "y"), take(await opened())];
    expect(await Promise.all(others)).toEqual([undefined, undefined, "ran", "ran"]);
    line.freeze();
    const events: string[] = [];
    const noticed = once(lost, "abort").then(() => events.push("lost"));
    events.push(await until(() => take(direct)));
    await noticed;
    expect(events).toEqual(["lost", "ran"]);
  });
  line.cut();
  line.resume();
  expect(await until(() => take(archive))).toBe("ran");
});
