import { LazaretError } from "../errors.js";
import type { Archive, OpenOptions } from "./archive.js";
import { isPostgres } from "./location.js";

export type { Archive, OpenOptions, Writing } from "./archive.js";
export type { Tables } from "./schema.js";

/**
 * Opens a SQLite file or a PostgreSQL URL, and migrates it to the current format. Fails with INVALID_INPUT for another
 * program's database or a newer format. Only the driver that is needed is loaded.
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
