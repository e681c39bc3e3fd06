import {
  copyFileSync,
  existsSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { sql } from "kysely";
import { expect, test } from "vitest";
import { openArchive } from "../../src/archive/database.js";
import { proveWrite } from "../../src/archive/ingest/ingest.js";
import { tempFolder } from "../support/folder.js";
import { message, messageIds, numbered, opened, store } from "./support.js";

const newPath = () => join(tempFolder(), "lazaret.db");

test("the file and its log are private, and commits are synchronous", async () => {
  const archive = await opened();
  await store(archive, [message("a")]);
  for (const end of ["", "-wal", "-shm"]) expect(statSync(archive.name + end).mode & 0o777).toBe(0o600);
  expect((await sql`pragma synchronous`.execute(archive.db)).rows).toEqual([{ synchronous: 2 }]);
});

test("a newer archive is refused untouched, also with commits still in its log", async () => {
  const archive = await opened();
  await sql`insert into lazaret_migrations values ('9999', '2040-01-01')`.execute(archive.db);
  const path = newPath();
  for (const end of ["", "-wal"]) copyFileSync(archive.name + end, path + end);
  const contents = () => ["", "-wal"].map((end) => readFileSync(path + end).toString("base64"));
  const before = contents();
  await expect(openArchive(path)).rejects.toMatchObject({ code: "INVALID_INPUT", message: /newer Lazaret/ });
  expect(contents()).toEqual(before);
});

test.each([
  ["text", (path: string) => writeFileSync(path, "my notes\n".repeat(100))],
  ["one byte", (path: string) => writeFileSync(path, "x")],
  [
    "another program's database",
    (path: string) => {
      const db = new DatabaseSync(path);
      db.exec("create table letters (x)");
      db.close();
    },
  ],
])("%s is refused untouched", async (_, write) => {
  const path = newPath();
  write(path);
  const before = readFileSync(path);
  await expect(openArchive(path)).rejects.toThrow(/not a Lazaret archive/);
  expect(readFileSync(path).equals(before)).toBe(true);
});

test("a missing archive is not made for a reader, and a URL's password is not repeated", async () => {
  const path = newPath();
  await expect(openArchive(path, { create: false })).rejects.toMatchObject({ code: "NOT_FOUND" });
  expect(existsSync(path)).toBe(false);
  await expect(openArchive(join(path, "no-folder.db"))).rejects.toMatchObject({ code: "UNREACHABLE" });
  await expect(openArchive("mysql://me:secret@localhost/db")).rejects.toThrow(/^The archive must(?!.*secret)/);
  await expect(openArchive(":memory:")).rejects.toMatchObject({ code: "INVALID_INPUT" });
});

test("a full database says so, stores none of the batch, and works again when there is room", async () => {
  const archive = await opened();
  await sql`pragma max_page_count = 1`.execute(archive.db);
  const batch = numbered(100).map((id) => message(id, { body: "x".repeat(5000) }));
  await expect(store(archive, batch)).rejects.toThrow(/is full/);
  await expect(proveWrite(archive)).rejects.toMatchObject({ code: "UNREACHABLE" });
  expect(await messageIds(archive)).toEqual([]);
  await sql`pragma max_page_count = 100000`.execute(archive.db);
  await store(archive, batch);
  expect(await messageIds(archive)).toEqual(numbered(100));
});

test("a commit to a file that was moved away does not count, and the file is whole when it is put back", async () => {
  const archive = await opened();
  await store(archive, [message("a")]);
  const away = `${archive.name}.away`;
  await expect(archive.write(async () => renameSync(archive.name, away))).rejects.toThrow(/deleted, moved/);
  await expect(store(archive, [message("b")])).rejects.toMatchObject({ code: "UNREACHABLE" });
  expect(existsSync(archive.name)).toBe(false);
  renameSync(away, archive.name);
  await store(archive, [message("c")]);
  expect(await messageIds(archive)).toEqual(["a", "c"]);
});

test("a backup that replaces the file is not mixed with the old log", async () => {
  const archive = await opened();
  await store(archive, [message("a")]);
  const backup = newPath();
  await sql`vacuum into ${backup}`.execute(archive.db);
  await store(
    archive,
    numbered(200).map((id) => message(id)),
  );
  renameSync(backup, archive.name);
  await expect(store(archive, [message("b")])).rejects.toMatchObject({ code: "UNREACHABLE" });
  await store(archive, [message("b")]);
  expect(await messageIds(archive)).toEqual(["a", "b"]);
  expect((await sql`pragma integrity_check`.execute(archive.db)).rows).toEqual([{ integrity_check: "ok" }]);
});

test("a file that was emptied in place takes no commit", async () => {
  const archive = await opened();
  await store(archive, [message("a")]);
  truncateSync(archive.name);
  await expect(store(archive, [message("b")])).rejects.toMatchObject({ code: "UNREACHABLE" });
});

test("a deleted log loses no commit", async () => {
  const archive = await opened();
  await store(archive, [message("a")]);
  rmSync(`${archive.name}-wal`);
  await expect(proveWrite(archive)).rejects.toMatchObject({ code: "UNREACHABLE" });
  await store(archive, [message("b")]);
  expect(await messageIds(await opened(archive.name))).toEqual(["a", "b"]);
});
