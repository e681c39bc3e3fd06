import { isUtf8 } from "node:buffer";

const OPENER_OF: Readonly<Record<string, string>> = { ")": "(", "]": "[", "}": "{" };

/** A comment that a person added. Ruby's `#<Object>` is none. */
export const COMMENT = /(?:\/\/|# )[^\n]{0,500}|\/\*[^*]{0,500}\*\//y;

/** A position in a text. It only moves forward, which is what keeps reading linear. */
export class Cursor {
  readonly text: string;
  at = 0;
  #closers: Int32Array | undefined;

  constructor(text: string) {
    this.text = text;
  }

  /** The next character, or "" at the end. */
  get next(): string {
    return this.text.charAt(this.at);
  }

  /** Matches a sticky pattern here, without moving. */
  peek(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.at;
    return pattern.exec(this.text);
  }

  /** Matches a pattern, here if it is sticky and further on if it is global, and moves past the match. */
  take(pattern: RegExp): RegExpExecArray | null {
    const match = this.peek(pattern);
    if (match) this.at = pattern.lastIndex;
    return match;
  }

  skipSpace(): void {
    this.take(/\s*/y);
  }

  skipSpaceAndComments(): void {
    do this.skipSpace();
    while (this.take(COMMENT));
  }

  /** Where the bracket at `opener` closes, or 0 if it never does. It knows no quotes: it is for text that has none. */
  closerOf(opener: number): number {
    this.#closers ??= matchBrackets(this.text);
    return this.#closers[opener] ?? 0;
  }
}

function matchBrackets(text: string): Int32Array {
  const closers = new Int32Array(text.length);
  const open: Record<string, number[]> = { "(": [], "[": [], "{": [] };
  // Java's name for a byte array, and a bracket that an error message quotes, are not brackets.
  for (const { 0: bracket, index } of text.matchAll(/\[B@|'[()[\]{}]'|[()[\]{}]/g)) {
    open[bracket]?.push(index);
    const opener = open[OPENER_OF[bracket] ?? ""]?.pop();
    if (opener === undefined) continue;
    closers[opener] = index;
    for (const others of Object.values(open)) while ((others.at(-1) ?? -1) > opener) others.pop();
  }
  return closers;
}

const CONTROLS: Readonly<Record<string, string>> = {
  a: "\x07",
  b: "\b",
  e: "\x1b",
  f: "\f",
  n: "\n",
  r: "\r",
  t: "\t",
  v: "\v",
};

const ESCAPE = /((?:\\x[\da-fA-F]{2}){1,4096})|\\(?:u([\da-fA-F]{4})|u\{([\da-fA-F]{1,6})\}|U([\da-fA-F]{8})|(.))/gs;

/**
 * Moves past the closing `quote`, and gives what stood before it, still escaped.
 * Unless `multiline`, the end of the line ends the string too, and `closed` is then false.
 */
export function takeQuoted(cursor: Cursor, quote: string, multiline = false): { raw: string; closed: boolean } {
  const { text, at: start } = cursor;
  let end = start;
  while (end < text.length && text[end] !== quote && (multiline || text[end] !== "\n")) {
    end += text[end] === "\\" ? 2 : 1;
  }
  const closed = text[end] === quote;
  cursor.at = Math.min(closed ? end + 1 : end, text.length);
  return { raw: text.slice(start, end), closed };
}

/** Resolves the escapes of JSON, JavaScript, Python, Ruby and Go. A backslash that escapes nothing stays. */
export function unescapeText(raw: string): string {
  return raw.replace(ESCAPE, (whole, hex?: string, unit?: string, braced?: string, long?: string, other?: string) => {
    if (other !== undefined) return CONTROLS[other] ?? ("\\/\"'`#$".includes(other) ? other : whole);
    if (hex !== undefined) {
      // Ruby and Go escape the bytes of UTF-8; Python and Node escape a character below 256.
      const bytes = Buffer.from(hex.replaceAll("\\x", ""), "hex");
      return bytes.toString(isUtf8(bytes) ? "utf8" : "latin1");
    }
    const point = Number.parseInt(unit ?? braced ?? long ?? "", 16);
    return point <= 0x10ffff ? String.fromCodePoint(point) : whole;
  });
}

/** The bytes of Python's `b'...'`. */
export function unescapeBytes(raw: string): Buffer {
  const characters = raw.replace(/\\(?:x([\da-fA-F]{2})|(.))/gs, (_, hex: string | undefined, other: string) =>
    hex === undefined ? (CONTROLS[other] ?? other) : String.fromCharCode(Number.parseInt(hex, 16)),
  );
  return Buffer.from(characters, "latin1");
}

/** Moves past the text of var_dump's `string(bytes) "`, which escapes nothing. Null if it does not end. */
export function takeDumped(cursor: Cursor, bytes: number): string | null {
  const start = cursor.at;
  let seen = -1;
  for (;;) {
    const from = cursor.at;
    const end = cursor.take(/"(?=\s+(?:\[[^\]\n]{1,255}\]=>|(\})))/g);
    if (!end) {
      cursor.at = cursor.text.length;
      return null;
    }
    seen += Buffer.byteLength(cursor.text.slice(from, cursor.at));
    // Pasting can change white space, so the length only decides whether a brace is part of the string.
    if (!end[1] || seen >= bytes) return cursor.text.slice(start, end.index);
  }
}
