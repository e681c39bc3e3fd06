import { isDeepStrictEqual } from "node:util";
import { FieldTable } from "../field-table.js";
import {
  decodeValue,
  encodeShortString,
  encodeValue,
  floatValue,
  integerType,
  integerValue,
  MAX_NESTING,
  sizedValue,
  splitArray,
  splitFields,
} from "../field-value.js";
import { PROPERTY_NAMES, type Properties, type PropertyValues } from "../properties.js";
import {
  base64At,
  isObject,
  type JsonObject,
  type JsonValue,
  nameAt,
  pathTo,
  readable,
  refuse,
  textAt,
  timeAt,
} from "./readable.js";

/**
 * Applies a line's editable `properties` and `headers` to the exact bytes in `wire`. Unchanged values keep their bytes,
 * and an edited value keeps its wire type where that type can hold it. Returns `wire` itself if nothing was edited.
 */
export function withEdits(wire: Properties, properties: JsonObject, headers: JsonObject): Properties {
  const changes: PropertyValues & { headers?: FieldTable } = changedProperties(wire, properties);
  if (!isDeepStrictEqual(readable(wire.headers.toObject()), headers)) {
    changes.headers = FieldTable.read(tableOf(".headers", headers, wire.headers.toBytes().subarray(4), 0));
  }
  return Object.keys(changes).length === 0 ? wire : wire.with(changes);
}

function changedProperties(wire: Properties, properties: JsonObject): PropertyValues {
  const unknown = Object.keys(properties).find((name) => !PROPERTY_NAMES.some((known) => known === name));
  if (unknown !== undefined) {
    refuse(pathTo(".properties", unknown), `is no AMQP property. They are ${PROPERTY_NAMES.join(", ")}`);
  }
  const changes = PROPERTY_NAMES.flatMap((name): [string, unknown][] => {
    const value = properties[name] ?? null;
    if (value === readable(wire.get(name) ?? null)) return [];
    const path = pathTo(".properties", name);
    if (value === null) return [[name, undefined]];
    if (name === "timestamp") return [[name, timeAt(path, value)]];
    return [[name, name === "deliveryMode" || name === "priority" ? value : nameAt(path, value)]];
  });
  return Object.fromEntries(changes);
}

function tableOf(path: string, table: JsonObject, old: Buffer, depth: number): Buffer {
  const fields = splitFields(old);
  const entries = Object.entries(table).flatMap(([name, value]) => {
    const field = fields.findLast((candidate) => candidate.name === name);
    const at = pathTo(path, name);
    const key = field ? field.bytes.subarray(0, -field.value.length) : encodeShortString(nameAt(at, name), at);
    return [key, bytesOf(at, value, field?.value, depth)];
  });
  return Buffer.concat(entries);
}

function arrayOf(path: string, array: readonly JsonValue[], old: Buffer, depth: number): Buffer {
  const items = splitArray(old);
  // An item that only moved, because one before it was removed, is still the same item.
  const byText = new Map(items.map((item) => [JSON.stringify(readable(decodeValue(item, depth))), item]));
  const encoded = array.map((value, index) => {
    const model = readsAs(items[index], value, depth) ? undefined : byText.get(JSON.stringify(value));
    return bytesOf(`${path}[${index}]`, value, model ?? items[index], depth);
  });
  return Buffer.concat(encoded);
}

function readsAs(old: Buffer | undefined, value: JsonValue, depth: number): boolean {
  return old !== undefined && isDeepStrictEqual(readable(decodeValue(old, depth)), value);
}

/** A value with its type tag. `old` is the one that it replaces. */
function bytesOf(path: string, value: JsonValue, old: Buffer | undefined, depth: number): Buffer {
  if (old && readsAs(old, value, depth)) return old;
  const tag = old?.toString("latin1", 0, 1) ?? "";
  if (value === null || typeof value === "boolean") return encodeValue(value);
  if (typeof value !== "object") return scalarOf(path, value, tag);
  if (depth >= MAX_NESTING) refuse(path, `is nested more than ${MAX_NESTING} deep`);
  const content = (expected: string): Buffer => (old && tag === expected ? old.subarray(5) : Buffer.alloc(0));
  if (!isObject(value)) return sizedValue("A", arrayOf(path, value, content("A"), depth + 1));
  const isBytes = tag !== "F" && isDeepStrictEqual(Object.keys(value), ["base64"]);
  if (isBytes) return sizedValue(tag === "S" ? "S" : "x", base64At(`${path}.base64`, value.base64));
  return sizedValue("F", tableOf(path, value, content("F"), depth + 1));
}

function scalarOf(path: string, value: string | number, tag: string): Buffer {
  if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER) {
    refuse(path, "is too long for a JSON number, which would round it. Write it as a string");
  }
  if (tag === "T") return encodeValue(timeAt(path, value));
  const integer = integerType(tag);
  if (integer && /^-?\d{1,30}$/.test(String(value))) {
    const type = `${integer.isSigned ? "a signed" : "an unsigned"} integer of ${integer.bits} bits`;
    return integerValue(tag, BigInt(value)) ?? refuse(path, `does not fit its type, ${type}`);
  }
  if (tag === "D") refuse(path, "is a decimal, which can be removed but not edited");
  if ((tag === "d" || tag === "f") && /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i.test(String(value))) {
    const bytes = floatValue(tag, Number(value));
    return Number.isFinite(decodeValue(bytes)) ? bytes : refuse(path, "is too large for its floating-point type");
  }
  return encodeValue(typeof value === "string" ? textAt(path, value) : value);
}
