// Exits with code 7 while SQLite's thread is in the middle of a statement.
import { statSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { sql } from "kysely";

const [dist, db] = process.argv.slice(2);
const { openArchive } = await import(pathToFileURL(`${dist}/archive/database.js`));

const archive = await openArchive(db);
await archive.write(
  async (trx) => {
    // With a small cache the log grows during the statement, which shows that it has begun.
    await sql`pragma cache_size = 10`.execute(trx);
    const before = statSync(`${db}-wal`).size;
    const numbers = sql`with recursive n(x) as (select 1 union all select x + 1 from n where x < 500000)`;
    void sql`${numbers} insert into write_proofs select zeroblob(10) from n`.execute(trx);
    while (statSync(`${db}-wal`).size === before) await setImmediate();
    process.exit(7);
  },
  { isLarge: true },
);
