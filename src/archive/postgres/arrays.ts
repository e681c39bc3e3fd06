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
  // In a `from` clause, `unnest` would first copy every value to a temporary store.
  return { columns, select: sql`select ${sql.join(arrays.map((array) => sql`unnest(${array})`))}` };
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
    const start = at + 4;
    at = start;
    if (typeof value === "number") at = writeInt64(bytes, value, at);
    else if (typeof value === "string") at += bytes.write(value, at);
    else if (value !== null) {
      bytes.set(value, at);
      at += value.length;
    }
    bytes.writeInt32BE(value === null ? -1 : at - start, start - 4);
  }
  return sql`${bytes}::${sql.raw(type)}[]`;
}

function writeInt64(bytes: Buffer, value: number, at: number): number {
  if (!Number.isSafeInteger(value)) return bytes.writeBigInt64BE(BigInt(value), at);
  return bytes.writeUInt32BE(value >>> 0, bytes.writeInt32BE(Math.floor(value / 2 ** 32), at));
}

function sizeOf(value: ColumnValue): number {
  if (value === null) return 0;
  return typeof value === "number" ? 8 : typeof value === "string" ? Buffer.byteLength(value) : value.length;
}
