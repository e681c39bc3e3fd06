import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { sql } from "kysely";
import { expect, test } from "vitest";
import { saveAlerts } from "../../src/archive/alerts.js";
import { beginAttempt, readAttempts } from "../../src/archive/attempts.js";
import { recordReceipts } from "../../src/archive/cold.js";
import { type Archive, openArchive } from "../../src/archive/database.js";
import { changeLetters } from "../../src/archive/discard.js";
import { editLetter } from "../../src/archive/edit.js";
import { addItems, claimLetters } from "../../src/archive/jobs.js";
import { copyArchive, withSnapshot } from "../../src/archive/move.js";
import { setNote } from "../../src/archive/notes.js";
import { letterIds } from "../../src/archive/pages.js";
import { keepPerson } from "../../src/archive/people.js";
import { applyRetention } from "../../src/archive/retention.js";
import { changeRuleState } from "../../src/archive/rules.js";
import { recordDepths } from "../../src/archive/samples.js";
import { saveSnooze } from "../../src/archive/snoozes.js";
import { generatedKey } from "../../src/auth/tokens.js";
import { create } from "../../src/jobs/transitions.js";
import { requestEdit } from "../../src/operations/approvals/request.js";
import { ApprovalPolicy } from "../../src/operations/approvals/rules.js";
import { fill, letters, message, messageIds, numbered, opened, PLACE, store } from "../archive/support.js";
import { rulesOn } from "../rules/support.js";
import { cli } from "../support/cli.js";
import { tempFolder } from "../support/folder.js";
import { newDatabase, query } from "../support/postgres.js";
import { vhost } from "../support/vhost.js";

/** A closed SQLite archive with something in every table. Its highest id, 2500, has been removed. */
async function usedFile() {
  const path = join(tempFolder(), "lazaret.db");
  const archive = await openArchive(path);
  await store(archive, [...numbered(2498).map((id) => message(id)), message(undefined, { body: "" }), message("last")]);
  await changeLetters(archive, "discard", ["2500"], { actor: "ann" });
  await applyRetention(archive, { closedMs: 0 });
  await editLetter(archive, "2", { body: Buffer.of(0, 255) }, "ann");
  await recordReceipts(archive, { store: "s3", target: "t" }, [{ id: "1", refusal: null }]);
  await saveAlerts(archive, [{ id: "a", startedAt: 1, endedAt: null, undelivered: false, content: '{"é":"😀"}' }]);
  await recordDepths(archive, "/", [{ name: "q", open: null }], Date.now());
  await generatedKey(archive, false);
  await keepPerson(archive, "id", "sso:ann");
  const reader = { ...PLACE, reader: "archiver" } as const;
  await beginAttempt(archive, reader, await readAttempts(archive.db, reader), "a");
  const job = await create(archive, { ...PLACE, from: "archive", selection: {} }, "ann", false);
  await archive.write(async (trx) => {
    await addItems(trx, job.id, [{ position: 3, group_id: "g", message_id: null, print: null, outcome: "pending" }]);
    await claimLetters(trx, job.id, ["3"]);
  });
  const rules = rulesOn(archive, PLACE, { delays: ["1h"] });
  await rules.retrying(PLACE.vhost);
  await archive.write((trx) => changeRuleState(trx, { ...PLACE, name: "again" }, () => {}));
  await setNote(archive, PLACE, "0123abcd", "A ticket", { name: "ann" });
  const snooze = { startedAt: 1, endsAt: Date.now() + 60_000, actor: "ann", reason: "A fix is coming" };
  await saveSnooze(archive, "a", snooze, { actor: "ann", kind: "snooze", ...PLACE });
  const policy = new ApprovalPolicy([{ actions: ["edit"], above: 0, expiresAfter: 60_000 }], "edit", PLACE);
  await requestEdit(archive, { ...PLACE, caller: { name: "ann", role: "operator" }, policy }, "4", {
    body: Buffer.of(1),
  });
  await archive.close();
  return path;
}

test("the commands work on a URL, and never print its password", async () => {
  const [v, db] = [await vhost(), await newDatabase()];
  await v.ch.assertQueue("dlq");
  await fill(v, "dlq", numbered(3));
  const archived = await cli(["archive", "dlq", "--json"], { ...v, env: { LAZARET_DB: db } });
  expect(archived.json).toMatchObject({ archived: 3, db: expect.stringContaining("postgres://lazaret@") });
  const discarded = await cli(["discard", "dlq", "--archived", "--db", db, "--yes"], v);
  expect(discarded.stdout).toContain("lazaret undo 2 --db <the same URL>");
  const undone = await cli(["undo", "2", "--db", db, "--yes", "--json"]);
  expect(undone.json).toMatchObject({ restored: 3 });
  const printed = [archived, discarded, undone].map(({ stdout, stderr }) => stdout + stderr);
  expect(printed.join()).not.toContain(new URL(db).password);
});

test("a command on a file does not load pg", async () => {
  const probe = join(tempFolder(), "probe.cjs");
  writeFileSync(probe, "process.on('exit', () => console.error(Object.keys(require.cache).join()))");
  const loadsPg = async (db: string) => {
    const { stderr } = await cli(["undo", "1", "--db", db, "--yes"], { env: { NODE_OPTIONS: `--require ${probe}` } });
    return stderr.includes("/node_modules/pg/");
  };
  expect(await Promise.all([join(tempFolder(), "none.db"), await newDatabase()].map(loadsPg))).toEqual([false, true]);
});

test("move-archive copies every table, leaves the file alone, and refuses a second time", async () => {
  const [path, db] = [await usedFile(), await newDatabase()];
  const before = readFileSync(path);
  const moved = await cli(["move-archive", path, "--db", db, "--json"]);
  expect(moved).toMatchObject({ code: 0, json: { from: path, letters: 2499 } });
  expect(moved.stdout + moved.stderr).not.toContain(new URL(db).password);
  expect(readFileSync(path).equals(before)).toBe(true);

  const [source, target] = [await opened(path), await opened(db)];
  const tables = (await source.db.introspection.getTables()).map(({ name }) => name);
  const rowsOf = async ({ db }: Archive, table: string) =>
    (await sql`select * from ${sql.table(table)}`.execute(db)).rows.map((row) => JSON.stringify(row)).sort();
  for (const table of tables.filter((name) => !/^(lazaret_|sessions|write_proofs)/.test(name))) {
    const rows = await rowsOf(source, table);
    expect([table, rows.length > 0, moved.json.rows[table]]).toEqual([table, true, rows.length]);
    expect(await rowsOf(target, table)).toEqual(rows);
  }
  expect(await store(target, [message("new"), message("m0", { redelivered: true })])).toEqual({
    archived: 1,
    merged: 1,
  });
  expect(await letterIds(target, { ...PLACE, order: "newest" }, 2)).toEqual(["2501", "2499"]);
  expect(await changeLetters(target, "discard", ["1"], { actor: "bob" })).toEqual({ actionId: "8", count: 1 });

  const again = await cli(["move-archive", path, "--db", db]);
  expect(again).toMatchObject({ code: 2, stderr: expect.stringContaining("is not empty") });
});

test("a file of the first format is moved without being upgraded", async () => {
  const [path, db] = [join(tempFolder(), "old.db"), await newDatabase()];
  const sample = join(import.meta.dirname, "../samples/archive/format-1.db");
  copyFileSync(sample, path);
  expect(await cli(["move-archive", path], { env: { LAZARET_DB: db } })).toMatchObject({ code: 0 });
  expect(readFileSync(path).equals(readFileSync(sample))).toBe(true);
  expect(await letters(await opened(db), "any")).toEqual(await letters(await opened(path), "any"));
  expect(await cli(["move-archive", `${path}.none`, "--db", db])).toMatchObject({ code: 2 });
  expect(await cli(["move-archive", path, "--db", `${path}.other`])).toMatchObject({ code: 2 });
});

test("nothing is moved when a row reads back differently, and a write to the file is noticed", async () => {
  const [source, db] = [await opened(join(tempFolder(), "lazaret.db")), await newDatabase()];
  const target = await opened(db);
  await store(source, [message("a")]);
  await query(
    db,
    `create function garble() returns trigger language plpgsql as $$ begin new.body = '[]'; return new; end $$;
     create trigger garble before insert on letter_contents for each row execute function garble()`,
  );
  await withSnapshot(source.name, async (copy, isStale) => {
    await expect(copyArchive(copy, target)).rejects.toThrow(/"letter_contents" read back differently/);
    expect([await messageIds(target), isStale()]).toEqual([[], false]);
    await store(source, [message("late")]);
    expect(isStale()).toBe(true);
  });
});
