import { createRequire } from "node:module";
import type * as Avro from "avsc";
import type { BodyDecoder } from "../body-format.js";
import { MAX_NESTING } from "../field-value.js";

/** Items of a list can take no bytes at all, so the body's size does not limit their number. */
const MAX_EMPTY_ITEMS = 10_000;

/** A decoder for Avro's binary encoding, from the text of an .avsc file. Throws where that is no valid schema. */
export function avroDecoder(schema: string, typeName?: string): BodyDecoder {
  const avro = createRequire(import.meta.url)("avsc") as typeof Avro;
  const long = exactLong(avro);
  const registry: Record<string, Avro.Type> = {};
  const whole = avro.Type.forSchema(JSON.parse(schema), { registry, wrapUnions: true });
  const type = typeName === undefined ? whole : Object.hasOwn(registry, typeName) && registry[typeName];
  if (!type) throw new Error(`it has no type "${typeName}". Give the name with its namespace`);
  return {
    name: `Avro ${type.name ?? type.typeName}`,
    decode(bytes) {
      const reader = new Reader(bytes, long);
      const value = reader.read(type, 0);
      if (reader.left > 0) throw new Error("it goes on after the schema's last field");
      return { value };
    },
  };
}

function exactLong(avro: typeof Avro): Avro.Type {
  const unused = (): never => {
    throw new Error("Lazaret only reads Avro.");
  };
  return avro.types.LongType.__with({
    fromBuffer: (bytes: Buffer) => bytes.readBigInt64LE(),
    toBuffer: unused,
    fromJSON: unused,
    toJSON: unused,
    isValid: unused,
    compare: unused,
  });
}

/**
 * Leaves single values to avsc, and reads what contains them itself. avsc believes the length of a list or a map,
 * so five wrong bytes would have it fill the memory.
 */
class Reader {
  readonly #bytes: Buffer;
  readonly #long: Avro.Type;
  #at = 0;
  #itemsLeft: number;

  constructor(bytes: Buffer, long: Avro.Type) {
    this.#bytes = bytes;
    this.#long = long;
    this.#itemsLeft = bytes.length + MAX_EMPTY_ITEMS;
  }

  get left(): number {
    return this.#bytes.length - this.#at;
  }

  read(type: Avro.Type, depth: number): unknown {
    if (depth > 2 * MAX_NESTING) throw new Error("it is nested too deep");
    const inner = (part: Avro.Type): unknown => this.read(part, depth + 1);
    switch (type.typeName) {
      case "record":
      case "error":
        return Object.fromEntries((type as Avro.types.RecordType).fields.map(({ name, type }) => [name, inner(type)]));
      case "array":
        return this.#items(() => inner((type as Avro.types.ArrayType).itemsType));
      case "map": {
        const { valuesType } = type as Avro.Type & { valuesType: Avro.Type };
        return Object.fromEntries(this.#items(() => [this.#sized().toString(), inner(valuesType)]));
      }
      case "union:wrapped": {
        const branch = (type as Avro.types.WrappedUnionType).types[this.#count()];
        if (!branch) throw new Error("a union has no such branch");
        return inner(branch);
      }
      case "string":
        return this.#sized().toString();
      case "bytes":
        return this.#sized();
      default:
        return this.#single(type.typeName === "long" ? this.#long : type);
    }
  }

  #single(type: Avro.Type): unknown {
    const { value, offset } = type.decode(this.#bytes, this.#at);
    if (offset < 0) throw new Error("it ends too early");
    this.#at = offset;
    return value;
  }

  #count(): number {
    return Number(this.#single(this.#long));
  }

  #sized(): Buffer {
    const length = this.#count();
    if (length < 0 || length > this.left) throw new Error("it ends too early, or a length is wrong");
    this.#at += length;
    return this.#bytes.subarray(this.#at - length, this.#at);
  }

  #items<Item>(readItem: () => Item): Item[] {
    const items: Item[] = [];
    for (let count = this.#count(); count !== 0; count = this.#count()) {
      // A negative count is followed by the block's size in bytes.
      if (count < 0) this.#count();
      this.#itemsLeft -= Math.abs(count);
      if (this.#itemsLeft < 0) throw new Error("a list claims more items than the body can hold");
      for (let index = 0; index < Math.abs(count); index++) items.push(readItem());
    }
    return items;
  }
}
