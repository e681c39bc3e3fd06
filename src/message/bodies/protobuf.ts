import type * as Protobuf from "protobufjs";
import type { BodyDecoder } from "../body-format.js";

/** `defaults`, because Protobuf does not send a zero, and a filter must still find it. `json` opens an `Any`. */
const AS_JSON = { longs: BigInt, enums: String, bytes: String, defaults: true, json: true };

type Fields = Record<string, unknown> & { $unknowns?: Uint8Array[] };

/** A decoder for one message type. `protobuf` is the package, which the caller has loaded to read the schema. */
export function protobufDecoder(protobuf: typeof Protobuf, type: Protobuf.Type): BodyDecoder {
  /** Whether the schema explains all of a message. Throws for a field that was sent as another type. */
  function isExplained(message: Fields, of: Protobuf.Type): boolean {
    for (const unknown of message.$unknowns ?? []) {
      const field = of.fieldsById[protobuf.Reader.create(unknown).uint32() >>> 3];
      // A proto2 enum keeps a value that it does not list among the unknown fields.
      if (field && !(field.resolvedType instanceof protobuf.Enum)) {
        throw new Error(`the field "${field.name}" was sent as another type`);
      }
    }
    if (of.fullName === ".google.protobuf.Any") {
      const name = String(message.type_url).split("/").at(-1);
      const packed = name ? of.root.lookup(name) : null;
      return packed instanceof protobuf.Type && isExplained(read(packed, message.value as Uint8Array), packed);
    }
    const inner = of.fieldsArray.flatMap(({ name, resolvedType, repeated, map }) => {
      const value = message[name];
      if (!(resolvedType instanceof protobuf.Type) || !value) return [];
      return (repeated || map ? Object.values(value) : [value]).map((item) => isExplained(item, resolvedType));
    });
    return !message.$unknowns?.length && !inner.includes(false);
  }

  function read(of: Protobuf.Type, bytes: Uint8Array): Protobuf.Message & Fields {
    const reader = protobuf.Reader.create(bytes);
    reader.discardUnknown = false;
    return of.decode(reader) as Protobuf.Message & Fields;
  }

  return {
    name: `Protobuf ${type.fullName.slice(1)}`,
    decode(bytes) {
      const message = read(type, bytes);
      const isPartial = !isExplained(message, type);
      if (message.$unknowns?.length && Object.values(message).every(isEmpty)) {
        throw new Error("it has none of the schema's fields");
      }
      return { value: type.toObject(message, AS_JSON), isPartial };
    },
  };
}

/** A new message starts with an empty list or map in each such field. */
function isEmpty(value: unknown): boolean {
  return typeof value === "object" && Object.keys(value ?? {}).length === 0;
}
