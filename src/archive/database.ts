import type { InsertObject, InsertQueryBuilder, InsertResult, Kysely, Transaction } from "kysely";
import { LazaretError } from "../errors.js";
import { isPostgres } from "./location.js";
import type { Tables } from "./migrations.js";

export type { Tables };

/** An open transaction of {@link Archive.write}. */
export type Writing = Transaction<Tables>;

/** The database. Its failures are UNREACHABLE, and it works again by itself once their cause is gone. */
export interface Archive {
  /** On `postgres`, other instances of the service may be at work too. */
  readonly kind: "sqlite" | "postgres";
  /** Where it is, in a form that is safe to show. */
  readonly name: string;
  /** For reading. On SQLite every query runs on the event loop, so keep each one short. */
  readonly db: Kysely<Tables>;
  /**
   * One transaction, which is on disk when this resolves. Only one runs at a time, among all processes, so `work`
   * must wait for nothing but queries on `trx`. After a failure it may have been committed all the same, since the
   * answer to a commit can be lost.
   */
  write<T>(work: (trx: Writing) => Promise<T>): Promise<T>;
  /** The statements that insert many rows, with the same keys, as fast as this database can. Run them in order. */
  inserts<Table extends keyof Tables>(
    trx: Writing,
    table: Table,
    rows: readonly InsertObject<Tables, Table>[],
  ): InsertQueryBuilder<Tables, Table, InsertResult>[];
  /**
   * Runs `work` on one instance at a time, and gives `undefined` at once where another is at it. `lost` aborts when the
   * lock can no longer be relied on. On SQLite, which has one service, it just runs.
   */
  exclusively<T>(name: string, work: (lost: AbortSignal) => Promise<T>): Promise<T | undefined>;
  close(): Promise<void>;
}

export interface OpenOptions {
  /** Whether to begin an empty archive where there is none. Default: true. Otherwise that is NOT_FOUND. */
  create?: boolean;
}

/**
 * Opens a SQLite file or a PostgreSQL URL, and brings it to the current format. Another program's or a newer one is
 * INVALID_INPUT. Only the driver that is needed is loaded.
 */
export async function openArchive(db: string, options: OpenOptions = {}): Promise<Archive> {
  if (isPostgres(db)) return (await import("./postgres/open.js")).openPostgres(db, options);
  if (db === "" || db === ":memory:" || /^[a-z][a-z\d+:]+:\/\/|^postgres(ql)?:/i.test(db)) {
    // A URL can hold a password, so it is not repeated.
    const advice = "Give the path of a SQLite file, such as lazaret.db, or a postgres:// URL.";
    throw new LazaretError("INVALID_INPUT", `The archive must be a file or a PostgreSQL database. ${advice}`);
  }
  return (await import("./sqlite/open.js")).openSqlite(db, options);
}
