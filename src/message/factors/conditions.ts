import type { ComparedField } from "./fields.js";
import { type ComparedValue, type Row, TABLE, TEXT } from "./row.js";

/** Something that a message may have, which a filter can test. */
export interface FieldCondition {
  where: string;
  /** Follows "3 of 5", as in `have body.currency == "CHF"`. */
  phrase: string;
  holds(row: Row): boolean;
}

export type Literal = Exclude<ComparedValue, symbol>;

/** Both ends belong to it. An open end is infinite. */
export interface Interval {
  from: number;
  to: number;
}

export function equals(field: ComparedField, value: Literal): FieldCondition {
  const holds = some(field, (each) => each === value);
  if (field.variable === "bodyParses") {
    const phrase = `have a body that ${value ? "parses" : "does not parse"}`;
    return { where: value ? "bodyParses" : "!bodyParses", phrase, holds };
  }
  const test = (expression: string): string => `${expression} == ${literal(value)}`;
  return { where: field.where(test), phrase: `have ${test(field.label)}`, holds };
}

/** The object that should hold the field is there, and lacks it. */
export function lacks(parent: ComparedField, field: ComparedField): FieldCondition {
  const absent = (object: string): string => `!(${JSON.stringify(field.name)} in ${object})`;
  return {
    where: parent.where((object) =>
      object === "headers" ? absent(object) : `type(${object}) == map && ${absent(object)}`,
    ),
    phrase: `have no ${field.label}`,
    holds: (row) => isMissing(row, parent, field),
  };
}

export function isMissing({ values }: Row, parent: ComparedField, field: ComparedField): boolean {
  let objects = 0;
  for (const value of values.get(parent) ?? []) if (value === TABLE) objects++;
  return objects > (values.get(field)?.length ?? 0);
}

export function has(parent: ComparedField, field: ComparedField): FieldCondition {
  return {
    where: parent.where((object) => `type(${object}) == map && ${JSON.stringify(field.name)} in ${object}`),
    phrase: `have the field ${field.label}`,
    holds: ({ values }) => values.has(field),
  };
}

export function isText(value: ComparedValue): boolean {
  return typeof value === "string" || value === TEXT;
}

export function isNumber(value: ComparedValue): boolean {
  return typeof value === "number" || typeof value === "bigint";
}

export function ofType(field: ComparedField, type: "text" | "number"): FieldCondition {
  return {
    where: field.where((it) =>
      type === "text" ? `type(${it}) == string` : `(type(${it}) == int || type(${it}) == double)`,
    ),
    phrase: `have ${type === "text" ? "text" : "a number"} in ${field.label}`,
    holds: some(field, type === "text" ? isText : isNumber),
  };
}

export function within(field: ComparedField, { from, to }: Interval): FieldCondition {
  const test = (it: string): string =>
    [Number.isFinite(from) && `${it} >= ${literal(from)}`, Number.isFinite(to) && `${it} <= ${literal(to)}`]
      .filter(Boolean)
      .join(" && ");
  const bytes = Number.isFinite(from)
    ? `${from}${Number.isFinite(to) ? ` to ${to} bytes` : " bytes or more"}`
    : `${to} bytes or less`;
  return {
    where: field.where(test),
    phrase: field.variable === "bodySize" ? `have a body of ${bytes}` : `have ${test(field.label)}`,
    holds: some(field, (value) => isNumber(value) && Number(value) >= from && Number(value) <= to),
  };
}

/** Both are ISO times. */
export function failedBetween(from: string, to: string): FieldCondition {
  return {
    where: `failure.failedAt != null && failure.failedAt >= "${from}" && failure.failedAt <= "${to}"`,
    phrase: from === to ? `failed at ${from}` : `failed between ${from} and ${to}`,
    holds: ({ failedAt }) => failedAt !== null && failedAt >= from && failedAt <= to,
  };
}

function some(field: ComparedField, test: (value: ComparedValue) => boolean): FieldCondition["holds"] {
  return ({ values }) => values.get(field)?.some(test) ?? false;
}

function literal(value: Literal): string {
  if (typeof value === "string") return JSON.stringify(value);
  const isHuge = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return isHuge ? value.toExponential() : String(value);
}
