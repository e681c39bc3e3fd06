import { shellWord } from "../message/shell-word.js";

const OPTION = /the option "([a-z][A-Za-z]*)"(?: with ("original"|the queue ("(?:[^"\\]|\\.)*")))?/g;

/**
 * An operation does not know who calls it, so its texts say `the option "editBody"`. This gives a text, or a report with
 * all its texts, in which that is `--edit-body`. Failure groups and values quote messages, and stay as they are.
 */
export function withFlags<T>(value: T): T {
  if (typeof value === "string") return value.replace(OPTION, flagFor) as T;
  if (Array.isArray(value)) return value.map(withFlags) as T;
  if (typeof value !== "object" || value === null) return value;
  const fields = Object.entries(value).map(([key, field]) => [
    key,
    /^(groups?|values?)$/.test(key) ? field : withFlags(field),
  ]);
  return Object.fromEntries(fields);
}

function flagFor(_: string, option: string, value?: string, queue?: string): string {
  if (option !== "to") return `--${option.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
  if (queue !== undefined) return `--to ${shellWord(`queue:${JSON.parse(queue)}`)}`;
  return value === undefined ? "--to queue:NAME" : "--to original";
}
