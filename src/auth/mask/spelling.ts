import { isUtf8 } from "node:buffer";

/** A text's letters and digits, without escapes, accents or letter case, and where in the text each came from. */
export interface Spelling {
  letters: string;
  /** For each of `letters`, the range of the text that spells it. Two that do not touch are in different words. */
  starts: number[];
  ends: number[];
}

/** A backslash doubles each time that a text is quoted again. */
const SLASH = String.raw`\\{1,8}`;
const PIECE = new RegExp(
  [
    String.raw`([a-z\d]+)`,
    String.raw`((?:${SLASH}u[\da-f]{4}){1,64})`,
    String.raw`((?:(?:${SLASH}x|%(?:25)?)[\da-f]{2}|${SLASH}[0-3][0-7]{2}){1,256})`,
    String.raw`(?:${SLASH}[ux]\{|&#x)([\da-f]{1,6})[};]`,
    String.raw`&#(\d{1,7});`,
    "&([a-z])(?:acute|grave|circ|tilde|uml|ring|cedil);",
    `&(?:amp|lt|gt|quot|apos|nbsp);|${SLASH}[nrt]`,
    String.raw`([^\0-\x7f])`,
  ].join("|"),
  "giu",
);
/** Python's escape for a character beyond 16 bits. It differs from the short one only in its letter case. */
const LONG_ESCAPE = /\\U00([\da-fA-F]{6})/g;

/** Undoes the escapes of JSON, URLs, HTML and the string literals of common languages. */
export function spellingOf(text: string): Spelling {
  const spelling: Spelling = { letters: "", starts: [], ends: [] };
  const { starts, ends } = spelling;
  // The replacement has the same length, so the ranges still hold.
  for (const piece of text.replace(LONG_ESCAPE, "\\u{$1}").matchAll(PIECE)) {
    const { index, 0: source, 1: plain } = piece;
    const end = index + source.length;
    if (plain && /^\w+$/.test(plain)) {
      spelling.letters += plain.toLowerCase();
      for (let at = index; at < end; at++) {
        starts.push(at);
        ends.push(at + 1);
      }
      continue;
    }
    const decoded = decode(piece).normalize("NFKD");
    if (/^\p{M}/u.test(decoded) && ends.at(-1) === index) ends[ends.length - 1] = end;
    const letters = decoded
      .toUpperCase()
      .toLowerCase()
      .replaceAll("ς", "σ")
      .replace(/[^\p{L}\p{N}]/gu, "");
    spelling.letters += letters;
    for (let count = 0; count < letters.length; count++) {
      starts.push(index);
      ends.push(end);
    }
  }
  return spelling;
}

function decode([, plain, units, bytes, hex, decimal, accented, other]: RegExpExecArray): string {
  if (units) return units.replace(/\\+u(.{4})/gi, (_, unit: string) => String.fromCharCode(Number.parseInt(unit, 16)));
  if (bytes) {
    const values = [...bytes.matchAll(/(?:x|%(?:25)?)([\da-f]{2})|([0-7]{3})/gi)];
    const buffer = Buffer.from(values.map(([, x, octal = ""]) => Number.parseInt(x ?? octal, x ? 16 : 8)));
    return buffer.toString(isUtf8(buffer) ? "utf8" : "latin1");
  }
  const point = hex ? Number.parseInt(hex, 16) : Number(decimal);
  return point <= 0x10ffff ? String.fromCodePoint(point) : (plain ?? accented ?? other ?? "");
}
