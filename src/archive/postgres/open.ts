import { Kysely } from "kysely";
import type { Archive, OpenOptions, Tables } from "../database.js";
import { nameOf } from "../location.js";
import { type ColumnValue, unnested } from "./arrays.js";
import { Connections, DEADLINES, type Deadlines } from "./connections.js";
import { postgresDialect } from "./dialect.js";
import { exclusively } from "./locks.js";
import { migrate } from "./migrate.js";

/** Apart, so that writers who wait for their turn, and locks that are held for days, keep no reader waiting. */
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
