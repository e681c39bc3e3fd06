import { diffArrays } from "diff";

const LINE_ENDING = /\r\n|\r|\n/g;
/** Past so many changed lines, lines are paired by their number. */
const MAX_CHANGES = 1000;

/** The text as a text box holds it, which turns every line ending into "\n". */
export function asTyped(text: string): string {
  return text.replace(LINE_ENDING, "\n");
}

/** Gives each line of `typed` the ending that it had in `before`. A new line ends like the one above it. */
export function withLineEndings(typed: string, before: string): string {
  if (!before.includes("\r")) return typed;
  const endings = before.match(LINE_ENDING) ?? [];
  const lines = typed.split("\n");
  const sources = sourcesOf(lines, before.split(LINE_ENDING));
  let ending: string = endings[0] ?? "\n";
  const ended = lines.slice(0, -1).map((line, index) => {
    const own = endings[sources[index] ?? -1] ?? ending;
    // "\r" and then "\n" would read as one ending, and the empty line between them would be lost.
    if (!(index > 0 && ending === "\r" && line === "" && own === "\n")) ending = own;
    return line + ending;
  });
  return ended.join("") + lines.at(-1);
}

/** For each of `lines`, the index of the old line that it is or that it replaces. */
function sourcesOf(lines: string[], old: string[]): (number | undefined)[] {
  const changes = diffArrays(old, lines, { maxEditLength: MAX_CHANGES });
  if (!changes) return [...lines.keys()];
  let next = 0;
  let replaced: number[] = [];
  return changes.flatMap(({ value, added, removed }) => {
    if (added) return value.map((_, index) => replaced[index]);
    const indexes = value.map(() => next++);
    replaced = removed ? indexes : [];
    return removed ? [] : indexes;
  });
}
