import { CUT_OFF, Missing, REST, type Table, type Value } from "./value.js";

const TYPE =
  /^(longstr|shortstr|signedint|unsigned(byte|short|int)|decimal|timestamp|table|byte|double|float|long|short|bool|binary|void|array)$/;

/** The tables that each stand for one field, until the list around them joins them. */
const fields = new WeakSet<Table>();

/** Whether the Erlang client, which Elixir's wraps, names a wire type so. */
export function isWireType(value: Value | undefined): boolean {
  return typeof value === "string" && TYPE.test(value);
}

/** What a tuple stands for: `{name, type, value}` is a field of a table, and `{type, value}` an item of an array. */
export function fromTuple(items: Value[]): Value {
  const whole = items.at(-1) === CUT_OFF ? items.slice(0, -1) : items;
  const [first, second, third] = items;
  if (typeof first === "string" && isWireType(second) && third !== undefined && whole.length <= 3) {
    const field: Table = new Map([[first, third]]);
    fields.add(field);
    return field;
  }
  return isWireType(first) && second !== undefined && whole.length <= 2 ? second : items;
}

/** A list of fields as one table. Any other list stays as it is. */
export function fromList(items: Value[]): Value {
  const isField = (item: Value): item is Table => item instanceof Map && fields.has(item);
  if (!items.some(isField)) return items;
  return new Map(
    items.flatMap((item): [string, Value][] =>
      isField(item) ? [...item] : [[REST, item instanceof Missing ? item : CUT_OFF]],
    ),
  );
}
