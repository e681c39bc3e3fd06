import { MASKED } from "../../message/group.js";
import { literal } from "./secrets.js";

const CLOSING_QUOTE = String.raw`(?:\\{0,8}["'\]])?`;

/** Finds masked names used as keys in text that is not JSON, such as a printed object or XML. */
export class Mentions {
  /** For each rule, a pattern for each name that leads to its last, and one for the last. */
  readonly #rules: { parents: RegExp[]; key: RegExp }[];
  readonly #anyKey: RegExp;

  constructor(rules: readonly string[]) {
    this.#rules = rules.map((rule) => {
      const names = rule.split(".").map(literal);
      const parentOf = (name: string, index: number): RegExp =>
        new RegExp(`<${name}|${name}(?=${CLOSING_QUOTE} {0,4}[:=>;.[({]|[ _-]${names[index + 1]})`, "gi");
      const key = new RegExp(String.raw`(?<![a-z\d])${names.at(-1)}${CLOSING_QUOTE} {0,4}[:=>;](?=.)`, "gis");
      return { parents: names.slice(0, -1).map(parentOf), key };
    });
    this.#anyKey = new RegExp(this.#rules.map(({ key }) => key.source).join("|"), "is");
  }

  /** Drops all that follows the first such key. The names before a rule's last must be in `path`, or earlier keys. */
  cut(text: string, path: string): string {
    if (!this.#anyKey.test(text)) return text;
    const prefix = `${path}.`;
    const whole = prefix + text;
    let end = whole.length;
    for (const { parents, key } of this.#rules) {
      const afterParents = parents.reduce((from, parent) => endOfMatch(parent, whole, from), 0);
      end = Math.min(end, endOfMatch(key, whole, Math.max(afterParents, prefix.length)));
    }
    return end === whole.length ? text : `${whole.slice(prefix.length, end)} ${MASKED}`;
  }
}

/** The text's length where there is no match. */
function endOfMatch(pattern: RegExp, text: string, from: number): number {
  pattern.lastIndex = from;
  return pattern.test(text) ? pattern.lastIndex : text.length;
}
