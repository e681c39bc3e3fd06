import { setImmediate } from "node:timers/promises";
import type { Place } from "../../archive/letter.js";
import type { LetterDetail } from "../../archive/read.js";
import { versionOf } from "../../archive/versions.js";
import { asArchived, type Redactor } from "../../auth/caller.js";
import type { MaskedMessage } from "../../auth/mask/mask.js";
import { timeOrNull } from "../../message/deaths.js";
import type { Decoded, MessageView } from "../../message/decoded.js";
import type { Examined } from "../../message/examined.js";
import { explain, inOrder } from "../../message/explain.js";
import { believedOwner } from "../../message/failure.js";
import type { FieldTable } from "../../message/field-table.js";
import { decodeValue, endOfValue, MAX_NESTING, splitFields } from "../../message/field-value.js";
import { HEADER } from "../../message/headers.js";
import { shownIdOf } from "../../message/message-id.js";
import { show } from "../../message/shown.js";
import type { Selected } from "../../operations/select.js";
import { deadLetterOf } from "../../operations/store/archive.js";
import type { DeadLetter } from "../../operations/store/store.js";
import type { ApiAccount, ApiStep } from "../schemas/failure.js";
import { LIMITS } from "../schemas/limits.js";
import type { ApiContent, ApiHeader, ApiMessage, ApiMessageRow } from "../schemas/messages.js";
import { iso } from "./time.js";

const LARGE_BODY_BYTES = 65_536;

/** It empties `messages`, and lets the event loop run after a large body: a page of gzip can unpack to gigabytes. */
export async function rowsOf(messages: Selected[], place: Place): Promise<ApiMessageRow[]> {
  const rows: ApiMessageRow[] = [];
  for (let next = messages.shift(); next; next = messages.shift()) {
    rows.push(rowOf(next, place));
    if (next.examined.body.bytes.length > LARGE_BODY_BYTES) await setImmediate();
  }
  return rows;
}

function rowOf({ letter: { id = "", stored }, examined: seen }: Selected, { vhost, queue }: Place): ApiMessageRow {
  const { failure, replayCount } = seen.decoded;
  const start = (text: string | null): string | null => text?.slice(0, LIMITS.previewChars).toWellFormed() ?? null;
  return {
    id,
    vhost,
    queue,
    state: stored?.state ?? "queued",
    edited: Boolean(stored?.original),
    group: seen.group.id,
    messageId: shownIdOf(seen),
    failedAt: seen.time ?? iso(stored?.failedAt ?? null),
    archivedAt: iso(stored?.archivedAt ?? null),
    errorType: start(failure.errorType),
    errorMessage: start(failure.errorMessage),
    reason: start(failure.reason),
    failedQueue: start(failure.failedQueue),
    replayCount,
    routingKey: start(failure.originalRoutingKey) ?? seen.message.routingKey,
    bytes: seen.message.body.length,
    preview: start(seen.body.text),
  };
}

export function archivedDetailOf(detail: LetterDetail, redactor: Redactor): ApiMessage {
  return detailOf({ ...deadLetterOf(detail), detail }, detail, redactor);
}

export function detailOf(letter: DeadLetter, place: Place, redactor: Redactor): ApiMessage {
  const seen = redactor.examine(letter, place.queue);
  const { history = [], earlierId = null, laterIds = [] } = letter.detail ?? {};
  return {
    ...rowOf({ letter, examined: seen }, place),
    ...accountOf(seen.decoded, seen.view),
    ...contentOf(seen),
    exchange: seen.message.exchange,
    routingKey: seen.view.routingKey ?? seen.message.routingKey,
    original: letter.detail?.original ? contentOf(redactor.examine(asArchived(letter.detail), place.queue)) : null,
    history: history.map((event) => ({ ...event, at: iso(event.at), note: redactor.quote(event.note) })),
    version: versionOf(history),
    links: { earlier: earlierId, later: laterIds },
  };
}

export function contentOf(seen: Examined & { message: MaskedMessage }): ApiContent {
  const { body } = show(seen, LIMITS.bodyBytes);
  return {
    properties: Object.fromEntries(Object.entries(seen.view.properties).map(([name, value]) => [name, textOf(value)])),
    headers: headersOf(seen.message.properties.headers),
    body: seen.message.withheld ? { ...body, kind: "withheld", text: "", bytes: 0 } : body,
  };
}

const TYPES: Readonly<Record<string, ApiHeader["type"]>> = {
  S: "string",
  x: "bytes",
  t: "boolean",
  V: "void",
  T: "timestamp",
  A: "array",
  F: "table",
  D: "decimal",
  b: "int8",
  B: "uint8",
  s: "int16",
  u: "uint16",
  I: "int32",
  i: "uint32",
  l: "int64",
  L: "int64",
  f: "float",
  d: "double",
};

/** Every header in wire order, with what a table or an array holds right after it, one level deeper. */
export function headersOf(table: FieldTable): ApiHeader[] {
  return table.fields.flatMap(({ name, value }) => headerRows(name, value, 0));
}

function headerRows(name: string, bytes: Buffer, depth: number): ApiHeader[] {
  const type = TYPES[bytes.toString("latin1", 0, 1)] ?? "bytes";
  if ((type === "table" || type === "array") && depth < MAX_NESTING) {
    const inner = type === "table" ? splitFields(bytes.subarray(5)) : itemsOf(bytes.subarray(5));
    const rows = inner.flatMap((field) => headerRows(field.name, field.value, depth + 1));
    return [{ name, depth, type, value: null, base64: false }, ...rows];
  }
  const value = decodeValue(bytes, depth);
  if (Buffer.isBuffer(value)) return [{ name, depth, type, value: value.toString("base64"), base64: true }];
  return [{ name, depth, type, value: value === null ? null : textOf(value), base64: false }];
}

/** A value as text that no reader rounds. */
export function textOf(value: unknown): string {
  return value instanceof Date ? value.toISOString() : String(value);
}

function itemsOf(bytes: Buffer): { name: string; value: Buffer }[] {
  const items = [];
  for (let at = 0, end = 0; at < bytes.length; at = end) {
    end = endOfValue(bytes, at);
    items.push({ name: String(items.length), value: bytes.subarray(at, end) });
  }
  return items;
}

export function accountOf(decoded: Decoded, view: MessageView): ApiAccount {
  const { summary, facts, notes, advice, path } = explain(decoded, view.queue);
  return { ...decoded, summary, facts, notes, advice, journey: journeyOf(decoded, view, path) };
}

/** `path` has the explanation's sentence for each death. Only the steps that the message records are given. */
function journeyOf(decoded: Decoded, { headers, properties, queue }: MessageView, path: string[]): ApiStep[] {
  const { failure, deaths, replayCount } = decoded;
  const { failedQueue, originalExchange, originalRoutingKey, attempts, failedAt } = failure;
  const steps: ApiStep[] = [];
  const add = (kind: ApiStep["kind"], text: string, rest: Partial<ApiStep> = {}): void => {
    steps.push({ kind, text, at: null, queue: null, count: null, ...rest });
  };

  const exchange = originalExchange === "" ? "the default exchange" : `exchange "${originalExchange}"`;
  const key = originalRoutingKey === null ? "" : ` with key "${originalRoutingKey}"`;
  add("published", `Published${originalExchange === null ? "" : ` to ${exchange}`}${key}.`, {
    at: timeOrNull(properties.timestamp),
  });
  if (replayCount > 0) {
    add("replayed", "Replayed after an earlier failure.", {
      at: timeOrNull(headers[HEADER.replayedAt]),
      count: replayCount,
    });
  }
  const error = [failure.errorType, failure.errorMessage].filter(Boolean).join(": ");
  if (error !== "" && attempts !== null && attempts > 1) {
    const at = believedOwner(headers) === null ? null : timeOrNull(headers[HEADER.firstFailedAt]);
    add("attempted", "Failed, and was tried again.", { at, queue: failedQueue, count: attempts - 1 });
  }
  inOrder(deaths).forEach(({ queue, reason, time, count }, index) => {
    const isWait = reason === "expired" && queue !== failedQueue;
    add(isWait ? "waited" : "died", path[index] ?? "", { at: time, queue, count });
  });
  if (error !== "") add("failed", error, { at: failedAt, queue: failedQueue, count: 1 });
  if (queue !== null) add("parked", `Parked in "${queue}".`, { queue });
  return steps;
}
