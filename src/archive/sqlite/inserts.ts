import { sql } from "kysely";
import type { Archive } from "../archive.js";

/** The numbers of rows in a statement, apart from the last. With so few, each statement is prepared only once. */
const ROWS_PER_STATEMENT = [500, 50];

/** Implements `Archive.inserts`. The values pass through Kysely as one array, since it makes a node of each value. */
export const inserts: Archive["inserts"] = (trx, table, rows) => {
  const columns = Object.keys(rows[0] ?? {});
  const restOfRow = `${", ?".repeat(Math.max(0, columns.length - 1))})`;
  // The names are the keys of rows of this table, which the compiler cannot follow through `Object.keys`.
  const into = trx.insertInto(table).columns(columns as never[]);
  // To undo only the failed statement, SQLite would first save each page that a statement changes to a temporary file.
  const insert = into.orRollback();
  const statements = [];
  for (let from = 0; from < rows.length; ) {
    const left = rows.length - from;
    const count = ROWS_PER_STATEMENT.find((size) => size <= left) ?? left;
    const values: unknown[] = [];
    for (const row of rows.slice(from, from + count)) {
      for (const column of columns) values.push((row as Record<string, unknown>)[column] ?? null);
    }
    const placeholders = restOfRow + `, (?${restOfRow}`.repeat(count - 1);
    statements.push(insert.expression(sql`values (${sql.val(values)}${sql.raw(placeholders)}`));
    from += count;
  }
  return statements;
};
