import { setImmediate } from "node:timers/promises";
import type { LetterDetail } from "../../archive/read.js";
import type { Redactor } from "../../auth/redactor.js";
import { show } from "../../message/shown.js";
import { LIMITS } from "../schemas/limits.js";
import type { ApiContent, ApiMessage, ApiMessageRow } from "../schemas/messages.js";
import type { Entry } from "../shelves/shelf.js";
import { accountOf } from "./account.js";
import { headersOf, textOf } from "./headers.js";
import { iso } from "./time.js";

const LARGE_BODY_BYTES = 65_536;

/** It empties `entries`, and lets the event loop run after a large body: a page of gzip can unpack to gigabytes. */
export async function rowsOf(entries: Entry[]): Promise<ApiMessageRow[]> {
  const rows: ApiMessageRow[] = [];
  for (let entry = entries.shift(); entry; entry = entries.shift()) {
    rows.push(rowOf(entry));
    if (entry.seen.body.bytes.length > LARGE_BODY_BYTES) await setImmediate();
  }
  return rows;
}

function rowOf({ id, vhost, queue, seen, stored }: Entry): ApiMessageRow {
  const { failure, replayCount } = seen.decoded;
  const start = (text: string | null): string | null => text?.slice(0, LIMITS.previewChars).toWellFormed() ?? null;
  return {
    ...{ id, vhost, queue, state: stored?.state ?? "queued", edited: stored?.edited ?? false, group: seen.group.id },
    messageId: seen.view.properties.messageId ?? null,
    failedAt: seen.time ?? iso(stored?.failedAt ?? null),
    archivedAt: iso(stored?.archivedAt ?? null),
    ...{ errorType: start(failure.errorType), errorMessage: start(failure.errorMessage) },
    ...{ reason: start(failure.reason), failedQueue: start(failure.failedQueue), replayCount },
    routingKey: start(failure.originalRoutingKey) ?? seen.message.routingKey,
    bytes: seen.message.body.length,
    preview: start(seen.body.text),
  };
}

/** `letter` is absent for a message that is still in the broker. */
export function detailOf(entry: Entry, lens: Redactor, letter?: LetterDetail): ApiMessage {
  const { seen } = entry;
  const original = letter?.original ? contentOf(lens.examine(letter.original, entry.queue)) : null;
  return {
    ...rowOf(entry),
    ...accountOf(seen.decoded, seen.view),
    ...contentOf(seen),
    exchange: seen.message.exchange,
    routingKey: seen.view.routingKey ?? seen.message.routingKey,
    original,
    history: (letter?.history ?? []).map((event) => ({ ...event, at: iso(event.at), note: lens.quote(event.note) })),
    links: { earlier: letter?.earlierId ?? null, later: letter?.laterIds ?? [] },
  };
}

function contentOf(seen: Entry["seen"]): ApiContent {
  const { body } = show(seen, LIMITS.bodyBytes);
  return {
    properties: Object.fromEntries(Object.entries(seen.view.properties).map(([name, value]) => [name, textOf(value)])),
    headers: headersOf(seen.message.properties.headers),
    body: seen.message.withheld ? { ...body, kind: "withheld", text: "", bytes: 0 } : body,
  };
}
