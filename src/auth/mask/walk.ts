import { Json } from "../../message/dialects/formats/json.js";
import { tableOf, tableValue } from "../../message/dialects/formats/tables.js";
import { attempt, Unreadable } from "../../message/dialects/formats/unreadable.js";
import { FieldTable } from "../../message/field-table.js";
import { decodeValue, endOfValue, MAX_NESTING, sizedValue } from "../../message/field-value.js";
import { MASKED } from "../../message/group.js";
import { readableBody } from "../../message/readable-body.js";

const BASE64 = /^[A-Za-z0-9+/]{7,}={0,2}$/;
/** The most bytes that one walk reads. What is nested or packed counts each time that it is opened. */
const MAX_WORK = 4 * 2 ** 20;
const MASKED_VALUE = sizedValue("S", Buffer.from(MASKED));

/** What a walk does at the leaves. A path is the names that lead to a value, in lower case, joined by dots. */
export interface Visitor {
  hides(path: string): boolean;
  /** Hears of each value under a hidden path. */
  hidden(value: string): void;
  /** What to show for any other value. */
  shown(text: string, path: string): string;
  shownName(name: string): string;
}

/** Where a value is. `hidden` holds for all that is inside a hidden value. */
interface Place {
  path: string;
  depth: number;
  hidden: boolean;
}

/**
 * Rewrites headers and JSON, and the JSON, base64 and gzip inside their strings. What does not change keeps its
 * spelling and its wire type.
 */
export class Walk {
  readonly #visitor: Visitor;
  #work = 0;

  constructor(visitor: Visitor) {
    this.#visitor = visitor;
  }

  /** True once it has left something unread, and so masked it whole. */
  get gaveUp(): boolean {
    return this.#work > MAX_WORK;
  }

  headers(table: FieldTable): FieldTable {
    return this.#table(table, { path: "headers", depth: 0, hidden: false });
  }

  /** `undefined` unless `text` is a JSON object or array that could be read to its end. */
  document(text: string): string | undefined {
    return this.#document(text, { path: "body", depth: 0, hidden: false });
  }

  bytes(bytes: Buffer): Buffer {
    return this.#bytes(bytes, { path: "body", depth: 0, hidden: false });
  }

  #inside({ path, depth, hidden }: Place, name?: string): Place {
    const inner = name === undefined ? path : `${path}.${name.toLowerCase()}`;
    return { path: inner, depth: depth + 1, hidden: hidden || (name !== undefined && this.#visitor.hides(inner)) };
  }

  #leaf(text: string, { path, hidden }: Place): string {
    if (!hidden) return this.#visitor.shown(text, path);
    this.#visitor.hidden(text);
    return MASKED;
  }

  #table(table: FieldTable, place: Place): FieldTable {
    return tableOf(
      table.fields.map(({ name, value }) => {
        const shown = this.#visitor.shownName(name);
        return [Buffer.byteLength(shown) > 255 ? MASKED : shown, this.#field(value, this.#inside(place, name))];
      }),
    );
  }

  #field(value: Buffer, place: Place): Buffer {
    if (place.depth > MAX_NESTING) return MASKED_VALUE;
    const tag = value.toString("latin1", 0, 1);
    const content = value.subarray(5);
    let shown = value;
    if (tag === "F") shown = tableValue(this.#table(FieldTable.read(content), place));
    else if (tag === "S" || tag === "x") shown = sizedValue(tag, this.#bytes(content, place));
    else if (tag === "A") {
      const items: Buffer[] = [];
      for (let at = 0, end = 0; at < content.length; at = end) {
        end = endOfValue(content, at);
        items.push(this.#field(content.subarray(at, end), this.#inside(place)));
      }
      shown = sizedValue(tag, Buffer.concat(items));
    } else if (!"tVT".includes(tag)) {
      const digits = String(decodeValue(value));
      if (this.#leaf(digits, place) !== digits) shown = MASKED_VALUE;
    }
    return place.hidden ? MASKED_VALUE : shown;
  }

  #bytes(bytes: Buffer, place: Place): Buffer {
    if (this.gaveUp) return Buffer.from(MASKED);
    const readable = readableBody(bytes);
    const isPacked = readable.bytes[0] === 0x1f && readable.bytes[1] === 0x8b;
    if (isPacked) this.#work += MAX_WORK / 2;
    else if (readable.gzip) this.#work += readable.bytes.length;
    if (readable.text !== null) {
      const shown = this.#text(readable.text, this.#inside(place));
      return shown === readable.text ? bytes : Buffer.from(shown);
    }
    const text = readable.bytes.toString();
    return isPacked || this.#leaf(text, place) !== text ? Buffer.from(MASKED) : bytes;
  }

  #text(text: string, place: Place): string {
    if (place.depth > MAX_NESTING || this.gaveUp) return MASKED;
    const document = this.#document(text, place);
    if (document !== undefined) return document;
    if (this.gaveUp) return MASKED;
    const shown = this.#leaf(text, place);
    if (text.length % 4 !== 0 || !BASE64.test(text)) return shown;
    const decoded = Buffer.from(text, "base64");
    const inner = this.#bytes(decoded, place);
    return inner === decoded || place.hidden ? shown : inner.toString("base64");
  }

  #document(text: string, place: Place): string | undefined {
    if (!/^\s*[[{]/.test(text)) return undefined;
    this.#work += text.length;
    if (this.gaveUp) return undefined;
    const bytes = Buffer.from(text.trim());
    const shown = attempt(() => this.#json(bytes, Json.read(bytes), place));
    return shown instanceof Unreadable ? undefined : shown;
  }

  #json(document: Buffer, json: Json, place: Place): string {
    if (place.depth > MAX_NESTING) throw new Unreadable("it is nested too deep");
    const shown = json.isObject || json.isArray ? this.#members(document, json, place) : this.#scalar(json, place);
    return place.hidden ? JSON.stringify(MASKED) : shown;
  }

  #members(document: Buffer, json: Json, place: Place): string {
    let shown = "";
    let at = json.start;
    for (const { name, start, value } of json.members) {
      const shownName = this.#visitor.shownName(name);
      shown += document.toString("utf8", at, start);
      shown += shownName === name ? document.toString("utf8", start, value.start) : `${JSON.stringify(shownName)}:`;
      shown += this.#json(document, value, this.#inside(place, json.isObject ? name : undefined));
      at = value.end;
    }
    return shown + document.toString("utf8", at, json.end);
  }

  #scalar({ text, source }: Json, place: Place): string {
    if (/^(true|false|null)$/.test(source)) return source;
    if (text === null && !/^-?\d[\d.eE+-]*$/.test(source)) throw new Unreadable("it is not JSON");
    const shown = text === null ? this.#leaf(source, place) : this.#text(text, place);
    return shown === (text ?? source) ? source : JSON.stringify(shown);
  }
}
