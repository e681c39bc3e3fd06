import type { ColumnDataType, ColumnDefinitionBuilder, Generated } from "kysely";

/** A column of the schema, whose values are read as `Value`. */
export interface Column<Value = unknown> {
  /** SQLite's name for the type. postgres/dialect.ts has PostgreSQL's. */
  type: ColumnDataType;
  constrain(column: ColumnDefinitionBuilder): ColumnDefinitionBuilder;
  /** Never set. It only carries the type. */
  value?: [Value];
}

export const INTEGER: Column<number> = { type: "bigint", constrain: (column) => column.notNull() };
export const TEXT: Column<string> = { type: "text", constrain: (column) => column.notNull() };
export const BYTES: Column<Buffer> = { type: "blob", constrain: (column) => column.notNull() };
export const TEXT_KEY: Column<string> = { type: "text", constrain: (column) => column.primaryKey() };
export const INTEGER_KEY: Column<number> = { type: "integer", constrain: (column) => column.primaryKey() };

/** A primary key that the database generates. A number is never given out twice, even after its row is deleted. */
export const SERIAL_KEY: Column<Generated<number>> = {
  type: "integer",
  constrain: (column) => column.primaryKey().autoIncrement(),
};

export function nullable<Value>({ type }: Column<Value>): Column<Value | null> {
  return { type, constrain: (column) => column };
}

/** `text` as a text column holds it: without NUL and half surrogate pairs, which databases cut, refuse or garble. */
export function storableText(text: string): string {
  if (text.isWellFormed() && !text.includes("\0")) return text;
  return text.toWellFormed().replaceAll("\0", "\uFFFD");
}
