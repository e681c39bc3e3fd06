import type { Cursor } from "./cursor.js";
import { MARK } from "./marks.js";
import { DEATH_KEYS, PROSE_KEY } from "./value.js";

/** The syntax that one family of printers uses between a pair of brackets. */
export interface Syntax {
  /** Whether strings have quotes. Without them, a value runs up to whatever `endsText` recognises. */
  quoted: boolean;
  /** Whether commas must separate the entries. */
  commas: boolean;
  /** Matches a key that is not a plain quoted string, with its separator. One of its groups is the name. */
  key: RegExp;
  /** Whether unquoted text ends at the cursor. `key` is that of the text, or null in a list. */
  endsText(cursor: Cursor, key: string | null): boolean;
}

/** JSON, Node's inspect, Python's repr, Ruby's inspect and Go's %#v. */
export const QUOTED: Syntax = {
  quoted: true,
  commas: true,
  key: /:?([A-Za-z_$@][\w$-]{0,254}) ?(?:=>|:(?!:)|=)|:"([^"\n]{1,255})" ?=>|(\d{1,9}) ?(?:=>|: )/y,
  endsText: (cursor) =>
    ",\n)]}".includes(cursor.next) || ("/#".includes(cursor.next) && cursor.peek(/(?<=\s)(?:\/[/*]|# )/y) !== null),
};

/** PHP's var_export, whose strings span lines and escape only quotes and backslashes. */
export const VAR_EXPORT: Syntax = { ...QUOTED };

export const VAR_DUMP: Syntax = {
  quoted: true,
  commas: false,
  key: /\[(?:"([^"\n]{0,255})"[^\]\n]{0,255}|(\d{1,20}))\]=>/y,
  endsText: ({ next }) => /\s/.test(next),
};

const PRINT_R: Syntax = {
  quoted: false,
  commas: false,
  key: /\[([^\]\n]{1,255}?)(?::protected|:[\w\\]{1,200}:private)?\] =>/y,
  endsText: (cursor) => cursor.peek(/(?<=\s)(?:\[[^\]\n]{1,255}\] =>|\)(?=\s|$))/y) !== null,
};

/** `toString()` of Java's maps and lists. */
export const JAVA: Syntax = {
  quoted: false,
  commas: true,
  key: /([\w.$\\-]{1,255})=/y,
  endsText: (cursor, key) => cursor.next === "," && (key === null || cursor.peek(/,\s+[\w.$\\-]{1,255}=/y) !== null),
};

const GO_KEY = /([A-Za-z_][\w.\\-]{0,254}):/y;

/** A key after a space. In "dial tcp: refused" and "see http://host" there is none. */
const NEXT_GO_KEY = /\s([A-Za-z_][\w.\\-]{0,254}):(?!\/\/)(?=\S|\s\s|\s[A-Za-z_][\w.\\-]{0,254}:)/y;

const KNOWN_KEY = new RegExp(`^(?:x-|lazaret-|MT-|NServiceBus\\.|rbs2-|${MARK})`);

/** Whether `next` is the key after `key`, and not part of its value. Go sorts the keys only from version 1.12 on. */
function isNextGoKey(next: string | undefined, key: string): boolean {
  if (next === undefined) return false;
  if (next > key || KNOWN_KEY.test(next)) return true;
  return DEATH_KEYS.has(key) ? DEATH_KEYS.has(next) : !PROSE_KEY.test(key) || /type$/i.test(key);
}

/** Go's %v of a map. */
export const GO_MAP: Syntax = {
  quoted: false,
  commas: false,
  key: GO_KEY,
  endsText: (cursor, key) => (key === null ? /\s/.test(cursor.next) : isNextGoKey(cursor.peek(NEXT_GO_KEY)?.[1], key)),
};

/** Go's %+v of a struct. */
const GO_STRUCT: Syntax = {
  ...GO_MAP,
  endsText: (cursor, key) => cursor.peek(key === null ? /\s/y : /\s[A-Z]\w{0,254}:/y) !== null,
};

/** How a table or a list begins. Each pattern ends with its opening bracket. */
export const OPENERS: readonly (readonly [RegExp, Syntax])[] = [
  [/map\[(?!string\])/y, GO_MAP],
  [/\[(?=map\[)/y, GO_MAP],
  [/(?<!\w)&?\{(?=[A-Z]\w{0,254}:[^\s"'])/y, GO_STRUCT],
  [/\{(?=\s*[\w.$\\-]{1,255}=(?!>))/y, JAVA],
  [/MessageProperties \[|<basic>\(/y, JAVA],
  [/(?:Array|(?:[\w\\]{1,200} )?Object)\s*\((?=\s*[[)])/y, PRINT_R],
  [/(?:array\(\d{1,9}\)|object\([\w\\]{1,200}\)#\d{1,9} \(\d{1,9}\)) \{/y, VAR_DUMP],
  [/(?:\(object\) )?array ?\((?!\d{1,9}(?:\)|$))/y, VAR_EXPORT],
];
