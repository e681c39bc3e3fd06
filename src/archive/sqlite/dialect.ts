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
} from "kysely";
import { hasCode, LazaretError, messageOf } from "../../errors.js";
import { SqliteFile } from "./file.js";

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

class SqliteDriver implements Driver, DatabaseConnection {
  readonly #path: string;
  #file: SqliteFile | undefined;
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
      if (this.#file) this.#checkInPlace();
      else this.#reopen();
      return this;
    } catch (error) {
      this.#unlock();
      throw unreachable(this.#path, error);
    }
  }

  async releaseConnection(): Promise<void> {
    this.#unlock();
  }

  async beginTransaction(): Promise<void> {
    this.#use((file) => file.run("begin immediate"));
    this.#inTransaction = true;
  }

  async commitTransaction(): Promise<void> {
    this.#use((file) => {
      file.run("commit");
      this.#inTransaction = false;
      this.#checkInPlace();
    });
  }

  async rollbackTransaction(): Promise<void> {
    this.#inTransaction = false;
    // A full disk rolls back by itself, and a second rollback would hide that error.
    if (this.#file?.inTransaction) this.#use((file) => file.run("rollback"));
  }

  async executeQuery<Row>({ sql, parameters }: CompiledQuery): Promise<QueryResult<Row>> {
    return this.#use((file) => file.run<Row>(sql, parameters));
  }

  streamQuery(): never {
    throw new Error("A stream would keep the only connection from everybody else. Read in pages.");
  }

  async destroy(): Promise<void> {
    await this.#lock();
    try {
      this.#closeFile();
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

  #use<T>(work: (file: SqliteFile) => T): T {
    try {
      if (!this.#file) throw this.#lost();
      if (this.#inTransaction && !this.#file.inTransaction) throw new Error("the transaction was rolled back");
      return work(this.#file);
    } catch (error) {
      throw unreachable(this.#path, error);
    }
  }

  #checkInPlace(): void {
    if (this.#file?.isInPlace) return;
    this.#closeFile();
    throw this.#lost();
  }

  /** Never makes a new file: putting the old one back would then destroy what had been archived meanwhile. */
  #reopen(): void {
    if (!existsSync(this.#path)) throw this.#lost();
    try {
      this.#file = new SqliteFile(this.#path);
    } catch (error) {
      // A foreign or newer file is invalid input at start-up. Once the service runs, it is an outage.
      throw hasCode(error, "INVALID_INPUT") ? this.#lost() : error;
    }
    if (this.#file.isCurrent) return;
    this.#closeFile();
    throw this.#lost();
  }

  #closeFile(): void {
    const file = this.#file;
    this.#file = undefined;
    file?.close();
  }

  #lost(): LazaretError {
    const advice = "Put it or a backup in place, or start Lazaret again to begin an empty one.";
    return new LazaretError("UNREACHABLE", `The archive "${this.#path}" was deleted, moved or replaced. ${advice}`);
  }
}
