import { isPlausibleTime, isTable } from "../deaths.js";
import type { Examined } from "../examined.js";
import { MASKED } from "../group.js";
import { isDeathHeader } from "../headers.js";
import type { ComparedField } from "./fields.js";

/** An object of which every key was read. */
export const TABLE = Symbol("table");
/** A text that is too long to compare, or is a time. */
export const TEXT = Symbol("text");
/** Any other value that is not compared. */
export const OTHER = Symbol("other");

export type ComparedValue = string | number | bigint | boolean | null | typeof TABLE | typeof TEXT | typeof OTHER;

/** What is kept of a message to compare it with others. A field in a list has several values. */
export interface Row {
  values: Map<ComparedField, ComparedValue[]>;
  /** How many values there are, as a measure of its memory. */
  size: number;
  /** When it failed, as ISO. */
  failedAt: string | null;
  /** Whether it has more fields or list items than were read. */
  isPartial: boolean;
  /** Whether any of it is masked. */
  isMasked: boolean;
}

const MAX = { values: 1000, items: 100, depth: 24, text: 120 };
const PROPERTIES = ["type", "appId", "userId", "contentType", "contentEncoding", "priority", "replyTo"] as const;
/** A date differs between yesterday's failures and today's traffic, whatever the cause. */
const TIME = /^\d{4}-\d\d-\d\d(?:$|[T ]\d\d)/;
/** Headers that a failure adds. They follow from it, and so would set every dead letter apart from healthy traffic. */
const ABOUT_FAILURE =
  /^(?:lazaret-|rascal$|MT-Host-|\$\.diagnostics\.|NServiceBus\.Processing|rbs2-source-queue|x-acquired-count)|error|exception|(?<!de)fault|fail|retr(?:y|ies)|attempt|deliver(?:y|ed)-?count|redeliver|reason|original|stack|poison/i;

/** Reads a message's values. `isTraffic` says that it has not failed, so that it came by its publisher's own route. */
export function rowOf(examined: Examined, top: ComparedField, isTraffic = false): Row {
  const { view, decoded, message } = examined;
  const { failure } = decoded;
  const failedAt = failure.failedAt !== null && isPlausibleTime(failure.failedAt) ? failure.failedAt : null;
  const row: Row = { values: new Map(), size: 0, failedAt, isPartial: false, isMasked: false };
  const read = (key: string, value: unknown): boolean => add(row, top.child({ key }), value, 0);

  const origin = {
    originalRoutingKey: failure.originalRoutingKey ?? (isTraffic ? message.routingKey : null),
    originalExchange: failure.originalExchange ?? (isTraffic ? message.exchange : null),
    host: failure.host,
  };
  read("failure", Object.fromEntries(Object.entries(origin).filter(([, value]) => value !== null)));
  read("properties", Object.fromEntries(PROPERTIES.map((name) => [name, view.properties[name] ?? null])));
  const recorded = new Set<unknown>([failure.errorType, failure.errorMessage].filter(Boolean));
  const own = Object.entries(view.headers).filter(
    ([name, value]) => !isDeathHeader(name) && !ABOUT_FAILURE.test(name) && !recorded.has(value),
  );
  read("headers", Object.fromEntries(own));
  if (examined.body.text === MASKED) return { ...row, isMasked: true };
  read("bodyParses", examined.json !== undefined);
  read("bodySize", examined.body.bytes.length);
  if (examined.json !== undefined) read("body", examined.json);
  return row;
}

/** Adds a value and all below it. False where there was no room for the value itself. */
function add(row: Row, field: ComparedField | undefined, value: unknown, depth: number): boolean {
  if (!field || row.size >= MAX.values || depth > MAX.depth) {
    row.isPartial = true;
    return false;
  }
  row.size++;
  let kept = scalarOf(value);
  if (typeof value === "string" && value.includes(MASKED)) {
    field.isMasked = true;
    row.isMasked = true;
    kept = OTHER;
  } else if (typeof value === "string") {
    if (field.variable === "body") add(row, field.child("size"), codePointsIn(value), depth);
  } else if (Array.isArray(value)) {
    add(row, field.child("size"), value.length, depth);
    if (value.length > MAX.items) row.isPartial = true;
    for (const item of value.slice(0, MAX.items)) add(row, field.child("item"), item, depth + 1);
  } else if (isTable(value)) {
    kept = TABLE;
    for (const [key, item] of Object.entries(value)) {
      const isUsable = key.length <= MAX.text && key.isWellFormed() && !key.includes(MASKED);
      if (!isUsable || !add(row, field.child({ key }), item, depth + 1)) kept = OTHER;
    }
  }
  const earlier = row.values.get(field);
  if (earlier) earlier.push(kept);
  else row.values.set(field, [kept]);
  return true;
}

function scalarOf(value: unknown): ComparedValue {
  if (value === null || typeof value === "boolean") return value;
  if (typeof value === "number") return Number.isFinite(value) ? value : OTHER;
  if (typeof value === "string") {
    return value.length > MAX.text || TIME.test(value) || !value.isWellFormed() ? TEXT : value;
  }
  if (typeof value !== "bigint") return OTHER;
  if (Number.isSafeInteger(Number(value))) return Number(value);
  return BigInt.asIntN(64, value) === value ? value : OTHER;
}

/** The filter language's `size()` counts these. */
function codePointsIn(text: string): number {
  return text.length - (text.match(/[\u{10000}-\u{10ffff}]/gu)?.length ?? 0);
}
