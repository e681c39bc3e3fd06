import { sql } from "kysely";
import type { Archive } from "../archive.js";

/** The numbers of rows in a statement, apart from the last. With so few, each statement is prepared only once. */
const ROWS_PER_STATEMENT = [500, 50];

/**
 * Implements `Archive.inserts`. A column that has one value in all the rows is passed once. The values pass through
 * Kysely as arrays, since it makes a node of each value.
 */
export const inserts: Archive["inserts"] = (trx, table, typedRows) => {
  const rows = typedRows as readonly Record<string, unknown>[];
  const [first = {}] = rows;
  const columns = Object.keys(first);
  const shared = columns.filter((column) => rows.every((row) => row[column] === first[column]));
  // Each row needs at least one value of its own.
  if (shared.length === columns.length) shared.pop();
  const varying = columns.filter((column) => !shared.includes(column));
  // The names are the keys of rows of this table, which the compiler cannot follow through `Object.keys`.
  const into = trx.insertInto(table).columns([...shared, ...varying] as never[]);
  // To undo only the failed statement, SQLite would first save each page that a statement changes to a temporary file.
  const insert = into.orRollback();
  const selected = sql.join([...shared.map((column) => first[column] ?? null), sql`*`]);
  const restOfRow = `${", ?".repeat(Math.max(0, varying.length - 1))})`;
  const statements = [];
  for (let from = 0; from < rows.length; ) {
    const left = rows.length - from;
    const count = ROWS_PER_STATEMENT.find((size) => size <= left) ?? left;
    const values: unknown[] = [];
    for (const row of rows.slice(from, from + count)) {
      for (const column of varying) values.push(row[column] ?? null);
    }
    const placeholders = sql.raw(restOfRow + `, (?${restOfRow}`.repeat(count - 1));
    // Without a `where`, SQLite would take an `on conflict` for the start of a join's condition.
    statements.push(
      insert.expression(sql`select ${selected} from (values (${sql.val(values)}${placeholders}) where true`),
    );
    from += count;
  }
  return statements;
};
