import type { BodyTest, PartialLetter } from "../../archive/partial-letters.js";
import { mayBeInOtherCharset } from "../../message/bodies/charset.js";
import { bodyFormatOf } from "../../message/body-format.js";
import { TextReader } from "../../message/bytes.js";
import { timeOrNull } from "../../message/deaths.js";
import { Examined } from "../../message/examined.js";
import { decodeValue, endOfValue, MAX_NESTING } from "../../message/field-value.js";
import type { MessageFormats } from "../../message/formats.js";
import { groupAndRouteKeyOf, isOfFramework } from "../../message/group-and-route-key.js";
import { HEADER } from "../../message/headers.js";
import { type PartialMessage, toWireMessage } from "../../message/partial-message.js";
import { Properties } from "../../message/properties.js";

/** Characters that JSON escapes only as `\u`, and that are ASCII or have no other case. */
const LITERAL = /(?:(?!["/\\])[ -~]|\p{Lo})+/gu;
/** The only characters beyond ASCII whose lower case has an ASCII letter. */
const [KELVIN, DOTTED_I] = ["\u212a", "\u0130"];
/** The properties that are not text. */
const VALUES = ["deliveryMode", "priority", "timestamp"] as const;
const MAX_KEYS = 5000;
const names = new TextReader();

/**
 * Rules out archived messages that cannot hold a text, without decoding them. It looks in their bytes for a piece of the
 * text, and keeps every message that could spell the text in another way. The filter decides on those that are left.
 */
export class TextSearch {
  readonly bodyTest: BodyTest;
  readonly #text: string;
  readonly #pattern: RegExp;
  /** Whether it could be a part of a number, a time or a boolean, which properties do not hold as text. */
  readonly #mayBeValue: boolean;
  readonly #mayBeTime: boolean;
  readonly #hasFiveDigits: boolean;
  readonly #queue: string;
  readonly #formats: MessageFormats;
  /** The answers of `#isReadAsStored`, by `groupAndRouteKeyOf`. */
  readonly #isLiteral = new Map<string, boolean>();

  /** `text` is in lower case. `undefined` where no piece of it has one spelling. */
  static of(text: string, queue: string, formats: MessageFormats): TextSearch | undefined {
    const [piece] = (text.match(LITERAL) ?? []).sort((a, b) => b.length - a.length);
    return piece === undefined ? undefined : new TextSearch(text, piece, queue, formats);
  }

  private constructor(text: string, piece: string, queue: string, formats: MessageFormats) {
    const mayBeNumber = /^[\d.e+-]+$/.test(text) || "-infinity".includes(text);
    const others = [...(piece.includes("k") ? [KELVIN] : []), ...(piece.endsWith("i") ? [DOTTED_I] : [])];
    // A body with a backslash is also searched as parsed JSON, in which 1e3 is 1000.
    const exact = [...others, mayBeNumber ? "\\" : "\\u"].map((each) => Buffer.from(each));
    this.bodyTest = { anyCase: Buffer.from(piece), exact };
    const escaped = (each: string): string => Buffer.from(each).toString("hex").replace(/../g, "\\x$&");
    this.#pattern = new RegExp([piece, ...others].map(escaped).join("|"), "i");
    this.#mayBeTime = /^[\dtz:.+-]+$/.test(text) && !/\d{7}/.test(text);
    this.#mayBeValue = mayBeNumber || this.#mayBeTime || ["true", "false", "nan"].some((word) => word.includes(text));
    this.#hasFiveDigits = /\d{5}/.test(text);
    this.#text = text;
    this.#queue = queue;
    this.#formats = formats;
  }

  /** The ids of those that cannot hold the text. They must have been read with `bodyTest`. */
  ruleOut(letters: readonly PartialLetter[]): Set<number> {
    const ids = new Set<number>();
    for (const letter of letters) if (!this.#mayMatch(letter)) ids.add(letter.id);
    return ids;
  }

  #mayMatch(message: PartialMessage): boolean {
    const { bytes, at, bodyAt, end } = message;
    // Gzip, or a byte order mark of UTF-16.
    if (end > bodyAt && (bytes[bodyAt] === 0x1f || (bytes[bodyAt] as number) >= 0xfe)) return true;
    if (this.#pattern.test(bytes.toString("latin1", at, bodyAt)) || !this.#isReadAsStored(message)) return true;
    return this.#mayBeValue && this.#isInValues(message);
  }

  /** Whether no dialect, schema or charset makes other text of its bytes. */
  #isReadAsStored(message: PartialMessage): boolean {
    const key = groupAndRouteKeyOf(message);
    if (key === undefined) return false;
    let isLiteral = this.#isLiteral.get(key);
    if (isLiteral === undefined) {
      const examined = new Examined(toWireMessage(message), this.#queue, this.#formats);
      const { bodies } = this.#formats;
      isLiteral =
        !isOfFramework(examined.view, this.#formats) &&
        !mayBeInOtherCharset(examined.view.properties) &&
        (bodies.length === 0 ||
          !(bodyFormatOf(bodies, examined.decoded.failure.failedQueue) ?? bodyFormatOf(bodies, this.#queue)));
      if (this.#isLiteral.size >= MAX_KEYS) this.#isLiteral.clear();
      this.#isLiteral.set(key, isLiteral);
    }
    return isLiteral;
  }

  #isInValues({ bytes, propertiesAt, bodyAt }: PartialMessage): boolean {
    const flags = bytes.readUInt16BE(propertiesAt);
    // Apart from the timestamp, they are numbers of up to three digits.
    if (flags & 0x0040 || this.#text.length <= 3) {
      const properties = new Properties(bytes.subarray(propertiesAt, bodyAt));
      if (VALUES.some((name) => this.#holds(properties.get(name)))) return true;
    }
    if (!(flags & 0x2000)) return false;
    let at = propertiesAt + 2;
    if (flags & 0x8000) at += 1 + bytes.readUInt8(at);
    if (flags & 0x4000) at += 1 + bytes.readUInt8(at);
    return this.#isInItems(bytes, at + 4, at + 4 + bytes.readUInt32BE(at), true, 0);
  }

  /** Goes through a table, whose items have names, or an array. It passes over texts and bytes. */
  #isInItems(bytes: Buffer, start: number, itemsEnd: number, hasNames: boolean, depth: number): boolean {
    for (let at = start; at < itemsEnd; ) {
      const valueAt = hasNames ? at + 1 + (bytes[at] as number) : at;
      const tag = String.fromCharCode(bytes[valueAt] as number);
      const isFailedAt =
        this.#mayBeTime &&
        valueAt - at - 1 === HEADER.failedAt.length &&
        names.read(bytes, at + 1, valueAt) === HEADER.failedAt;
      at = endOfValue(bytes, valueAt);
      // The time of the failure is searched in UTC as well.
      if (isFailedAt && this.#holds(timeOrNull(decodeValue(bytes.subarray(valueAt, at))))) return true;
      if (tag === "S" || tag === "x") continue;
      const isFound =
        tag === "A" || tag === "F"
          ? depth < MAX_NESTING && this.#isInItems(bytes, valueAt + 5, at, tag === "F", depth + 1)
          : this.#holds(decodeValue(bytes.subarray(valueAt, at)));
      if (isFound) return true;
    }
    return false;
  }

  #holds(value: unknown): boolean {
    if (value instanceof Date) {
      const year = value.getUTCFullYear();
      // To write a time as text takes long, and it has five digits in a row only if its year has.
      const mayHold = this.#mayBeTime && (!this.#hasFiveDigits || year < 0 || year > 9999);
      return mayHold && this.#holds(value.toISOString());
    }
    return value !== undefined && value !== null && String(value).toLowerCase().includes(this.#text);
  }
}
