import { MASKED } from "../../message/group.js";

/** Replacing a shorter value wherever it occurs would show what it is, and ruin the text. */
const MIN_LENGTH = 3;
/** A longer value is often quoted in part, so it is known by its start. */
const KNOWN_BY = 64;
const MAX_SECRETS = 2000;

/** The values of one message's masked fields, to be removed wherever else it repeats them, as in its error. */
export class Secrets {
  readonly #values = new Set<string>();
  /** True once there were more than can be searched for. */
  overflowed = false;

  add(value: string): void {
    if (value.length < MIN_LENGTH) return;
    for (const spelling of [value, JSON.stringify(value).slice(1, -1), encodeURIComponent(value.toWellFormed())]) {
      if (this.#values.size < MAX_SECRETS) this.#values.add(spelling.slice(0, KNOWN_BY));
      else this.overflowed = true;
    }
  }

  /** Replaces the values, in any letter case. After the start of a long one, it drops the rest of the text. */
  scrubber(): (text: string) => string {
    if (this.#values.size === 0) return (text) => text;
    const longestFirst = [...this.#values].sort((a, b) => b.length - a.length);
    const choices = longestFirst.map((value) => literal(value) + (value.length === KNOWN_BY ? ".*" : ""));
    const pattern = new RegExp(choices.join("|"), "gis");
    return (text) => text.replace(pattern, MASKED);
  }
}

/** A pattern that matches `text` and nothing else. */
export function literal(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}
