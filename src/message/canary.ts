import type { FieldTable } from "./field-table.js";
import { HEADER } from "./headers.js";
import { directTo, type WireMessage } from "./message.js";
import { Properties } from "./properties.js";

/** Anyone can write the header, so a consumer reports to no other queue than one with this prefix. */
export const CANARY_QUEUE_PREFIX = "lazaret.canary.";

/**
 * A canary is the one message that a replay sends ahead of its group. A Lazaret consumer reports what became of it,
 * with this as the report's `type` and the canary's id as its `correlation_id`.
 */
export type CanaryNews = "started" | "handled" | "failed" | "parked";

/** The report about a message with these headers, or `undefined` if it is no canary. */
export function canaryReport(headers: FieldTable, news: CanaryNews): WireMessage | undefined {
  const queue = headers.text(HEADER.canaryReply);
  if (!queue?.startsWith(CANARY_QUEUE_PREFIX)) return undefined;
  const id = headers.text(HEADER.canaryId);
  if (id === undefined || !/^[\w-]{1,64}$/.test(id)) return undefined;
  return {
    ...directTo(queue),
    properties: Properties.empty.with({ type: news, correlationId: id }),
    body: Buffer.alloc(0),
  };
}
