import { type RawBuilder, sql } from "kysely";
import { storableText } from "../columns.js";

export type ColumnValue = number | string | Buffer | null;

const OIDS = { bytea: 17, bigint: 20, text: 25 };

/**
 * Rows as one array for each column, so that a batch of any size is one short statement. A column with nothing but
 * nulls has no type to go by, and is left out.
 */
export function unnested(rows: readonly Record<string, ColumnValue>[]): {
  columns: string[];
  select: RawBuilder<unknown>;
} {
  const columns = Object.keys(rows[0] ?? {}).filter((column) => rows.some((row) => row[column] !== null));
  const arrays = columns.map((column) => arrayOf(rows.map((row) => row[column] ?? null)));
  return { columns, select: sql`select * from unnest(${sql.join(arrays)})` };
}

/** In PostgreSQL's binary form, which is how `pg` sends a buffer. As text, bytes would take twice the room. */
function arrayOf(given: readonly ColumnValue[]): RawBuilder<unknown> {
  const sample = given.find((value) => value !== null);
  const type = typeof sample === "number" ? "bigint" : typeof sample === "string" ? "text" : "bytea";
  const values = given.map((value) => (typeof value === "string" ? storableText(value) : value));
  const head = [1, Number(values.includes(null)), OIDS[type], values.length, 1];
  const bytes = Buffer.allocUnsafe(values.reduce<number>((sum, value) => sum + 4 + sizeOf(value), 4 * head.length));
  let at = 0;
  for (const word of head) at = bytes.writeInt32BE(word, at);
  for (const value of values) {
    at = bytes.writeInt32BE(value === null ? -1 : sizeOf(value), at);
    if (typeof value === "number") at = bytes.writeBigInt64BE(BigInt(value), at);
    else if (typeof value === "string") at += bytes.write(value, at);
    else if (value !== null) at += value.copy(bytes, at);
  }
  return sql`${bytes}::${sql.raw(type)}[]`;
}

function sizeOf(value: ColumnValue): number {
  if (value === null) return 0;
  return typeof value === "number" ? 8 : Buffer.byteLength(value);
}
