import { MARK } from "./marks.js";
import { CUT_OFF, DEATH_KEYS, Missing, PROSE_KEY, REST, type Table, type Value } from "./value.js";

const PROPERTY = /^(content_(type|encoding)|delivery_mode|reply_to|(correlation|message|user|app|cluster)_id)$/;

/** Names that a property and a header can both have. After `headers:`, nothing shows which is meant. */
const PROPERTY_OR_HEADER = /^(priority|expiration|timestamp|type)$/;

/** A line of a stack trace, which looks like a key once tabs have become spaces. */
const EXCEPTION = /^(?:[a-z]\w*\.|System\.)[\w.]*(?:Exception|Error)$/;

/** A failure's header as `Name = value`, `Name => value` or `Name : value`. */
const ASSIGNED_MARK = new RegExp(String.raw`^[ \t]{0,99}(?:${MARK})[\w.]{0,99}(?:[ \t]{0,99}=|[ \t]{1,99}:)`, "m");
const ASSIGNMENT = /^[ \t]{0,99}([A-Za-z_][\w.\\-]{0,254})(?:[ \t]{0,99}=>?|[ \t]{1,99}:)[ \t]*(?:"(.*)"$)?/gm;

const MAYBE_CUT = new Missing("the text is cut off there, so the last value shown may be incomplete too.");

/** Whether the text has a table with no brackets. It may hold bracketed values too, in a header or the payload. */
export function looksFlat(text: string): boolean {
  return /^[ \t]{0,99}(?:(?:x-death|headers):\s{1,99}(?:- )?[\w.\\-]{1,255}:\s|Encoding: (?:string|base64)[ \t]*$)/m.test(
    text,
  );
}

/** Reads the management UI's page, or any part of it, into tables shaped like those of the management API. */
export function readFlat(text: string): Table[] {
  return text.split(/^[ \t]{0,99}Message \d{1,9}[ \t]*$/m).flatMap((page) => {
    const payload = /^[ \t]{0,99}Payload\s+(\d{1,12}) ?bytes\s+Encoding: (\w+)[ \t]*\n?/m.exec(page);
    const lines = page.slice(0, payload?.index);
    const head = ASSIGNED_MARK.test(lines) ? lines.replace(ASSIGNMENT, "$1:\t$2") : lines;
    const hasTabs = /\S:\t/.test(head);
    const messages = [new FlatMessage(hasTabs)];
    for (const line of head.split("\n")) {
      if (messages.at(-1)?.isRepeatedBy(line)) messages.push(new FlatMessage(hasTabs));
      messages.at(-1)?.add(line);
    }
    const tables = messages.map((message) => message.toTable());
    if (payload) {
      const [frame, bytes = "", encoding = ""] = payload;
      const body = Buffer.from(
        page.slice(payload.index + frame.length).trim(),
        encoding === "base64" ? "base64" : "utf8",
      );
      tables
        .at(-1)
        ?.set("payload", body.subarray(0, Number(bytes)))
        .set("payload_bytes", bytes);
    }
    return tables;
  });
}

class FlatMessage {
  readonly #hasTabs: boolean;
  readonly #route: Table = new Map();
  readonly #properties: Table = new Map();
  readonly #headers: Table = new Map();
  readonly #deaths: Table[] = [];
  #inDeaths = false;
  #afterBlank = false;
  #inProse = false;
  #inPayload = false;
  /** Some copies put each cell on a line of its own. An entry's field that cannot be empty shows it. */
  #valuesBelow = false;
  /** Takes a line that has no key. */
  #continue: ((line: string) => void) | undefined;

  constructor(hasTabs: boolean) {
    this.#hasTabs = hasTabs;
  }

  /** Whether the line begins another message. */
  isRepeatedBy(line: string): boolean {
    if (this.#inPayload) return /^\s*(headers:|x-death:|Exchange\s)/.test(line);
    return this.#deaths.length > 0 && /^\s*(headers|x-death):/.test(line) && this.#headers.has("x-death");
  }

  add(line: string): void {
    // An error's text may have a line such as "Payload too large".
    this.#inPayload ||= (this.#inProse ? /^\s*Payload\s*([[{]|$)/ : /^\s*Payload(\s|$)/).test(line);
    if (this.#inPayload) return;
    // Some browsers copy a nested table onto the line of its key.
    const text = line.trim().replace(/^(?:Properties(?:\s+|$))?(?:headers:\s*)?(?:- )?/, "");
    const [, deaths, rest = ""] = /^(x-death:\s*)?(.*)$/s.exec(text) ?? [];
    if (deaths) {
      this.#inDeaths = true;
      this.#headers.set("x-death", this.#deaths);
    }
    const route = this.#headers.size === 0 && /^(Exchange|Routing Key)(?:\s+(.*))?$/.exec(rest);
    const [, key, gap, value = ""] = /^([A-Za-z_][\w.\\-]{0,254}):(\s+|$)(.*)/s.exec(rest) ?? [];
    const isKey = key !== undefined && (this.#hasTabs ? gap === "" || gap?.includes("\t") : !EXCEPTION.test(key));
    if (route) {
      const name = route[1] === "Exchange" ? "exchange" : "routing_key";
      this.#route.set(name, route[2] === "(AMQP default)" ? "" : (route[2] ?? ""));
    } else if (isKey) this.#set(key, value);
    else if (rest !== "") this.#continue?.(line.trimEnd());
    this.#afterBlank = rest === "";
  }

  toTable(): Table {
    const last = this.#deaths.at(-1);
    if (this.#headers.has("x-death") && !last) this.#headers.set("x-death", CUT_OFF);
    // Nothing closes this form, so only an entry that is not whole shows that the text was cut off.
    if (last && this.#inDeaths) {
      if (/^\d{0,9}$/.test(String(last.get("time")))) last.set("time", CUT_OFF);
      if (!last.has("time")) last.set(REST, MAYBE_CUT);
    }
    return new Map([...this.#route, ["properties", new Map([...this.#properties, ["headers", this.#headers]])]]);
  }

  #set(key: string, value: string): void {
    this.#continue = undefined;
    this.#inProse = PROSE_KEY.test(key) && !PROPERTY.test(key);
    // Entries may be pasted without the line that names them.
    this.#inDeaths = DEATH_KEYS.has(key) && (this.#inDeaths || (this.#headers.size === 0 && key === "count"));
    if (this.#inDeaths) {
      this.#setInDeath(key, value);
      return;
    }
    if (PROPERTY.test(key) || PROPERTY_OR_HEADER.test(key)) this.#properties.set(key, value);
    if (PROPERTY.test(key)) return;
    this.#headers.set(key, value);
    this.#expectBelow(this.#headers, key);
    // Other headers have one line, and what follows them is the text around the paste.
    if (!this.#inProse) return;
    this.#continue = (line) => {
      const before = this.#headers.get(key);
      this.#headers.set(
        key,
        before === "" ? line : `${before}${this.#afterBlank && this.#hasTabs ? "\n\n" : "\n"}${line}`,
      );
    };
  }

  #expectBelow(table: Table, key: string): void {
    if (!this.#valuesBelow) return;
    this.#continue = (line) => {
      if (table.get(key) === "") table.set(key, line.trim());
    };
  }

  #setInDeath(key: string, value: string): void {
    let death = this.#deaths.at(-1);
    if (
      !death ||
      death.has(key) ||
      (this.#afterBlank && death.size === DEATH_KEYS.size - 1 && !death.has("original-expiration"))
    ) {
      death = new Map();
      this.#deaths.push(death);
    }
    if (key !== "routing-keys") {
      death.set(key, value);
      this.#valuesBelow ||= value === "" && key !== "exchange";
      this.#expectBelow(death, key);
      if (key === "reason" && /^(rejected|expired|maxlen|delivery_limit)$/.test(value)) {
        this.#headers.set("x-death", this.#deaths);
      }
      return;
    }
    const keys: Value[] = [value];
    death.set(key, keys);
    this.#continue = (line) => {
      // A list may start on the line below its key.
      if (keys[0] === "") keys.pop();
      keys.push(line.trim().replace(/^- /, ""));
    };
  }
}
