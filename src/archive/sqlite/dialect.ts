import { existsSync } from "node:fs";
import {
  type CompiledQuery,
  type DatabaseConnection,
  type Dialect,
  type Driver,
  type QueryResult,
  SqliteAdapter,
  SqliteIntrospector,
  SqliteQueryCompiler,
  type TransactionSettings,
} from "kysely";
import { hasCode, LazaretError, messageOf } from "../../errors.js";
import { SqliteFile } from "./file.js";
import { SqliteThread } from "./thread.js";

/** A transaction with this access mode runs on another thread. Kysely passes no setting of our own to a driver. */
export const ON_THREAD = "read write";

/** Kysely over `file`. Kysely's own SQLite driver begins deferred transactions and cannot reopen a lost file. */
export function sqliteDialect(path: string, file: SqliteFile): Dialect {
  return {
    createDriver: () => new SqliteDriver(path, file),
    createAdapter: () => new TransactionalAdapter(),
    createQueryCompiler: () => new SqliteQueryCompiler(),
    createIntrospector: (db) => new SqliteIntrospector(db),
  };
}

/** Wraps a database error as UNREACHABLE. */
export function unreachable(path: string, error: unknown): LazaretError {
  if (error instanceof LazaretError) return error;
  const advice = "Check its disk's free space, its permissions, and that no other program keeps it locked.";
  const message = `The archive "${path}" cannot be used: ${messageOf(error)}. ${advice}`;
  return new LazaretError("UNREACHABLE", message, { cause: error });
}

/** Makes a migration one transaction. */
class TransactionalAdapter extends SqliteAdapter {
  override get supportsTransactionalDdl(): boolean {
    return true;
  }
}

/** The two connections share one lock, so that neither ever blocks on the other. */
class SqliteDriver implements Driver, DatabaseConnection {
  readonly #path: string;
  #file: SqliteFile | undefined;
  /** Started by the first transaction that asks for it. */
  #thread: SqliteThread | undefined;
  /** The thread, while it runs the open transaction. */
  #writer: SqliteThread | undefined;
  #lastLock: Promise<void> = Promise.resolve();
  #unlock = (): void => {};
  #inTransaction = false;

  constructor(path: string, file: SqliteFile) {
    this.#path = path;
    this.#file = file;
  }

  async init(): Promise<void> {}

  async acquireConnection(): Promise<DatabaseConnection> {
    await this.#lock();
    try {
      if (this.#file) await this.#checkInPlace();
      else await this.#reopen();
      return this;
    } catch (error) {
      this.#unlock();
      throw unreachable(this.#path, error);
    }
  }

  async releaseConnection(): Promise<void> {
    this.#unlock();
  }

  async beginTransaction(_: DatabaseConnection, { accessMode }: TransactionSettings): Promise<void> {
    if (accessMode === ON_THREAD) {
      if (!this.#thread?.isRunning) this.#thread = new SqliteThread(this.#path);
      this.#writer = this.#thread;
    }
    try {
      await this.#run("begin immediate");
      this.#inTransaction = true;
    } catch (error) {
      this.#writer = undefined;
      throw error;
    }
  }

  async commitTransaction(): Promise<void> {
    await this.#run("commit");
    this.#inTransaction = false;
    this.#writer = undefined;
    await this.#checkInPlace().catch((error: unknown) => Promise.reject(unreachable(this.#path, error)));
  }

  async rollbackTransaction(): Promise<void> {
    this.#inTransaction = false;
    try {
      // A full disk rolls back by itself, and a second rollback would hide that error.
      if ((this.#writer ?? this.#file)?.inTransaction) await this.#run("rollback");
    } finally {
      this.#writer = undefined;
    }
  }

  executeQuery<Row>({ sql, parameters }: CompiledQuery): Promise<QueryResult<Row>> {
    return this.#run<Row>(sql, parameters);
  }

  streamQuery(): never {
    throw new Error("A stream would keep the only connection from everybody else. Read in pages.");
  }

  async destroy(): Promise<void> {
    await this.#lock();
    try {
      await this.#closeFile();
    } finally {
      this.#unlock();
    }
  }

  async #lock(): Promise<void> {
    const before = this.#lastLock;
    let end = (): void => {};
    this.#lastLock = new Promise((resolve) => {
      end = resolve;
    });
    await before;
    this.#unlock = end;
  }

  async #run<Row>(sql: string, parameters: readonly unknown[] = []): Promise<QueryResult<Row>> {
    try {
      const connection = this.#writer ?? this.#file;
      if (!connection) throw this.#lost();
      if (this.#inTransaction && !connection.inTransaction) throw new Error("the transaction was rolled back");
      return await connection.run<Row>(sql, parameters);
    } catch (error) {
      throw unreachable(this.#path, error);
    }
  }

  async #checkInPlace(): Promise<void> {
    if (this.#file?.isInPlace) return;
    await this.#closeFile();
    throw this.#lost();
  }

  /** Never makes a new file: putting the old one back would then destroy what had been archived meanwhile. */
  async #reopen(): Promise<void> {
    if (!existsSync(this.#path)) throw this.#lost();
    try {
      this.#file = new SqliteFile(this.#path);
    } catch (error) {
      // A foreign or newer file is invalid input at start-up. Once the service runs, it is an outage.
      throw hasCode(error, "INVALID_INPUT") ? this.#lost() : error;
    }
    if (this.#file.isCurrent) return;
    await this.#closeFile();
    throw this.#lost();
  }

  async #closeFile(): Promise<void> {
    const [file, thread] = [this.#file, this.#thread];
    this.#file = undefined;
    this.#thread = undefined;
    // The last connection to close writes the log into the file.
    await thread?.close();
    file?.close();
  }

  #lost(): LazaretError {
    const advice = "Put it or a backup in place, or start Lazaret again to begin an empty one.";
    return new LazaretError("UNREACHABLE", `The archive "${this.#path}" was deleted, moved or replaced. ${advice}`);
  }
}
