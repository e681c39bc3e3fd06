import { setImmediate } from "node:timers/promises";
import type { Place } from "../../archive/letter.js";
import type { LetterDetail } from "../../archive/read.js";
import type { Redactor } from "../../auth/caller.js";
import type { MaskedMessage } from "../../auth/mask/mask.js";
import type { Examined } from "../../message/examined.js";
import { show } from "../../message/shown.js";
import type { Selected } from "../../operations/select.js";
import { deadLetterOf } from "../../operations/store/archive.js";
import type { DeadLetter } from "../../operations/store/store.js";
import { LIMITS } from "../schemas/limits.js";
import type { ApiContent, ApiMessage, ApiMessageRow } from "../schemas/messages.js";
import { accountOf } from "./account.js";
import { headersOf, textOf } from "./headers.js";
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
    messageId: seen.view.properties.messageId ?? null,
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
  const { original, history = [], earlierId = null, laterIds = [] } = letter.detail ?? {};
  return {
    ...rowOf({ letter, examined: seen }, place),
    ...accountOf(seen.decoded, seen.view),
    ...contentOf(seen),
    exchange: seen.message.exchange,
    routingKey: seen.view.routingKey ?? seen.message.routingKey,
    original: original ? contentOf(redactor.examine(original, place.queue)) : null,
    history: history.map((event) => ({ ...event, at: iso(event.at), note: redactor.quote(event.note) })),
    links: { earlier: earlierId, later: laterIds },
  };
}

function contentOf(seen: Examined & { message: MaskedMessage }): ApiContent {
  const { body } = show(seen, LIMITS.bodyBytes);
  return {
    properties: Object.fromEntries(Object.entries(seen.view.properties).map(([name, value]) => [name, textOf(value)])),
    headers: headersOf(seen.message.properties.headers),
    body: seen.message.withheld ? { ...body, kind: "withheld", text: "", bytes: 0 } : body,
  };
}
