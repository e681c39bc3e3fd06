import type { InsertObject, InsertQueryBuilder, InsertResult, Kysely, Transaction } from "kysely";
import type { Tables } from "./schema.js";

/** An open transaction of {@link Archive.write}. */
export type Writing = Transaction<Tables>;

/** The database. Its methods fail with UNREACHABLE, and it recovers by itself once the cause is gone. */
export interface Archive {
  /** With `postgres`, other instances of the service may be using it too. */
  readonly kind: "sqlite" | "postgres";
  /** Where it is, in a form that is safe to show. */
  readonly name: string;
  /** For reading. On SQLite every query runs on the event loop, so keep each one short. */
  readonly db: Kysely<Tables>;
  /**
   * One transaction, which is on disk when this resolves. Only one runs at a time, among all processes, so `work`
   * must wait for nothing but queries on `trx`. After a failure it may have been committed all the same, since the
   * answer to a commit can be lost. On SQLite, one that `isLarge` runs on another thread and leaves the event loop free.
   */
  write<T>(work: (trx: Writing) => Promise<T>, options?: { isLarge?: boolean }): Promise<T>;
  /** The statements that insert many rows, with the same keys, as fast as this database can. Run them in order. */
  inserts<Table extends keyof Tables>(
    trx: Writing,
    table: Table,
    rows: readonly InsertObject<Tables, Table>[],
  ): InsertQueryBuilder<Tables, Table, InsertResult>[];
  /**
   * Runs `work` under a lock called `name`, or returns `undefined` at once if another instance holds it. `lost` aborts
   * when the lock can no longer be relied on. SQLite serves only one instance, so there `work` always runs.
   */
  exclusively<T>(name: string, work: (lost: AbortSignal) => Promise<T>): Promise<T | undefined>;
  close(): Promise<void>;
}

export interface OpenOptions {
  /** Whether to begin an empty archive where there is none. Default: true. Otherwise that is NOT_FOUND. */
  create?: boolean;
}
