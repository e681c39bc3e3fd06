/** A placeholder for a value that the printer left out, or that was cut off. */
export class Missing {
  /** Ends a sentence that begins "The paste lacks (this and that): ". */
  readonly why: string;

  constructor(why: string) {
    this.why = why;
  }
}

export const CUT_OFF = new Missing("the text is cut off, or goes on in a form that is not understood. Paste it whole.");
export const TOO_DEEP = new Missing("Node's printer elided that. Print with console.dir(x, {depth: null}).");
export const SHORTENED = new Missing("the printer shortened or elided that. Print it in full, for example as JSON.");
export const OPAQUE = new Missing("only a type's name was printed. Convert bytes to text, and print the contents.");

/** The key under which a table that lacks some of its entries says why. No printer can write it. */
export const REST = "\ud800rest";

/**
 * A value as it was printed. Where a syntax has no quotes, every scalar is a string, since `3` may be a queue's name. A
 * time is a string too, and is parsed only in a field that is known to hold one.
 */
export type Value = string | number | bigint | boolean | null | Buffer | Missing | Value[] | Table;

export type Table = Map<string, Value>;

/** The fields of an entry of `x-death`. */
export const DEATH_KEYS = new Set([
  "count",
  "exchange",
  "queue",
  "reason",
  "routing-keys",
  "time",
  "original-expiration",
]);

/** The names of headers that may hold sentences, or several lines. */
export const PROSE_KEY = /stack|trace|message|details|error|reason_poisoned|retry_info/i;

/** The bytes that a list of numbers spells, or null if it is any other value. */
export function bytesOf(value: Value | undefined): Buffer | null {
  if (Buffer.isBuffer(value)) return value;
  if (value instanceof Map) return value.get("type") === "Buffer" ? bytesOf(value.get("data")) : null;
  if (!Array.isArray(value)) return null;
  const numbers = value.map(wholeNumberOf);
  return numbers.every((item): item is number => item !== null && item < 256) ? Buffer.from(numbers) : null;
}

/** A number that is whole, not negative and exact, printed with or without quotes. */
export function wholeNumberOf(value: Value | undefined): number | null {
  const number = typeof value === "string" && /^\d{1,16}$/.test(value) ? Number(value) : value;
  return typeof number === "number" && Number.isSafeInteger(number) && number >= 0 ? number : null;
}

const MAX_NAMED = 6;

/** Collects what one pasted message leaves out or in doubt, and says each thing once. */
export class Notes {
  readonly #lacking = new Map<Missing, Set<string>>();
  readonly #doubts = new Set<string>();

  lacks(what: string, missing: Missing): void {
    this.#lacking.set(missing, (this.#lacking.get(missing) ?? new Set<string>()).add(what));
  }

  add(sentence: string): void {
    this.#doubts.add(sentence);
  }

  sentences(): string[] {
    const lacking = [...this.#lacking].map(([{ why }, names]) => {
      const more = names.size > MAX_NAMED ? ` and ${names.size - MAX_NAMED} more` : "";
      return `The paste lacks ${[...names].slice(0, MAX_NAMED).join(", ")}${more}: ${why}`;
    });
    return [...lacking, ...this.#doubts];
  }
}
