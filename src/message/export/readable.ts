import { LazaretError } from "../../errors.js";
import { timeOrNull } from "../deaths.js";
import type { FieldValue } from "../field-value.js";

export type JsonValue = string | number | boolean | null | JsonValue[] | JsonObject;
export type JsonObject = { [name: string]: JsonValue };

export function isObject(value: JsonValue | undefined): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Whether every JSON tool gives this number back unchanged. */
function survivesJson(value: number): boolean {
  return Math.abs(value) < 1e15 && Number(value.toPrecision(15)) === value;
}

/**
 * A property or header as an export shows it: long numbers are strings, times ISO, and bytes `{base64}`.
 * This is part of the stored format. An import takes any difference from it for an edit, so it must never change.
 */
export function readable(value: FieldValue): JsonValue {
  if (typeof value === "bigint") return String(value);
  // Adding zero turns -0, which JSON.stringify cannot write, into 0.
  if (typeof value === "number") return survivesJson(value) ? value + 0 : String(value);
  if (typeof value !== "object" || value === null) return value;
  if (value instanceof Date) return value.toISOString();
  if (Buffer.isBuffer(value)) return { base64: value.toString("base64") };
  if (Array.isArray(value)) return value.map(readable);
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, readable(item)]));
}

// Each of these reads one field of a line, and refuses it by its `path`, written as jq would.

export function refuse(path: string, problem: string): never {
  throw new LazaretError("INVALID_INPUT", `${path} ${problem}.`);
}

export function pathTo(parent: string, name: string): string {
  return `${parent}.${/^[a-z_]\w{0,99}$/i.test(name) ? name : JSON.stringify(name.slice(0, 100))}`;
}

export function objectAt(path: string, value: JsonValue | undefined): JsonObject {
  return isObject(value) ? value : refuse(path, value === undefined ? "is missing" : "must be an object");
}

export function textAt(path: string, value: JsonValue | undefined): string {
  if (value === undefined) refuse(path, "is missing");
  if (typeof value !== "string") refuse(path, "must be a string. In jq, tojson makes one of any value");
  return value.isWellFormed() ? value : refuse(path, "holds half of a surrogate pair, which UTF-8 cannot carry");
}

export function nameAt(path: string, value: JsonValue | undefined): string {
  const name = textAt(path, value);
  return Buffer.byteLength(name) <= 255 ? name : refuse(path, "is longer than the 255 bytes that AMQP allows");
}

export function base64At(path: string, value: JsonValue | undefined): Buffer {
  const text = textAt(path, value);
  const bytes = Buffer.from(text, "base64");
  // Node skips what it cannot read.
  return bytes.toString("base64") === text ? bytes : refuse(path, "is not base64 with padding, on one line");
}

export function timeAt(path: string, value: JsonValue): Date {
  const time = typeof value === "string" ? Date.parse(timeOrNull(value) ?? "") : Number.NaN;
  if (time >= 0 && time % 1000 === 0) return new Date(time);
  return refuse(path, 'must be a time in whole seconds from 1970 on, such as "2026-01-31T08:00:00Z"');
}
