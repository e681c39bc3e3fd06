import { textOrNull, timeOrNull } from "../deaths.js";
import type { Failure } from "../failure.js";
import { readCount } from "../headers.js";
import type { Dialect } from "./dialect.js";
import { nameOrNull, proseOrNull, timeFromMilliseconds } from "./formats/values.js";

/** An entry of the config's `dialects`: the header that holds each field of a failure. */
export interface DialectSettings {
  name: string;
  headers: Partial<Record<keyof Failure, string>>;
}

/** As seconds this is in the year 5138, and as milliseconds in 1973. */
const LEAST_MILLISECONDS = 1e11;

const READERS: { [Field in keyof Failure]: (value: unknown) => Failure[Field] } = {
  errorType: labelOrNull,
  errorMessage: (value) => textOf(value) || null,
  errorStack: (value) => textOf(value) || null,
  failedQueue: nameOrNull,
  originalExchange: (value) => (value === "" ? value : nameOrNull(value)),
  originalRoutingKey: (value) => (value === "" ? value : nameOrNull(value)),
  reason: labelOrNull,
  attempts: (value) => readCount(value) || null,
  failedAt: timeOf,
  host: labelOrNull,
};

export const FAILURE_FIELDS = Object.keys(READERS) as (keyof Failure)[];

/** The dialect of a company's own headers. A message is of it if it has any of them, and a replay removes them all. */
export function customDialect({ name, headers: mapping }: DialectSettings): Dialect {
  const names = [...new Set(Object.values(mapping))];
  return {
    name,
    errorHeaders: [mapping.errorMessage, mapping.errorStack].filter((header) => header !== undefined),
    recognises: ({ headers }) => names.some((header) => Object.hasOwn(headers, header)),

    read({ headers }) {
      const failure: Partial<Failure> = {};
      const notes: string[] = [];
      for (const field of FAILURE_FIELDS) {
        const header = mapping[field];
        if (header === undefined || !Object.hasOwn(headers, header)) continue;
        const given = headers[header];
        const value = READERS[field](given);
        if (value !== null) Object.assign(failure, { [field]: value });
        else if (!isBlank(given)) notes.push(`Its header "${header}" could not be read as ${field}.`);
      }
      // A consumer that names the queue has moved the message itself. Otherwise only x-death can say where it failed.
      return { ending: failure.failedQueue ? "republish" : "reject", failure, notes };
    },

    headers: {
      what: `remove ${names.join(", ")}`,
      reset: (headers) => headers.without((header) => names.includes(header)),
    },
  };
}

function isBlank(value: unknown): boolean {
  return value === null || value === "" || value === 0 || value === "0";
}

/** An error's code is often a number. */
function textOf(value: unknown): string | null {
  return typeof value === "number" || typeof value === "bigint" ? String(value) : proseOrNull(value);
}

function labelOrNull(value: unknown): string | null {
  return nameOrNull(textOf(value));
}

/** From an AMQP timestamp, ISO text with a zone, or the seconds or milliseconds since 1970 as a number or as text. */
function timeOf(value: unknown): string | null {
  const number = /^\d{1,15}(\.\d+)?$/.test(textOrNull(value) ?? "") ? Number(value) : value;
  if (typeof number !== "number") return timeOrNull(value);
  if (number <= 0) return null;
  return timeFromMilliseconds(String(Math.round(number < LEAST_MILLISECONDS ? number * 1000 : number)));
}
