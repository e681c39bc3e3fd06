import type { StoredLetter } from "../archive/letter.js";
import type { Examined } from "../message/examined.js";
import { readable } from "../message/export/readable.js";
import { cutToBytes } from "../message/sendable.js";
import { digestOfLetters } from "./store.js";

/** Lucene refuses a term of over 32,766 bytes, and with it the document. */
const KEYWORD = { type: "keyword", ignore_above: 1024 } as const;
const TEXT = { type: "text" } as const;

/** No name from a message is ever a field's name, and no value from one is parsed as a number or a date. */
export const MAPPINGS = {
  dynamic: false,
  properties: {
    "@timestamp": { type: "date" },
    archivedAt: { type: "date" },
    id: KEYWORD,
    earlierId: KEYWORD,
    vhost: KEYWORD,
    queue: KEYWORD,
    group: KEYWORD,
    dialect: KEYWORD,
    failedQueue: KEYWORD,
    reason: KEYWORD,
    errorType: KEYWORD,
    errorPattern: KEYWORD,
    host: KEYWORD,
    errorMessage: TEXT,
    errorStack: TEXT,
    attempts: { type: "long" },
    replayCount: { type: "long" },
    exchange: KEYWORD,
    routingKey: KEYWORD,
    messageId: KEYWORD,
    correlationId: KEYWORD,
    type: KEYWORD,
    appId: KEYWORD,
    contentType: KEYWORD,
    headers: { ...TEXT, fields: { keyword: KEYWORD } },
    body: TEXT,
    bodyBytes: { type: "long" },
    truncated: { type: "boolean" },
  },
} as const;

type SearchDocument = Record<keyof typeof MAPPINGS.properties, string | string[] | number | boolean | null>;

const MAX_BYTES = { body: 128 * 1024, error: 16 * 1024, other: 1024 };
const MAX_HEADERS = 200;

/** Stays the same on a retry, and differs from the id of any letter in another archive. */
export function documentId(letter: StoredLetter): string {
  return `${letter.id}-${digestOfLetters([letter])}`;
}

/** The search document for a letter. All message content is taken from `seen`, the masked copy. */
export function documentOf(letter: StoredLetter, seen: Examined): SearchDocument {
  const { view, decoded, group } = seen;
  const { failure } = decoded;
  const entries = Object.entries(seen.message.properties.headers.toObject());
  let truncated = entries.length > MAX_HEADERS;
  const cut = (text: string, bytes = MAX_BYTES.other): string => {
    const short = cutToBytes(text, bytes);
    truncated ||= short !== text;
    return short.toWellFormed();
  };
  const text = (value: unknown, bytes?: number): string | null =>
    typeof value === "string" ? cut(value, bytes) : null;
  const count = (value: number | null): number | null => (Number.isSafeInteger(value) ? value : null);
  const { messageId, correlationId, type, appId, contentType } = view.properties;
  const document = {
    "@timestamp": new Date(letter.failedAt).toISOString(),
    archivedAt: new Date(letter.archivedAt).toISOString(),
    id: letter.id,
    earlierId: letter.earlierId,
    vhost: letter.vhost,
    queue: letter.queue,
    group: group.id,
    dialect: decoded.dialect,
    failedQueue: text(failure.failedQueue),
    reason: text(failure.reason),
    errorType: text(failure.errorType),
    errorPattern: text(group.pattern),
    errorMessage: text(failure.errorMessage, MAX_BYTES.error),
    errorStack: text(failure.errorStack, MAX_BYTES.error),
    host: text(failure.host),
    attempts: count(failure.attempts),
    replayCount: count(decoded.replayCount),
    exchange: text(failure.originalExchange ?? view.exchange),
    routingKey: text(failure.originalRoutingKey ?? view.routingKey),
    messageId: text(messageId),
    correlationId: text(correlationId),
    type: text(type),
    appId: text(appId),
    contentType: text(contentType),
    headers: entries.slice(0, MAX_HEADERS).map(([name, value]) => {
      const shown = readable(value);
      return cut(`${name}=${typeof shown === "string" ? shown : JSON.stringify(shown)}`);
    }),
    body: text(seen.body.text, MAX_BYTES.body),
    bodyBytes: (letter.original ?? letter.message).body.length,
  };
  return { ...document, truncated };
}
