import { encodeField, type Field, type FieldValue, objectOf, splitFields } from "./field-value.js";

const FEW_FIELDS = 32;
const MAX_REMEMBERED_NAMES = 100;
const MAX_REMEMBERED_TEXT = 255;
/** The short text that each header was last set to. The copies of one run mostly get the same ones. */
const lastSet = new Map<string, { text: string; field: Field }>();

function fieldFor(name: string, value: unknown): Field {
  if (typeof value !== "string" || value.length > MAX_REMEMBERED_TEXT) return encodeField(name, value);
  const last = lastSet.get(name);
  if (last?.text === value) return last.field;
  const field = encodeField(name, value);
  if (lastSet.size >= MAX_REMEMBERED_NAMES) lastSet.clear();
  lastSet.set(name, { text: value, field });
  return field;
}

/** A message's headers. It never changes, and an entry that is not replaced keeps its exact bytes. */
export class FieldTable {
  static readonly empty: FieldTable = new FieldTable([]);

  readonly fields: readonly Field[];

  private constructor(fields: readonly Field[]) {
    this.fields = fields;
  }

  /** The table in `bytes`, or between `start` and `end`, given without its length. */
  static read(bytes: Buffer, start?: number, end?: number): FieldTable {
    return new FieldTable(splitFields(bytes, start, end));
  }

  has(name: string): boolean {
    return this.#find(name) !== undefined;
  }

  get(name: string): FieldValue | undefined {
    return this.#find(name)?.decode();
  }

  /** The header's value if it is a string. */
  text(name: string): string | undefined {
    const value = this.get(name);
    return typeof value === "string" ? value : undefined;
  }

  /** With these headers set. `undefined` removes one. */
  with(values: Readonly<Record<string, unknown>>): FieldTable {
    const fields = this.fields.filter((field) => !Object.hasOwn(values, field.name));
    for (const name of Object.keys(values)) {
      const value = values[name];
      if (value !== undefined) fields.push(fieldFor(name, value));
    }
    return new FieldTable(fields);
  }

  without(unwanted: (name: string) => boolean): FieldTable {
    const fields = this.fields.filter((field) => !unwanted(field.name));
    return fields.length === this.fields.length ? this : new FieldTable(fields);
  }

  /** The wanted fields, in the order that `isBefore` gives. Equal ones keep theirs. */
  sorted(isWanted: (name: string) => boolean, isBefore: (a: Field, b: Field) => boolean): Field[] {
    const fields = this.fields.filter((field) => isWanted(field.name));
    if (fields.length > FEW_FIELDS) return fields.sort((a, b) => (isBefore(a, b) ? -1 : 1));
    // Every message that is read comes here, and `Array.sort` allocates a kilobyte each time.
    for (let next = 1; next < fields.length; next++) {
      const field = fields[next] as Field;
      let at = next;
      for (; at > 0 && isBefore(field, fields[at - 1] as Field); at--) fields[at] = fields[at - 1] as Field;
      fields[at] = field;
    }
    return fields;
  }

  /** The length of `toBytes()`. */
  get size(): number {
    let size = 4;
    for (const field of this.fields) size += field.size;
    return size;
  }

  /** The table as on the wire, with its length. */
  toBytes(): Buffer {
    const bytes = Buffer.allocUnsafe(this.size);
    this.copyTo(bytes, 0);
    return bytes;
  }

  /** Writes `toBytes()` to `target`, and gives the position after them. */
  copyTo(target: Buffer, start: number): number {
    let at = start + 4;
    for (const field of this.fields) at = field.copyTo(target, at);
    target.writeUInt32BE(at - start - 4, start);
    return at;
  }

  toObject(): Record<string, FieldValue> {
    return objectOf(this.fields);
  }

  #find(name: string): Field | undefined {
    for (const field of this.fields) if (field.name === name) return field;
    return undefined;
  }
}
