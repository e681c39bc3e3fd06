import { checkChoice } from "../topology/validation.js";
import { RULES } from "./rules/list.js";

/**
 * Compiles entries of the form `RULE` or `RULE:QUEUE`. The rule may be "*", and a "*" in the queue stands for any text.
 * Throws INVALID_INPUT for a rule that does not exist, which would silence nothing.
 */
export function compileSilences(
  entries: readonly string[],
  what = "The rule to ignore",
): (rule: string, queue: string) => boolean {
  const names = ["*", ...RULES.map(({ name }) => name)];
  const exact = new Set<string>();
  const globs: { rule: string; parts: string[] }[] = [];
  for (const entry of entries) {
    const [name, ...rest] = entry.split(":");
    const rule = checkChoice(name, names, what);
    const queue = rest.length === 0 ? "*" : rest.join(":");
    if (queue.includes("*")) globs.push({ rule, parts: queue.split("*") });
    else exact.add(`${rule}:${queue}`);
  }
  return (rule, queue) =>
    exact.has(`${rule}:${queue}`) ||
    exact.has(`*:${queue}`) ||
    globs.some((glob) => (glob.rule === "*" || glob.rule === rule) && fits(queue, glob.parts));
}

/** `parts` are the texts between a glob's stars. */
function fits(name: string, [first = "", ...parts]: string[]): boolean {
  const last = parts.pop() ?? "";
  let from = first.length;
  for (const part of parts) {
    const at = name.indexOf(part, from);
    if (at < 0) return false;
    from = at + part.length;
  }
  return name.startsWith(first) && name.slice(from).endsWith(last);
}
