import { existsSync, realpathSync } from "node:fs";
import { Kysely, Migrator } from "kysely";
import { LazaretError } from "../../errors.js";
import type { Archive, OpenOptions } from "../archive.js";
import { MIGRATION_TABLE, MIGRATIONS } from "../migrations.js";
import type { Tables } from "../schema.js";
import { ON_THREAD, sqliteDialect, unreachable } from "./dialect.js";
import { SqliteFile } from "./file.js";
import { inserts } from "./inserts.js";

/** `openArchive` for a file. */
export async function openSqlite(db: string, { create = true }: OpenOptions = {}): Promise<Archive> {
  if (!create && !existsSync(db)) {
    throw new LazaretError(
      "NOT_FOUND",
      `There is no archive at "${db}". Give its path with the option "db" or LAZARET_DB.`,
    );
  }
  let kysely: Kysely<Tables> | undefined;
  try {
    if (create) SqliteFile.touch(db);
    // SQLite keeps its log beside the file that a link leads to.
    const path = realpathSync(db);
    const file = new SqliteFile(path);
    kysely = new Kysely<Tables>({ dialect: sqliteDialect(path, file) });
    // Kysely closes only a driver that it has used.
    await kysely.connection().execute(async () => {});
    if (!file.isCurrent) await migrate(kysely);
    return archiveOn(kysely, db, path);
  } catch (error) {
    await kysely?.destroy();
    throw unreachable(db, error);
  }
}

async function migrate(db: Kysely<Tables>): Promise<void> {
  const { error } = await new Migrator({
    db,
    provider: { getMigrations: async () => MIGRATIONS },
    migrationTableName: MIGRATION_TABLE,
    migrationLockTableName: `${MIGRATION_TABLE}_lock`,
  }).migrateToLatest();
  if (error) throw error;
}

/** The latest write to each file that this process has open, for as long as one is under way. */
const lastWrites = new Map<string, Promise<unknown>>();

/**
 * A process can have one file open twice. SQLite waits for a locked file by blocking the event loop, so the transaction
 * that it waits for could never end. Their writes take turns here instead.
 */
function inTurn<T>(path: string, write: () => Promise<T>): Promise<T> {
  const written = Promise.resolve(lastWrites.get(path)).then(write);
  const ended: Promise<unknown> = written
    .catch(() => {})
    .then(() => lastWrites.get(path) === ended && lastWrites.delete(path));
  lastWrites.set(path, ended);
  return written;
}

function archiveOn(db: Kysely<Tables>, name: string, path: string): Archive {
  return {
    kind: "sqlite",
    name,
    db,
    write: (work, { isLarge } = {}) =>
      inTurn(path, () => (isLarge ? db.transaction().setAccessMode(ON_THREAD) : db.transaction()).execute(work)),
    inserts,
    exclusively: (_, work) => work(new AbortController().signal),
    close: () => inTurn(path, () => db.destroy()),
  };
}
