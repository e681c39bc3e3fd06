/** Enough for the interleaved output of several services. */
const MAX_PREFIXES = 16;
const MAX_PREFIX_LENGTH = 200;

/** Removes what a terminal, an editor, a chat or a logger put around the lines of a paste. */
export function cleanPaste(text: string): string {
  const plain = text
    // biome-ignore lint/suspicious/noControlCharactersInRegex: colour codes begin with the escape character
    .replace(/\x1b\[[\d;]{0,40}[A-Za-z]|^\ufeff/gm, "")
    .replace(/\r\n?/g, "\n")
    .replaceAll("\u00a0", " ")
    .replace(/^ {0,8}(?:```|~~~)[\w-]{0,20} *$/gm, "");
  // Where a word processor has curled the quotes, no straight one is left.
  const straight = /["']/.test(plain) ? plain : plain.replace(/[“”]/g, '"').replace(/[‘’]/g, "'");
  return withoutIndent(withoutPrefixes(straight.split("\n"))).join("\n");
}

/** Removes the indentation that all lines share, which would otherwise become part of a text of several lines. */
function withoutIndent(lines: string[]): string[] {
  const indents = lines.map((line) => line.search(/\S/)).filter((indent) => indent >= 0);
  const shared = indents.reduce((least, indent) => Math.min(least, indent), indents[0] ?? 0);
  return lines.map((line) => line.slice(shared));
}

/**
 * Removes the prefix that a logger puts on every line, which breaks up a value printed over several lines. No list of
 * log formats is needed: a prefix is the words that three lines in a row begin with, ignoring their digits.
 */
function withoutPrefixes(lines: string[]): string[] {
  const filled = lines.filter((line) => line.trim() !== "");
  const prefixes: RegExp[] = [];
  for (let index = 0; index < filled.length - 2 && prefixes.length < MAX_PREFIXES; index++) {
    const line = filled[index]?.trimEnd() ?? "";
    const goesOn = /[[{(,:]/.test(line.slice(-1)) || /\blazaret-[a-z-]{1,40}:\s/.test(line);
    if (!goesOn || prefixes.some((prefix) => prefix.test(line))) continue;
    const prefix = commonPrefix(filled.slice(index, index + 3));
    if (prefix) prefixes.push(prefix);
  }
  return lines.map((line) => line.replace(prefixes.find((prefix) => prefix.test(line)) ?? /^/, ""));
}

function commonPrefix(lines: string[]): RegExp | null {
  const [first = [], ...others] = lines.map((line) =>
    line.slice(0, MAX_PREFIX_LENGTH).replace(/\d+/g, "0").trim().split(/\s+/),
  );
  const words: string[] = [];
  // The last word is the line's content, unless the line was empty and has only its prefix.
  for (const [index, word] of (first.at(-1)?.endsWith(":") ? first : first.slice(0, -1)).entries()) {
    if (others.some((other) => other[index] !== word) || /[{"']|,$|map\[/.test(word)) break;
    // The items of a PHP list begin alike, too.
    if (word === "=>") return null;
    words.push(word.replace(/[^\w]/g, "\\$&").replaceAll("0", "\\d{1,20}"));
  }
  return words.length > 0 ? new RegExp(`^[ \\t]{0,99}${words.join("[ \\t]{1,99}")}(?:[ \\t]|$)`) : null;
}
