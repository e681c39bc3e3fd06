import { HEADER, isDeathHeader, isDeliveryCountHeader, isOwnHeader } from "../message/headers.js";
import type { Shown, ShownBody } from "../message/shown.js";
import type { ShownHistory } from "../operations/shown.js";
import { figure } from "./figures.js";
import { printable } from "./printable.js";

const LABEL_WIDTH = 13;
const BRIEF = { characters: 300, causes: 5, stackLines: 4, bodyLines: 12, hexRows: 4 };
const HEX_ROW = 16;

/** A dead letter for the terminal. Every line of its content is indented, so none can pose as ours. */
export function messageText(message: Shown, full: boolean): string {
  const { failure, headers, body, replayCount, dialect } = message;
  const brief = (text: string): string =>
    full || text.length <= BRIEF.characters ? text : `${text.slice(0, BRIEF.characters)}…`;
  const pairs = (entries: [string, unknown][]): string[] =>
    entries.map(([name, value]) => brief(`${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`));
  const explained = (name: string): boolean => isOwnHeader(name) || isDeathHeader(name) || isDeliveryCountHeader(name);

  const circumstances = [
    failure.failedQueue ?? "an unknown queue",
    failure.reason,
    failure.attempts && `attempt ${failure.attempts}`,
    failure.failedAt,
    failure.host && `on ${failure.host}`,
    replayCount > 0 && `replays: ${replayCount}`,
    dialect && `recorded by ${dialect}`,
  ];
  const error = [failure.errorType, failure.errorMessage].filter(Boolean).join(": ");
  const stack = failure.errorStack?.split(/\r?\n/).filter((line) => full || !(error && line.includes(error))) ?? [];
  // These headers may be left over from an earlier failure than the one shown.
  const isOurError = failure.errorType === headers[HEADER.errorType] && dialect === null;
  const errorLines = (name: string): string[] => {
    const text = headers[name];
    return isOurError && typeof text === "string" ? head(text.split(/\r?\n/), full ? Infinity : BRIEF.causes) : [];
  };
  const { originalExchange: exchange, originalRoutingKey: key } = failure;
  const rows: [string, string[]][] = [
    ["Failed in", [brief(circumstances.filter(Boolean).join(", "))]],
    ["Error", error ? [brief(error)] : []],
    ["Code", errorLines(HEADER.errorCode).map(brief)],
    ["Caused by", errorLines(HEADER.errorCauses).map(brief)],
    ["Stack", head(stack, full ? Infinity : BRIEF.stackLines).map((line) => brief(line.trim()))],
    ["Sent to", key === null ? [] : [brief(`${exchangeText(exchange)} with key "${key}"`)]],
    ["Properties", pairs(Object.entries(message.properties).filter(([name]) => name !== "messageId"))],
    ["Headers", pairs(Object.entries(headers).filter(([name]) => full || !explained(name)))],
    ["Body", [bodyTitle(body), ...(body.problem ? [body.problem] : []), ...bodyLines(body, full)]],
    ["Note", message.notes.map(brief)],
  ];
  const lines = rows.flatMap(([label, values]) =>
    values.map((value, i) => `  ${(i === 0 ? label : "").padEnd(LABEL_WIDTH - 2)}${value}`),
  );
  return [`Message ${message.messageId ?? "without an id"} (group ${message.group})`, ...lines]
    .map(printable)
    .join("\n");
}

function exchangeText(exchange: string | null): string {
  if (exchange === null) return "an unknown exchange";
  return exchange === "" ? "the default exchange" : `exchange "${exchange}"`;
}

function bodyTitle({ kind, bytes, gzip, cut, schema, charset }: ShownBody): string {
  const size = `${figure(bytes)} ${bytes === 1 ? "byte" : "bytes"}`;
  const source = schema ?? charset;
  const what = `${kind === "json" ? "JSON" : kind}${source ? ` decoded from ${source}` : ""}`;
  return `${what}, ${size}${gzip ? " of gzip, unpacked" : ""}${cut ? ", cut short" : ""}`;
}

function bodyLines({ kind, text }: ShownBody, full: boolean): string[] {
  if (kind !== "binary") return head(text === "" ? [] : text.split(/\r?\n/), full ? Infinity : BRIEF.bodyLines);
  const bytes = Buffer.from(text, "base64");
  const rows = Array.from({ length: Math.ceil(bytes.length / HEX_ROW) }, (_, row) => {
    const part = bytes.subarray(row * HEX_ROW, (row + 1) * HEX_ROW);
    const hex = part.toString("hex").replace(/../g, "$& ");
    return `${hex.padEnd(3 * HEX_ROW)} ${part.toString("latin1").replace(/[^ -~]/g, ".")}`;
  });
  return head(rows, full ? Infinity : BRIEF.hexRows);
}

function head(lines: string[], most: number): string[] {
  return lines.length > most ? [...lines.slice(0, most), "…"] : lines;
}

/** What the archive adds to a message, as lines to go below it. */
export function historyText({ id, state, earlierId, history }: ShownHistory): string {
  const events = history.map(({ at, kind, actor, actionId, note }) =>
    [at, kind, actor && `by ${actor} (action ${actionId})`, note].filter(Boolean).join(" "),
  );
  return [
    `  Archived   as letter ${id}, ${state}${earlierId === null ? "" : `, a replay of letter ${earlierId}`}`,
    ...events.map((event, index) => `  ${(index === 0 ? "History" : "").padEnd(11)}${event}`),
  ]
    .map(printable)
    .join("\n");
}
