import { Kysely, sql } from "kysely";
import { LazaretError } from "../../errors.js";
import type { Archive, OpenOptions } from "../archive.js";
import { nameOf } from "../location.js";
import { MIGRATION_TABLE, MIGRATIONS } from "../migrations.js";
import type { Tables } from "../schema.js";
import { type ColumnValue, unnested } from "./arrays.js";
import { Connections, DEADLINES, type Deadlines } from "./connections.js";
import { postgresDialect } from "./dialect.js";
import { exclusively } from "./locks.js";

/** Three pools, so that neither waiting writers nor locks that are held for days keep a reader waiting. */
const CONNECTIONS = { reading: 4, writing: 1, locking: 5 };

/** `openArchive` for a URL. */
export async function openPostgres(
  url: string,
  { create = true }: OpenOptions = {},
  deadlines: Deadlines = DEADLINES,
): Promise<Archive> {
  const { silenceMs } = deadlines;
  const reading = new Connections(url, CONNECTIONS.reading, deadlines);
  const writing = new Connections(url, CONNECTIONS.writing, deadlines);
  const locking = new Connections(url, CONNECTIONS.locking, deadlines, { idle_session_timeout: silenceMs });
  const writer = new Kysely<Tables>({ dialect: postgresDialect(writing) });
  const archive: Archive = {
    kind: "postgres",
    name: nameOf(url),
    db: new Kysely<Tables>({ dialect: postgresDialect(reading) }),
    write: (work) => writer.transaction().execute(work),
    inserts(trx, table, rows) {
      if (rows.length === 0) return [];
      const { columns, select } = unnested(rows as readonly Record<string, ColumnValue>[]);
      // The names are the keys of rows of this table, which the compiler cannot follow through `Object.keys`.
      const insert = trx.insertInto(table).columns(columns as never[]);
      return [insert.expression(select)];
    },
    exclusively: (name, work) => exclusively(locking, silenceMs, name, work),
    close: async () => void (await Promise.all([reading, writing, locking].map((pool) => pool.close()))),
  };
  try {
    await migrate(archive, create);
    return archive;
  } catch (error) {
    await archive.close();
    throw error;
  }
}

const MIGRATIONS_RUN = sql.table(MIGRATION_TABLE);

/**
 * Brings the connection's schema to the current format, in one transaction. Kysely's migrator would make its tables
 * before it has the lock, and would take those of another schema for its own.
 */
export async function migrate({ db, name, write }: Archive, create: boolean): Promise<void> {
  const run = await migrationsRun(db, name);
  if (run === undefined && !create) {
    throw new LazaretError(
      "NOT_FOUND",
      `There is no archive in "${name}". Give its URL with the option "db" or LAZARET_DB.`,
    );
  }
  if (run?.length === Object.keys(MIGRATIONS).length) return;
  await write(async (trx) => {
    // Another instance may have had the lock first.
    const run = await migrationsRun(trx, name);
    if (!run) await sql`create table ${MIGRATIONS_RUN} (name text primary key, timestamp text not null)`.execute(trx);
    for (const [migration, { up }] of Object.entries(MIGRATIONS)) {
      if (run?.includes(migration)) continue;
      await up(trx);
      await sql`insert into ${MIGRATIONS_RUN} values (${migration}, ${new Date().toISOString()})`.execute(trx);
    }
    // Otherwise every message of over 2 kB is compressed, which slows archiving.
    if (!run) await sql`alter table letter_contents set (toast_tuple_target = 8160)`.execute(trx);
  });
}

/**
 * The migrations that have run, or `undefined` for an empty schema. Throws INVALID_INPUT if we must not write to it.
 */
async function migrationsRun(db: Kysely<Tables>, name: string): Promise<string[] | undefined> {
  const refuse = (problem: string, advice: string): never => {
    throw new LazaretError("INVALID_INPUT", `"${name}" ${problem}, and was left as it is. ${advice}`);
  };
  const { rows } = await sql<{ schema: string | null; encoding: string; tables: string[] }>`
    select current_schema() as schema, current_setting('server_encoding') as encoding, array(
      select relname::text from pg_class c join pg_namespace n on n.oid = relnamespace
      where nspname = current_schema() and relkind in ('r', 'p', 'v', 'm', 'f') and not exists (
        select from pg_depend where classid = 'pg_class'::regclass and objid = c.oid and deptype = 'e')
    ) as tables`.execute(db);
  const { schema, encoding, tables = [] } = rows[0] ?? {};
  if (!schema) refuse("has no schema on the login's search path", "Create one that the login owns.");
  if (encoding !== "UTF8") refuse(`has the encoding ${encoding}`, 'Give the option "db" a database in UTF8.');
  if (tables.length === 0) return undefined;
  if (!tables.includes(MIGRATION_TABLE)) {
    refuse(`has another program's tables in schema "${schema}"`, "Give Lazaret a database or a schema of its own.");
  }
  const run = (await sql<{ name: string }>`select name from ${MIGRATIONS_RUN}`.execute(db)).rows.map((row) => row.name);
  if (run.every((migration) => Object.hasOwn(MIGRATIONS, migration))) return run;
  return refuse("was written by a newer Lazaret", "Upgrade Lazaret.");
}
