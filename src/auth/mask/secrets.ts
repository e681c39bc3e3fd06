import { MASKED } from "../../message/group.js";
import { type Spelling, spellingOf } from "./spelling.js";

/** Replacing a shorter value wherever it occurs would show what it is, and ruin the text. */
const MIN_LENGTH = 3;
/** A longer value is often cut short, so it is known by its start. */
const KNOWN_BY = 64;
const MAX_SECRETS = 2000;
/** This many letters and digits in a row, shared with a value, count as a quotation of it. */
const RUN = 8;
/** How much of a value is searched for in parts. */
const PARTS_FROM = 4096;
const MAX_PARTS = 200_000;
/** A longer text is hidden whole, since the search takes memory for each of its letters. */
const MAX_TEXT = 4 * 2 ** 20;
/** What most tokens and addresses have in common, and so says nothing about one. */
const COMMON = /^\s*(?:bearer|basic)\s+|(?<=@[\w.-]{1,255})\.[a-z]+\s*$/gi;

/** The values of one message's masked fields, to be removed wherever else it repeats them, as in its error. */
export class Secrets {
  readonly #values = new Set<string>();
  /** The values' runs of `RUN` letters, and their shorter words, as `spellingOf` gives them. */
  readonly #parts = new Set<string>();
  #pattern: RegExp | undefined;
  /** True once there were more than can be searched for. */
  overflowed = false;

  add(given: string): void {
    const value = given.trim().slice(0, PARTS_FROM);
    if (value.length < MIN_LENGTH) return;
    this.overflowed ||= this.#values.size >= MAX_SECRETS || this.#parts.size >= MAX_PARTS;
    if (this.overflowed) return;
    for (const spelling of [value, JSON.stringify(value).slice(1, -1), encodeURIComponent(value.toWellFormed())]) {
      this.#values.add(spelling.slice(0, KNOWN_BY));
    }
    this.#pattern = undefined;
    const { letters } = spellingOf(value);
    if (letters.length < RUN) this.#parts.add(letters);
    for (let at = 0; at + RUN <= letters.length; at++) this.#parts.add(letters.slice(at, at + RUN));
    const own = spellingOf(value.replace(COMMON, ""));
    for (let start = 0, end = 1; end <= own.letters.length; end++) {
      if (!isBetweenWords(own, end)) continue;
      if (end - start < RUN) this.#parts.add(own.letters.slice(start, end));
      start = end;
    }
  }

  /** Replaces whole values, in any letter case. After the start of a long one, it drops the rest of the text. */
  withoutValues(text: string): string {
    return this.#values.size === 0 ? text : text.replace(this.#anyValue(), MASKED);
  }

  /** Also replaces their words and longer parts, however those are escaped, spaced or accented. */
  withoutParts(text: string): string {
    if (this.#values.size === 0) return text;
    if (text.length > MAX_TEXT) return MASKED;
    const ranges = [...text.matchAll(this.#anyValue())].map(({ index, 0: found }) => [index, index + found.length]);
    const spelling = spellingOf(text);
    const { letters, starts, ends } = spelling;
    for (let at = 0; at < letters.length; at++) {
      const shortest = isBetweenWords(spelling, at) ? MIN_LENGTH : RUN;
      for (let end = at + shortest; end <= Math.min(at + RUN, letters.length); end++) {
        const isPart = (end - at === RUN || isBetweenWords(spelling, end)) && this.#parts.has(letters.slice(at, end));
        if (isPart) ranges.push([starts[at] ?? 0, ends[end - 1] ?? 0]);
      }
    }
    let shown = "";
    let hiddenUpTo = -1;
    for (const [start = 0, end = 0] of ranges.sort(([a = 0], [b = 0]) => a - b)) {
      if (start > hiddenUpTo) shown += text.slice(Math.max(0, hiddenUpTo), start) + MASKED;
      hiddenUpTo = Math.max(hiddenUpTo, end);
    }
    return shown + text.slice(Math.max(0, hiddenUpTo));
  }

  #anyValue(): RegExp {
    if (this.#pattern) return this.#pattern;
    const longestFirst = [...this.#values].sort((a, b) => b.length - a.length);
    const choices = longestFirst.map((value) => literal(value) + (value.length === KNOWN_BY ? ".*" : ""));
    this.#pattern = new RegExp(choices.join("|"), "gis");
    return this.#pattern;
  }
}

/** Whether a word ends before the letter at this index. */
function isBetweenWords({ starts, ends }: Spelling, at: number): boolean {
  return (starts[at] ?? Number.POSITIVE_INFINITY) > (ends[at - 1] ?? -1);
}

/** A pattern that matches `text` and nothing else. */
export function literal(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}
