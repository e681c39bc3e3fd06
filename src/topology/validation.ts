import { type Duration, parseDuration } from "../duration.js";
import { LazaretError } from "../errors.js";

// Each check returns the value with its type known, or throws INVALID_INPUT. `option` starts the error's sentence.

const MAX_NAME_BYTES = 255;
const MAX_TTL_MS = 10 * 365 * 86_400_000;

export function refuse(message: string): never {
  throw new LazaretError("INVALID_INPUT", message);
}

/** `value` as an error quotes it. */
export function quote(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value.length > 80 ? `${value.slice(0, 77)}...` : value);
  if (typeof value === "function") return "a function";
  if (Array.isArray(value)) return "a list";
  if (value === null) return "empty";
  return isRecord(value) ? "an object" : String(value);
}

export function checkChoice<const Choice extends string>(
  value: unknown,
  choices: readonly Choice[],
  option: string,
): Choice {
  const choice = choices.find((candidate) => candidate === value);
  if (choice !== undefined) return choice;
  const suggestion = typeof value === "string" ? nearest(value, choices) : undefined;
  const advice = suggestion ? ` Did you mean "${suggestion}"?` : "";
  return refuse(`${option} must be one of ${choices.map(quote).join(", ")}, not ${quote(value)}.${advice}`);
}

export function checkBoolean(value: unknown, option: string): boolean {
  return typeof value === "boolean" ? value : refuse(`${option} must be true or false, not ${quote(value)}.`);
}

export function checkCount(value: unknown, option: string, max = Number.MAX_SAFE_INTEGER): number {
  if (typeof value !== "number" || !Number.isInteger(value) || value < 1) {
    refuse(`${option} must be a whole number of 1 or more, not ${quote(value)}.`);
  }
  return value <= max ? value : refuse(`${option} is ${value}; the most it can be is ${max}.`);
}

export function checkList(value: unknown, option: string): unknown[] {
  return Array.isArray(value) ? Array.from(value) : refuse(`${option} must be a list, not ${quote(value)}.`);
}

/** Text that fits AMQP's short string, as names and routing keys must. */
export function checkShortString(value: unknown, option: string): string {
  if (value === undefined) refuse(`${option} is missing.`);
  if (value === null) refuse(`${option} is empty. In YAML, a value that starts with "#" needs quotes.`);
  if (typeof value !== "string") {
    const advice = typeof value === "object" ? "" : " Write it in quotes.";
    refuse(`${option} must be a string, not ${quote(value)}.${advice}`);
  }
  const bytes = Buffer.byteLength(value);
  if (bytes > MAX_NAME_BYTES) {
    refuse(`${option} is ${bytes} bytes long, and AMQP allows ${MAX_NAME_BYTES}. Shorten it.`);
  }
  return value;
}

/** The name of a queue or exchange. The broker strips line breaks when it declares one, but not when it routes. */
export function checkName(value: unknown, option: string): string {
  const name = checkShortString(value, option);
  if (name.trim() === "") refuse(`${option} is empty.`);
  if (name.trim() !== name) refuse(`${option} is ${quote(name)}, with white space at one end. Remove it.`);
  if (/\p{Cc}/u.test(name)) refuse(`${option} holds a line break or another control character. Remove it.`);
  return name;
}

/** A name that a client may declare. */
export function checkDeclarableName(value: unknown, option: string): string {
  const name = checkName(value, option);
  if (name.startsWith("amq.")) refuse(`${option} starts with "amq.", which the broker reserves. Choose another name.`);
  return name;
}

/** A duration that the broker takes as a queue's TTL. */
export function checkTtl(value: unknown, option: string): Duration {
  const ms = parseDuration(value, option);
  if (ms === 0) refuse(`${option} is ${quote(value)}, which is no time at all. Use "1ms" or more.`);
  if (ms > MAX_TTL_MS) refuse(`${option} is ${quote(value)}, over the broker's limit of 10 years ("3650d").`);
  return String(value);
}

/**
 * Throws unless `value` is an object with only `allowed` keys, and suggests the nearest one for a misspelled key.
 * `where` names the object and starts the error's sentence, as in `Queue "orders": retry`.
 */
export function checkKeys(
  value: unknown,
  allowed: readonly string[],
  where: string,
): asserts value is Record<string, unknown> {
  if (!isRecord(value)) refuse(`${where} must be an object with keys among: ${allowed.join(", ")}.`);
  const unknown = Object.keys(value).find((key) => !allowed.includes(key));
  if (unknown === undefined) return;
  const suggestion = nearest(unknown, allowed);
  const advice = suggestion ? `Did you mean "${suggestion}"?` : `The options are: ${allowed.join(", ")}.`;
  refuse(`${where} has an unknown option ${JSON.stringify(unknown)}. ${advice}`);
}

/** True for an object that is not a list. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The candidate that `word` most likely misspells. Case, separators and the broker's `x-` prefix do not count. */
export function nearest(word: string, candidates: readonly string[]): string | undefined {
  const fold = (text: string): string => text.toLowerCase().replace(/^x-|[-_ ]/g, "");
  const typed = fold(word.slice(0, 64));
  const ranked = candidates
    .map((candidate) => ({ candidate, known: fold(candidate), edits: editDistance(typed, fold(candidate)) }))
    .sort((a, b) => a.edits - b.edits);
  const close = ranked.find(({ known, edits }) => edits <= Math.ceil(Math.max(known.length, typed.length) / 3));
  const part = ranked.find(({ known }) => typed.length >= 3 && (known.includes(typed) || typed.includes(known)));
  return (close ?? part)?.candidate;
}

export function editDistance(a: string, b: string): number {
  let above = Array.from({ length: b.length + 1 }, (_, column) => column);
  for (let i = 0; i < a.length; i++) {
    const row = [i + 1];
    for (let j = 0; j < b.length; j++) {
      const replace = (above[j] ?? 0) + (a[i] === b[j] ? 0 : 1);
      row.push(Math.min(replace, (above[j + 1] ?? 0) + 1, (row[j] ?? 0) + 1));
    }
    above = row;
  }
  return above[b.length] ?? 0;
}
