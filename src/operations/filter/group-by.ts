import { createHash } from "node:crypto";
import type { Examined } from "../../message/examined.js";
import type { Filter } from "../select.js";
import { InvalidFilter } from "./invalid-filter.js";
import type { Where } from "./where.js";

/** What an expression gives for a message. */
export interface GroupValue {
  /** The same for equal values. */
  id: string;
  /** The start of the value, as text. `null` where it is null, or the expression does not apply to the message. */
  value: string | null;
  /** A filter that selects the messages with this value. `null` where it is none, long, or of a type with no literal. */
  where: string | null;
}

export interface ValueCount extends GroupValue {
  count: number;
}

export interface ValueCounts {
  /** The largest first. */
  values: ValueCount[];
  /** Messages that are in none of `values`, because there were too many of those. */
  otherValues: number;
}

const MAX_TEXT = 200;
const MAX_LIST = 10;
const NO_VALUE: GroupValue = { id: "none", value: null, where: null };

/** Throws INVALID_INPUT for a mistake that shows without a message. */
export async function compileGroupBy(source: string, deadlineMs: number | undefined): Promise<GroupBy> {
  if (source.trim() === "") throw new InvalidFilter("The expression to group by is empty.", "groupBy");
  const { Where } = await import("./where.js");
  return new GroupBy(
    source.trim(),
    blamingGroupBy(() => new Where(source, deadlineMs, "value")),
  );
}

/** Sorts the messages of one reading by the value of a CEL expression. */
export class GroupBy {
  readonly #source: string;
  readonly #expression: Where;
  readonly #counts = { tested: 0, failed: 0 };
  #whyFailed = "";

  constructor(source: string, expression: Where) {
    this.#source = source;
    this.#expression = expression;
  }

  /** Ask once for each message. */
  of(examined: Examined): GroupValue {
    this.#counts.tested++;
    const result = blamingGroupBy(() => this.#expression.evaluate(examined));
    if ("error" in result) return this.#fail(result.error);
    const { value } = result;
    if (value === null || value === undefined) return NO_VALUE;
    const items = Array.isArray(value) ? value : [value];
    if (items.length > MAX_LIST || items.some((item) => Array.isArray(item) || item instanceof Map)) {
      return this.#fail(`it gives neither a single value nor a list of up to ${MAX_LIST}`);
    }
    const literal = Array.isArray(value) ? `[${items.map(literalOf).join(", ")}]` : literalOf(value);
    const text = typeof value === "string" ? value : literal;
    const subject = /^[\w.]+$/.test(this.#source) ? this.#source : `(${this.#source})`;
    return {
      id: createHash("sha256").update(literal).digest("hex").slice(0, 16),
      // The copy holds no half of a character, and does not keep alive the body that the text was cut from.
      value: Buffer.from(text.length > MAX_TEXT ? `${text.slice(0, MAX_TEXT)}…` : text).toString(),
      where: text.length <= MAX_TEXT && items.every(hasLiteral) ? `${subject} == ${literal}` : null,
    };
  }

  /** Gives warnings at the end. Throws INVALID_INPUT after a whole reading in which it applied to no message. */
  conclude(isWhole: boolean): string[] {
    const { tested, failed } = this.#counts;
    if (failed === 0) return [];
    if (isWhole && failed === tested) {
      const text = `The expression to group by applies to none of the ${tested} messages: ${this.#whyFailed}.`;
      throw new InvalidFilter(text, "groupBy");
    }
    return [`Without a value, as the expression to group by does not apply to them: ${failed} (${this.#whyFailed}).`];
  }

  #fail(why: string): GroupValue {
    this.#counts.failed++;
    this.#whyFailed ||= why;
    return NO_VALUE;
  }
}

/** Counts the messages that a filter selects by their value, for up to `most` different values. */
export class ValueCounter {
  readonly #groupBy: GroupBy;
  readonly #most: number;
  readonly #values = new Map<string, ValueCount>();
  #others = 0;

  constructor(groupBy: GroupBy, most: number) {
    this.#groupBy = groupBy;
    this.#most = most;
  }

  get counts(): ValueCounts {
    return { values: [...this.#values.values()].sort((a, b) => b.count - a.count), otherValues: this.#others };
  }

  /** The same filter, which also counts. */
  counting(filter: Filter): Filter {
    return {
      limit: filter.limit,
      range: filter.range,
      conclude: (isWhole) => filter.conclude?.(isWhole) ?? [],
      match: (letter) => {
        const examined = filter.match(letter);
        if (examined) this.#add(this.#groupBy.of(examined));
        return examined;
      },
    };
  }

  #add(value: GroupValue): void {
    const known = this.#values.get(value.id);
    if (known) known.count++;
    else if (this.#values.size < this.#most) this.#values.set(value.id, { ...value, count: 1 });
    else this.#others++;
  }
}

function literalOf(value: unknown): string {
  if (value instanceof Uint8Array) return `0x${Buffer.from(value).toString("hex")}`;
  if (value instanceof Date && !Number.isNaN(value.getTime())) return value.toISOString();
  return typeof value === "string" ? JSON.stringify(value) : String(value);
}

function hasLiteral(value: unknown): boolean {
  if (typeof value === "bigint") return BigInt.asIntN(64, value) === value;
  if (typeof value === "string") return value.isWellFormed();
  return typeof value === "boolean" || (typeof value === "number" && Math.abs(value) <= Number.MAX_SAFE_INTEGER);
}

/** The errors of the filter language speak of the filter, and a selection can have one of those too. */
function blamingGroupBy<Result>(work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof InvalidFilter)) throw error;
    throw new InvalidFilter(error.message.replace(/^The filter/, "The expression to group by"), "groupBy");
  }
}
