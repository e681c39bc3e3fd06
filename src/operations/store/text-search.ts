import type { BodyTest, LetterOutline } from "../../archive/outlines.js";
import { mayBeInOtherCharset } from "../../message/bodies/charset.js";
import { bodyFormatOf } from "../../message/body-format.js";
import { isTable, timeOrNull } from "../../message/deaths.js";
import { Examined } from "../../message/examined.js";
import type { MessageFormats } from "../../message/formats.js";
import { HEADER } from "../../message/headers.js";
import { historyKeyOf, isOfFramework, messageOfOutline } from "../../message/outline.js";
import { Properties } from "../../message/properties.js";

/** Characters that JSON escapes only as `\u`, and that are ASCII or have no other case. */
const LITERAL = /(?:(?!["/\\])[ -~]|\p{Lo})+/gu;
/** The only characters beyond ASCII whose lower case has an ASCII letter. */
const [KELVIN, DOTTED_I] = ["\u212a", "\u0130"];
const MAX_HISTORIES = 5000;

/**
 * Rules out archived letters that cannot hold a text, without decoding them. It looks in their bytes for a piece of the
 * text, and keeps every letter that could spell the text in another way. The filter decides on those that are left.
 */
export class TextSearch {
  readonly bodyTest: BodyTest;
  readonly #text: string;
  readonly #pattern: RegExp;
  /** Whether it could be a part of a number, a time or a boolean, which properties do not hold as text. */
  readonly #mayBeValue: boolean;
  readonly #queue: string;
  readonly #formats: MessageFormats;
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
    this.#mayBeValue =
      mayBeNumber || /^[\dtz:.+-]+$/.test(text) || ["true", "false", "nan"].some((word) => word.includes(text));
    this.#text = text;
    this.#queue = queue;
    this.#formats = formats;
  }

  /** The outline must have been read with `bodyTest`. */
  mayMatch(outline: LetterOutline): boolean {
    const { bytes, at, propertiesAt, bodyAt, end } = outline;
    if (!outline.isUsable || outline.isFound) return true;
    // Gzip, or a byte order mark of UTF-16.
    if (end > bodyAt && (bytes[bodyAt] === 0x1f || (bytes[bodyAt] as number) >= 0xfe)) return true;
    if (this.#pattern.test(bytes.toString("latin1", at, bodyAt)) || !this.#isReadAsStored(outline)) return true;
    return this.#mayBeValue && this.#isInValues(new Properties(bytes.subarray(propertiesAt, bodyAt)));
  }

  /** Whether no dialect, schema or charset makes other text of its bytes. */
  #isReadAsStored(outline: LetterOutline): boolean {
    const history = historyKeyOf(outline);
    if (history === undefined) return false;
    let isLiteral = this.#isLiteral.get(history);
    if (isLiteral === undefined) {
      const examined = new Examined(messageOfOutline(outline), this.#queue, this.#formats);
      const { bodies } = this.#formats;
      isLiteral =
        !isOfFramework(examined.view, this.#formats) &&
        !mayBeInOtherCharset(examined.view.properties) &&
        (bodies.length === 0 ||
          !(bodyFormatOf(bodies, examined.decoded.failure.failedQueue) ?? bodyFormatOf(bodies, this.#queue)));
      if (this.#isLiteral.size >= MAX_HISTORIES) this.#isLiteral.clear();
      this.#isLiteral.set(history, isLiteral);
    }
    return isLiteral;
  }

  #isInValues(properties: Properties): boolean {
    const holds = (value: unknown): boolean => {
      if (typeof value !== "object") return value !== undefined && String(value).toLowerCase().includes(this.#text);
      if (value instanceof Date) return holds(value.toISOString());
      return (Array.isArray(value) || isTable(value)) && Object.values(value).some(holds);
    };
    return (
      holds([properties.get("deliveryMode"), properties.get("priority"), properties.get("timestamp")]) ||
      properties.headers.fields.some((field) =>
        // The time of the failure is searched in UTC as well.
        field.name === HEADER.failedAt ? holds(timeOrNull(field.decode())) : !field.isString && holds(field.decode()),
      )
    );
  }
}
