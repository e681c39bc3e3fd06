import { closeSync, openSync, statSync } from "node:fs";
import { DatabaseSync, type DatabaseSyncInstance, type StatementSyncInstance } from "@photostructure/sqlite";
import type { QueryResult } from "kysely";
import { LazaretError, messageOf } from "../../errors.js";
import { storableText } from "../columns.js";
import { MIGRATION_TABLE, MIGRATIONS } from "../migrations.js";

export const MAX_STATEMENTS = 200;

/** Sets up a connection. The read at the end makes SQLite open its log, which is part of the file's identity. */
export const SET_UP = `
  pragma busy_timeout = 5000; pragma journal_mode = wal; pragma synchronous = full; pragma fullfsync = on;
  pragma cache_size = -32768; pragma wal_autocheckpoint = 10000; pragma journal_size_limit = 67108864;
  select count(*) from sqlite_master`;

/** One connection to the SQLite file at a path, which notices when the path no longer leads to that file. */
export class SqliteFile {
  readonly #path: string;
  readonly #db: DatabaseSyncInstance;
  readonly #identity: string;
  readonly #statements = new Map<string, { statement: StatementSyncInstance; reads: boolean }>();
  #largestSize = 0;
  /** Whether every migration had run when it was opened. */
  readonly isCurrent: boolean;

  /** Makes an empty file that only its owner may read, unless there is a file. SQLite's side files copy its mode. */
  static touch(path: string): void {
    try {
      closeSync(openSync(path, "wx", 0o600));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    }
  }

  /** Throws INVALID_INPUT, with the file untouched, where it is not ours or is of a newer format. */
  constructor(path: string) {
    this.#path = path;
    this.isCurrent = migrationsRunIn(path).length === Object.keys(MIGRATIONS).length;
    this.#db = new DatabaseSync(path);
    try {
      this.#db.exec(SET_UP);
      this.#identity = identityOf(path);
    } catch (error) {
      this.#db.close();
      throw error;
    }
  }

  /** False once the file or its log was deleted, moved, replaced or cut short. SQLite itself would go on writing. */
  get isInPlace(): boolean {
    const size = statSync(this.#path, { throwIfNoEntry: false })?.size ?? 0;
    this.#largestSize = Math.max(this.#largestSize, size);
    return size === this.#largestSize && identityOf(this.#path) === this.#identity;
  }

  get inTransaction(): boolean {
    return this.#db.isTransaction;
  }

  run<Row>(sql: string, parameters: readonly unknown[] = []): QueryResult<Row> {
    const { statement, reads } = this.#prepare(sql);
    const values = valuesOf(parameters);
    if (reads) return { rows: statement.all(...values).map(withBuffers) as Row[] };
    const { changes, lastInsertRowid } = statement.run(...values);
    return { rows: [], numAffectedRows: BigInt(changes), insertId: BigInt(lastInsertRowid) };
  }

  close(): void {
    try {
      // If the file was moved, write the log into it, so that no log is left to be applied to the file that replaces
      // it.
      if (!this.isInPlace) this.#db.exec("pragma wal_checkpoint(truncate)");
    } finally {
      this.#db.close();
    }
  }

  #prepare(sql: string): { statement: StatementSyncInstance; reads: boolean } {
    let prepared = this.#statements.get(sql);
    if (!prepared) {
      if (this.#statements.size >= MAX_STATEMENTS) this.#statements.clear();
      const statement = this.#db.prepare(sql);
      prepared = { statement, reads: statement.columns().length > 0 };
      this.#statements.set(sql, prepared);
    }
    return prepared;
  }
}

/** The values to bind. A parameter that is an array stands for as many parameters as it has values. */
export function valuesOf(parameters: readonly unknown[]): unknown[] {
  return ([] as unknown[])
    .concat(...parameters)
    .map((value) => (typeof value === "string" ? storableText(value) : value));
}

function identityOf(path: string): string {
  return [path, `${path}-wal`].map((file) => statSync(file, { bigint: true, throwIfNoEntry: false })?.ino).join();
}

/** The migrations that have run. It uses a read-only connection, since closing any other kind can rewrite the file. */
export function migrationsRunIn(path: string): string[] {
  const foreign = `"${path}" is not a Lazaret archive, and was left as it is. Give the option "db" another path.`;
  const db = new DatabaseSync(path, { readOnly: true });
  try {
    db.exec("pragma busy_timeout = 5000");
    const names = (table: string): string[] =>
      db
        .prepare(`select name from ${table}`)
        .all()
        .map((row) => String(row.name));
    const tables = names("sqlite_master");
    // SQLite takes a file of one byte for an empty database.
    if (tables.length === 0 && statSync(path).size !== 1) return [];
    if (!tables.includes(MIGRATION_TABLE)) throw new LazaretError("INVALID_INPUT", foreign);
    const run = names(MIGRATION_TABLE);
    if (run.every((name) => Object.hasOwn(MIGRATIONS, name))) return run;
    const newer = `The archive "${path}" was written by a newer Lazaret, and was left as it is. Upgrade Lazaret.`;
    throw new LazaretError("INVALID_INPUT", newer);
  } catch (error) {
    throw /not a database/.test(messageOf(error)) ? new LazaretError("INVALID_INPUT", foreign) : error;
  } finally {
    db.close();
  }
}

export function withBuffers(row: Record<string, unknown>): Record<string, unknown> {
  for (const name in row) {
    const value = row[name];
    if (value instanceof Uint8Array) row[name] = Buffer.from(value.buffer, value.byteOffset, value.length);
  }
  return row;
}
