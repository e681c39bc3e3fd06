import { LazaretError } from "../../errors.js";
import { MAX_NESTING } from "../field-value.js";
import { COMMENT, Cursor, takeDumped, takeQuoted, unescapeBytes, unescapeText } from "./cursor.js";
import { fromList, fromTuple, isWireType } from "./erlang.js";
import { callOf, literalOf, wordOf } from "./literals.js";
import { GO_MAP, JAVA, OPENERS, QUOTED, type Syntax, VAR_DUMP, VAR_EXPORT } from "./syntax.js";
import { bytesOf, CUT_OFF, DEATH_KEYS, Missing, REST, SHORTENED, type Table, TOO_DEEP, type Value } from "./value.js";

const CLOSERS: Readonly<Record<string, string>> = { "(": ")", "[": "]", "{": "}" };

/** The start of a value that is itself inside a string, of a log line or of a CSV file. */
const ESCAPED = /(?:\[(?:\\n| ){0,99})?\{(?:\\n| ){0,99}\\+(["'n])|\[?\{""(?=\w)/y;

const GAP = String.raw`\s*(?:(?:${COMMENT.source})(?:(?<=\*\/)|\n)\s*){0,3}`;

/** Where a value may begin, amid other text. A lone bracket, as in "[INFO]", is not enough. */
const START = new RegExp(
  [
    ESCAPED.source,
    String.raw`\{${GAP}(?:[bu]?["']|:"|<<"|:?[\w.$\\-]{1,255} ?[:=])|\[${GAP}(?:%?\{|table: )`,
    /\[\]interface \{\}\{|\[?\bmap\[/.source,
    /MessageProperties \[|<basic>\(|\b(?:Array|Object)\s*\(\s*\[|\barray ?\(|\bobject\(/.source,
  ].join("|"),
  "g",
);

/** A type or function before its bracket: `datetime.datetime(`, `amqp091.Table{`, `[]interface {}{`. */
const CALL = /((?:\[\]|map\[string\])?(?:interface \{\}|[A-Za-z_\\][\w.:\\]{0,200}))(?:[({]| \{)/y;

/**
 * The outermost tables and lists in a text, whichever language printed them. The text between them is skipped.
 * A value that was printed inside a string comes as that string, to be read in its turn.
 */
export function* readValues(text: string): Generator<Value> {
  const cursor = new Cursor(text);
  for (let start = cursor.peek(START); start; start = cursor.peek(START)) {
    cursor.at = start.index;
    yield cursor.peek(ESCAPED) ? takeEscaped(cursor) : new Reader(cursor).value(QUOTED, null, "", 0);
    cursor.at = Math.max(cursor.at, start.index + 1);
  }
}

function takeEscaped(cursor: Cursor): string {
  const quote = cursor.peek(ESCAPED)?.[1];
  if (quote) return unescapeText(takeQuoted(cursor, quote === "'" ? "'" : '"').raw);
  return (cursor.take(/.*/y)?.[0] ?? "").replaceAll('""', '"');
}

/** Reads one value. Where the text stops making sense it keeps what it has, marks the rest as cut off, and stops. */
class Reader {
  readonly #cursor: Cursor;
  #stopped = false;
  /** Whether the container being read is ever closed. If not, it was cut off, and the next line is not part of it. */
  #closes = true;

  constructor(cursor: Cursor) {
    this.#cursor = cursor;
  }

  /** `form` and `closer` are those of the container, and `key` is the value's own. */
  value(syntax: Syntax, key: string | null, closer: string, depth: number): Value {
    return syntax.quoted ? this.#quotedValue(syntax, depth) : this.#unquotedValue(syntax, key, closer, depth);
  }

  #stop(): Missing {
    this.#stopped = true;
    return CUT_OFF;
  }

  #opened(): Syntax | undefined {
    return OPENERS.find(([opener]) => this.#cursor.take(opener))?.[1];
  }

  #quotedValue(syntax: Syntax, depth: number): Value {
    const cursor = this.#cursor;
    cursor.skipSpaceAndComments();
    if (cursor.take(/<<(?=")/y)) {
      const text = this.#string(syntax);
      return cursor.take(/(?:\/utf8)?>>/y) ? text : this.#stop();
    }
    const binary = cursor.take(/<<([\d,\s]{0,65536})>>/y);
    if (binary) return bytesOf(binary[1]?.match(/\d+/g) ?? []);
    const sigil = cursor.take(/~[UN]\[([^\]\n]{1,40})\]/y);
    if (sigil) return sigil[1] ?? null;
    // Elixir's mark on a map or a struct.
    cursor.take(/%[\w.]{0,200}(?=\{)/y);
    if (cursor.peek(/[bu]?["'`]/y)) return this.#string(syntax);
    if (cursor.peek(ESCAPED)) return this.#stop();
    if (cursor.take(/\[(?:Object|Array|Circular[ *\d]{0,9})\]/y)) return TOO_DEEP;
    if (cursor.take(/\[\.\.\.\]|\{\.\.\.\}/y)) return SHORTENED;
    const dumped = syntax === VAR_DUMP && cursor.take(/string\((\d{1,9})\) "/y);
    if (dumped) return takeDumped(cursor, Number(dumped[1])) ?? this.#stop();
    const inner = this.#opened();
    if (inner) return this.#container(inner, depth);
    // Node's mark on an object without a prototype, and the type of a Go pointer.
    cursor.take(/\[Object: null prototype\] |\(\*[^()\n]{1,200}\)(?=\()/y);
    const name = cursor.take(CALL)?.[1];
    if (name === undefined) {
      if (cursor.take(/[[{(]/y)) return this.#container(QUOTED, depth);
      const text = this.#text(syntax, null, "", cursor.at);
      return typeof text === "string" ? literalOf(text) : text;
    }
    const { items, named } = this.#entries(QUOTED, depth);
    if (!this.#stopped) return callOf(name, items, named);
    // The first few arguments of a call would make another value, such as an earlier time.
    return /Table|interface|__set_state/.test(name) ? callOf(name, items, named) : CUT_OFF;
  }

  #unquotedValue(syntax: Syntax, key: string | null, closer: string, depth: number): Value {
    const cursor = this.#cursor;
    const ended = (): boolean => cursor.next === closer || syntax.endsText(cursor, key);
    while (/\s/.test(cursor.next) && !ended()) cursor.at++;
    const start = cursor.at;
    const hasLists = syntax === JAVA || syntax.key === GO_MAP.key;
    // A bracket before a quote begins JSON in a string.
    const inner = this.#opened() ?? (hasLists && cursor.take(/\[(?!B@|\{?")|\{(?=\})/y) ? syntax : undefined);
    if (inner) {
      const value = this.#container(inner, depth);
      while (/\s/.test(cursor.next) && !ended()) cursor.at++;
      // If more follows, as in "[500] no such user", it was text all along.
      if (this.#stopped || ended() || cursor.next === "" || cursor.peek(syntax.key)) return value;
    }
    const text = this.#text(syntax, key, closer, start);
    // The broker writes no null into a death, so there the word is a name.
    if (syntax === JAVA && text === "null" && key !== null && !DEATH_KEYS.has(key)) return null;
    return typeof text === "string" ? wordOf(text) : text;
  }

  /** Text without quotes, from `start`. Brackets that pair up inside it are part of it. */
  #text(syntax: Syntax, key: string | null, closer: string, start: number): string | Missing {
    const cursor = this.#cursor;
    const closesByBracket = closer === "]" || syntax === JAVA || closer === "}";
    for (; cursor.next !== ""; cursor.at++) {
      if (!syntax.quoted && cursor.peek(/'[()[\]{}]'/y)) cursor.at += 2;
      else if ((closesByBracket && cursor.next === closer) || syntax.endsText(cursor, key)) {
        return cursor.text.slice(start, cursor.at).trim();
      } else if (cursor.next === "\n" && closesByBracket && !this.#closes) break;
      else if (cursor.next in CLOSERS) {
        // A stray bracket, as in "unexpected { in JSON", pairs with the closer that its container then lacks.
        const isStray = !this.#closes && CLOSERS[cursor.next] === closer;
        if (!isStray) cursor.at = cursor.closerOf(cursor.at) || cursor.at;
      }
    }
    return this.#stop();
  }

  #string(syntax: Syntax): Value {
    const cursor = this.#cursor;
    const isBytes = cursor.next === "b";
    let raw = "";
    // Long strings are printed in pieces: joined by "+" in Node and Ruby, and side by side in Python.
    for (let open = cursor.take(/[bu]?(["'`])/y); open; open = cursor.take(/\s*(?:\+\s*|\n *)[bu]?(["'`])/y)) {
      const piece = takeQuoted(cursor, open[1] ?? "", syntax === VAR_EXPORT);
      if (!piece.closed) return this.#stop();
      raw += piece.raw;
      if (!cursor.peek(/ \+\s|\n/y)) break;
    }
    if (cursor.take(/\.\.\. \d+ more characters?/y)) return SHORTENED;
    if (syntax === VAR_EXPORT) return raw.replace(/\\(['\\])/g, "$1");
    return isBytes ? unescapeBytes(raw) : unescapeText(raw);
  }

  #container(syntax: Syntax, depth: number): Value {
    const opener = this.#cursor.text[this.#cursor.at - 1];
    const { items, named } = this.#entries(syntax, depth);
    if (named.size === 0 && opener !== "{") return fromList(items);
    if (named.size === 0) return items.length === 0 ? named : fromTuple(items);
    // PHP prints a list as a table of its indexes.
    return [...named.keys()].every((key, index) => key === String(index) || (key === REST && index > 0))
      ? [...named.values()]
      : named;
  }

  /** What stands between the bracket just passed and its closer. */
  #entries(syntax: Syntax, depth: number): { items: Value[]; named: Table } {
    if (depth >= MAX_NESTING) {
      const problem = `The input has values nested more than ${MAX_NESTING} deep. Give only the message's headers.`;
      throw new LazaretError("INVALID_INPUT", problem);
    }
    const cursor = this.#cursor;
    const opener = cursor.at - 1;
    const closer = CLOSERS[cursor.text.charAt(opener)] ?? "";
    const isList =
      !syntax.quoted &&
      closer === "]" &&
      !/(map|Properties )$/.test(cursor.text.slice(Math.max(0, opener - 11), opener));
    const items: Value[] = [];
    const named: Table = new Map();
    const skip = (): void => (syntax.quoted ? cursor.skipSpaceAndComments() : cursor.skipSpace());
    for (skip(); !this.#stopped && cursor.next !== closer; skip()) {
      const start = cursor.at;
      this.#closes = syntax.quoted || cursor.closerOf(opener) > 0;
      const names = isList ? undefined : cursor.take(syntax.key)?.slice(1);
      let key = names?.find((name) => name !== undefined) ?? null;
      let value = this.value(syntax, key, closer, depth + 1);
      if (key === null && syntax.quoted && !this.#stopped && cursor.take(/\s*(?:=>|:)/y)) {
        key = value instanceof Map || Array.isArray(value) ? "" : String(value);
        value = this.value(syntax, key, closer, depth + 1);
      }
      if (!this.#stopped && !this.#skipSeparator(syntax, closer, start)) {
        // Without its delimiter, a number or a word may be the start of a longer one.
        const isWhole =
          value instanceof Map ||
          (Array.isArray(value) && value.length > 0) ||
          /["']/.test(cursor.text.charAt(cursor.at - 1));
        value = isWhole ? value : CUT_OFF;
        this.#stop();
      }
      // Elixir prints the items of an array as `[table: a, table: b]`.
      if (syntax === QUOTED && closer === "]" && named.size === 0 && isWireType(key) && key !== "timestamp") key = null;
      if (key !== null) named.set(key, value);
      else if (value instanceof Missing && named.size > 0) named.set(REST, value);
      else items.push(value);
    }
    if (!this.#stopped) cursor.at++;
    else if (named.size > 0) named.set(REST, CUT_OFF);
    else if (items.at(-1) !== CUT_OFF) items.push(CUT_OFF);
    return { items, named };
  }

  /** Moves past the separator after the entry that began at `start`. False if there is none. */
  #skipSeparator(syntax: Syntax, closer: string, start: number): boolean {
    const cursor = this.#cursor;
    if (!syntax.commas) return cursor.at > start;
    const end = cursor.at;
    if (syntax.quoted) cursor.skipSpaceAndComments();
    if (cursor.take(/\s*,/y) !== null || cursor.peek(/\s*(\S)/y)?.[1] === closer) return true;
    cursor.at = end;
    return false;
  }
}
