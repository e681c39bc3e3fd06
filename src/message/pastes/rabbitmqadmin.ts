import { readValues } from "./reader.js";
import { CUT_OFF, Missing, REST, type Table, type Value } from "./value.js";

/** One message's cells, by column. A nested value's column is its path: `properties.headers.x-death`. */
type Row = Map<string, string>;

const HEADERS = "properties.headers.";
const HIDDEN = new Missing("rabbitmqadmin hides them by default. Run it with --depth 6, or with -f raw_json.");
const RULE = "-".repeat(80);
const BORDER = /^\+-[-+]*\+$/;
const DIVIDER = /(?<= )\|(?= )/;
const LONG_LINE =
  /^\s*(routing_key|exchange|message_count|payload(?:_bytes|_encoding)?|redelivered|properties(?:\.\S{1,300}?)?):(?: (.*))?$/s;

/** Reads the table and long formats of `rabbitmqadmin get` into tables shaped like those of the management API. */
export function readRabbitmqadmin(text: string): Table[] {
  const isLong =
    /^ {0,300}properties\.headers\.\S{1,255}: /m.test(text) ||
    (text.includes(RULE) && /^ {0,300}payload_encoding: (?:string|base64) {0,9}$/m.test(text));
  const rows = isLong ? longRows(text) : text.includes("-+-") ? tableRows(text) : [];
  return rows.map(tableOf);
}

function longRows(text: string): Row[] {
  const rows: Row[] = [new Map()];
  let column: string | undefined;
  for (const line of text.split("\n")) {
    const [, name, value = ""] = LONG_LINE.exec(line) ?? [];
    const isRule = line.trim() === RULE;
    if (isRule || (name?.startsWith(HEADERS) && rows.at(-1)?.has(name))) {
      rows.push(new Map());
      column = undefined;
    }
    const row = rows.at(-1) ?? new Map();
    if (name !== undefined && !row.has(name)) {
      column = name;
      row.set(name, value);
    } else if (column !== undefined) row.set(column, `${row.get(column)}\n${line}`);
  }
  return rows.filter((row) => row.size > 0);
}

function tableRows(text: string): Row[] {
  const rows: Row[] = [];
  let border = "";
  let columns: string[] = [];
  let lines: string[] = [];
  let dividers = 0;
  let previous = "";
  const finishRow = (): void => {
    if (lines.length > 0) rows.push(rowOf(lines.join("\n").trim(), columns, border));
    lines = [];
    dividers = 0;
  };
  for (const line of text.split("\n")) {
    const trimmed = line.trim();
    if (BORDER.test(trimmed)) {
      finishRow();
      const names = cellsOf(previous).map((name) => name.trim());
      const isHeading = names.some((name) => /^(payload_(bytes|encoding)$|properties\.headers\.)/.test(name));
      columns = isHeading ? names : [];
      border = trimmed;
    } else if (columns.length > 0 && (lines.length > 0 || trimmed.startsWith("|"))) {
      // A cell keeps its line breaks, so a row may take several lines.
      lines.push(line);
      dividers += line.split(DIVIDER).length - 1 - (lines.length === 1 && /^ +\| /.test(line) ? 1 : 0);
      if (dividers >= columns.length - 1 && trimmed.endsWith("|")) finishRow();
    }
    if (trimmed !== "") previous = trimmed;
  }
  finishRow();
  return rows;
}

function cellsOf(row: string): string[] {
  return row.slice(1, row.endsWith("|") ? -1 : undefined).split(DIVIDER);
}

function rowOf(text: string, columns: string[], border: string): Row {
  let cells = cellsOf(text);
  const characters = [...text];
  // Where a cell holds the divider itself, only the widths tell the cells apart.
  if (cells.length > columns.length && characters.length === border.length) {
    cells = [...border.matchAll(/-+/g)].map(({ 0: dashes, index }) =>
      characters.slice(index, index + dashes.length).join(""),
    );
  }
  const isWhole = cells.length === columns.length && text.endsWith("|");
  const whole = isWhole ? cells : cells.length > columns.length ? [] : cells.slice(0, -1);
  const row: Row = new Map(whole.map((cell, index) => [columns[index] ?? "", cell.trim()]));
  return isWhole ? row : row.set(REST, "").set("payload_encoding", row.get("payload_encoding") ?? "string");
}

function tableOf(row: Row): Table {
  const message: Table = new Map();
  const properties: Table = new Map();
  const headers: Table = new Map();
  const family = (column: string): string => column.slice(0, HEADERS.length + "x-first".length);
  const filled = new Set([...row].flatMap(([column, cell]) => (cell.trim() === "" ? [] : family(column))));
  for (const [column, cell] of row) {
    const text = cell.trim();
    if (column === REST) message.set(REST, CUT_OFF);
    else if (!column.startsWith("properties")) message.set(column, text);
    else if (column.startsWith(HEADERS)) {
      // An empty cell is a header that only other messages have, or the default exchange beside its related headers.
      if (text !== "" || (column.endsWith("exchange") && filled.has(family(column)))) {
        setHeader(headers, column.slice(HEADERS.length), text);
      }
    } else if (text !== "") properties.set(column.slice("properties.".length), text);
  }
  const showsHeaders = [...row.keys()].some((column) => column.startsWith(HEADERS));
  return message.set("properties", properties.set("headers", showsHeaders ? headers : HIDDEN));
}

/** A dot is part of a header's name, except in the headers that are known to be tables. */
function setHeader(headers: Table, name: string, text: string): void {
  const path = /^(rascal|laravel)\./.test(name) ? name.split(".", 8) : [name];
  let table = headers;
  for (const key of path.slice(0, -1)) {
    const found = table.get(key);
    const inner: Table = found instanceof Map ? found : new Map();
    table.set(key, inner);
    table = inner;
  }
  const value: Value = name === "x-death" ? (readValues(text).next().value ?? CUT_OFF) : text;
  table.set(path.at(-1) ?? name, value);
}
