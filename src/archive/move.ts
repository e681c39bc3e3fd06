import { createHash } from "node:crypto";
import { existsSync, realpathSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { DatabaseSync } from "@photostructure/sqlite";
import { type Kysely, sql } from "kysely";
import { LazaretError, messageOf } from "../errors.js";
import type { Archive, Tables, Writing } from "./database.js";
import { COLUMNS, COMPOSITE_KEYS } from "./schema.js";
import { unreachable } from "./sqlite/dialect.js";
import { migrationsRunIn } from "./sqlite/file.js";
import { openSqlite } from "./sqlite/open.js";

type Table = keyof Tables;
type Row = Record<string, number | string | Buffer | null>;

/** The tables to copy. The other two hold nothing worth keeping. */
const TABLES = (Object.keys(COLUMNS) as Table[]).filter((table) => table !== "sessions" && table !== "write_proofs");
const PAGE = { rows: 2000, bytes: 8 * 2 ** 20 };

interface MoveControls {
  signal?: AbortSignal;
  /** Each row counts twice: it is written, and read back. */
  onProgress?(progress: { done: number; total: number }): void;
  /** Called just before the commit. Throwing cancels the move. */
  beforeCommit?(): void;
}

/** Throws INVALID_INPUT unless `db` holds nothing. */
async function checkEmpty(db: Kysely<Tables>, name: string): Promise<void> {
  for (const table of TABLES) {
    if ((await sql`select 1 from ${sql.table(table)} limit 1`.execute(db)).rows.length === 0) continue;
    const advice = "Move into a new database or schema, before any service uses it.";
    throw new LazaretError("INVALID_INPUT", `The archive "${name}" is not empty, and was left as it is. ${advice}`);
  }
}

/**
 * Copies a SQLite archive that nobody writes to into an empty PostgreSQL one, with all its ids. It is one transaction,
 * which commits only if every row reads back the same. Gives the number of rows of each table.
 */
export async function copyArchive(
  source: Archive,
  target: Archive,
  { signal, onProgress, beforeCommit }: MoveControls = {},
): Promise<Record<string, number>> {
  const counts: Record<string, number> = {};
  const progress = { done: 0, total: 0 };
  for (const table of TABLES) {
    const { rows } = await sql<{ n: number }>`select count(*) as n from ${sql.table(table)}`.execute(source.db);
    counts[table] = rows[0]?.n ?? 0;
    progress.total += 2 * counts[table];
  }

  async function digestOf(db: Kysely<Tables>, table: Table, use?: (page: Row[]) => Promise<void>): Promise<string> {
    const hash = createHash("sha256");
    for await (const page of pagesOf(db, table)) {
      signal?.throwIfAborted();
      for (const value of page.flatMap(Object.values)) {
        if (Buffer.isBuffer(value)) hash.update(`${value.length}:`).update(value);
        else hash.update(`${JSON.stringify(value)},`);
      }
      await use?.(page);
      progress.done += page.length;
      onProgress?.(progress);
    }
    return hash.digest("hex");
  }

  await target.write(async (trx) => {
    await sql`select set_config(name, '0', true) from pg_settings where name = 'transaction_timeout'`.execute(trx);
    await checkEmpty(trx, target.name);
    for (const table of TABLES) {
      const written = await digestOf(source.db, table, async (page) => {
        // The rows come from the same table of the same format.
        for (const statement of target.inserts(trx, table, page as never[])) await statement.execute();
      });
      // Without statistics, reading a page back could sort the whole table.
      await sql`analyze ${sql.table(table)}`.execute(trx);
      if ((await digestOf(trx, table)) === written) continue;
      throw new LazaretError(
        "UNSAFE",
        `Table "${table}" read back differently from "${target.name}". Nothing was moved.`,
      );
    }
    beforeCommit?.();
    await continueIds(source, trx);
  });
  return counts;
}

/**
 * Makes new ids follow the highest ever given out, since the action log and cold storage still name removed letters.
 */
async function continueIds(source: Archive, trx: Writing): Promise<void> {
  const { rows } = await sql<{ name: string; seq: number }>`select name, seq from sqlite_sequence`.execute(source.db);
  for (const { name, seq } of rows) {
    await sql`select setval(pg_get_serial_sequence(${name}, 'id'), ${seq + 1}, false)`.execute(trx);
  }
}

/** A whole table in the order of its key, which is the same on both databases, a few megabytes at a time. */
async function* pagesOf(db: Kysely<Tables>, table: Table): AsyncGenerator<Row[]> {
  const keys: string[] = COMPOSITE_KEYS[table] ?? Object.keys(COLUMNS[table]).slice(0, 1);
  const key = sql.join(keys.map((column) => sql.ref(column)));
  const hasBodies = table === "letter_contents" || table === "letter_edits" || table === "approval_edits";
  for (let last: Row | undefined; ; await setImmediate()) {
    const values = keys.map((column) => last?.[column]);
    const rest = sql`from ${sql.table(table)} ${last ? sql`where (${key}) > (${sql.join(values)})` : sql``} order by ${key}`;
    let limit = PAGE.rows;
    if (hasBodies) {
      const sizes = sql<{ n: number }>`select length(body) + length(properties) as n ${rest} limit ${limit}`;
      let bytes = 0;
      limit = (await sizes.execute(db)).rows.filter(({ n }) => {
        bytes += n;
        return bytes - n < PAGE.bytes;
      }).length;
    }
    const { rows } = await sql<Row>`select * ${rest} limit ${limit}`.execute(db);
    if (rows.length === 0) return;
    yield rows;
    last = rows.at(-1);
  }
}

/**
 * Gives `work` a temporary copy of a SQLite archive, in the current format. The file itself is only read.
 * `isStale` tells whether anybody has written to it since.
 */
export async function withSnapshot<T>(
  path: string,
  work: (copy: Archive, isStale: () => boolean) => Promise<T>,
): Promise<T> {
  const file = openForReading(path);
  const folder = await mkdtemp(join(tmpdir(), "lazaret-move-"));
  try {
    const version = (): unknown => file.prepare("pragma data_version").get()?.data_version;
    const before = version();
    const copyPath = join(folder, "copy.db");
    try {
      file.prepare("vacuum into ?").run(copyPath);
    } catch (cause) {
      const problem = `Cannot copy "${path}" into ${tmpdir()}: ${messageOf(cause)}`;
      throw new LazaretError("UNREACHABLE", `${problem}. Set TMPDIR to a folder with room for it.`, { cause });
    }
    const copy = await openSqlite(copyPath);
    return await work(copy, () => version() !== before).finally(() => copy.close());
  } finally {
    file.close();
    await rm(folder, { recursive: true, force: true });
  }
}

function openForReading(path: string): InstanceType<typeof DatabaseSync> {
  try {
    if (!existsSync(path) || migrationsRunIn(path).length === 0) {
      throw new LazaretError("NOT_FOUND", `There is no archive at "${path}". Give the path of its SQLite file.`);
    }
    const file = new DatabaseSync(realpathSync(path), { readOnly: true });
    file.exec("pragma busy_timeout = 5000");
    return file;
  } catch (error) {
    throw unreachable(path, error);
  }
}
