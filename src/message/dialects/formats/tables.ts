import { FieldTable } from "../../field-table.js";
import { encodeShortString, sizedValue } from "../../field-value.js";

// A "value" here is a header's bytes as on the wire: its type tag and its content.

const NUMBER_TAGS = "bBsuIilLfd";

export function tableOf(entries: readonly (readonly [name: string, value: Buffer])[]): FieldTable {
  return FieldTable.read(
    Buffer.concat(entries.flatMap(([name, value]) => [encodeShortString(name, "A header's name"), value])),
  );
}

export function tableValue(table: FieldTable): Buffer {
  return Buffer.concat([Buffer.from("F"), table.toBytes()]);
}

/** A copy of `table` with its nested table `name` edited. Whatever `edit` keeps has the same bytes as before. */
export function editNested(table: FieldTable, name: string, edit: (nested: FieldTable) => FieldTable): FieldTable {
  return replace(table, name, (value) =>
    tagOf(value) === "F" ? tableValue(edit(FieldTable.read(value.subarray(5)))) : value,
  );
}

/** A copy of `table` with the counter `name` at 0. It keeps its wire type, since consumers do arithmetic on it. */
export function zeroed(table: FieldTable, name: string): FieldTable {
  return replace(table, name, (value) => {
    if (tagOf(value) === "S") return sizedValue("S", Buffer.from("0"));
    return NUMBER_TAGS.includes(tagOf(value)) ? Buffer.from(value).fill(0, 1) : value;
  });
}

function tagOf(value: Buffer): string {
  return value.toString("latin1", 0, 1);
}

function replace(table: FieldTable, name: string, change: (value: Buffer) => Buffer): FieldTable {
  const parts = table.fields.flatMap(({ name: found, bytes, value }) =>
    found === name ? [bytes.subarray(0, bytes.length - value.length), change(value)] : [bytes],
  );
  return FieldTable.read(Buffer.concat(parts));
}
