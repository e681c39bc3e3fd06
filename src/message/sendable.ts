import type { Copy } from "./copy.js";
import type { FieldTable } from "./field-table.js";
import { withoutHarmfulDeaths } from "./harmful-deaths.js";
import { HEADER, isOwnHeader } from "./headers.js";
import type { WireMessage } from "./message.js";
import type { Properties, PropertyValues } from "./properties.js";

/** What a connection lets its publisher send. */
export interface SendLimits {
  /** The most bytes of properties that fit in one frame. More would close the whole connection. */
  readonly propertyBytes: number;
  /** The user it logged in as, where known. Any other `user_id` would close the channel. */
  readonly user: string | undefined;
  /** Whether the broker parses a published `x-death`, and fails over an entry that is not as it writes them. */
  readonly parsesDeaths?: boolean;
}

/** Bytes kept free in a failed message's header frame, for the `x-death` that a wait queue adds. */
const HEADROOM = 1024;

/** `copy` without what the broker would refuse or act on a second time. Each removal is recorded in a header. */
export function makeSendable(copy: Copy, limits: SendLimits): WireMessage {
  let properties = withoutUnsafeProperties(copy, limits.user);
  if (limits.parsesDeaths) {
    const headers = withoutHarmfulDeaths(properties.headers, copy.purpose === "import");
    if (headers !== properties.headers) properties = properties.with({ headers });
  }
  if (copy.purpose === "failure") properties = fitFailure(properties, limits.propertyBytes);
  else if (copy.purpose === "replay") properties = fitReplay(properties, limits.propertyBytes);
  return { exchange: copy.exchange, routingKey: copy.routingKey, properties, body: copy.body };
}

function withoutUnsafeProperties({ properties, purpose }: Copy, user: string | undefined): Properties {
  const changes: PropertyValues = {};
  const records: Record<string, string | undefined> = {};

  const userId = properties.get("userId");
  if (userId !== undefined && userId !== user) {
    changes.userId = undefined;
    records[HEADER.removedUserId] = userId;
  }
  // These would send the copy to more queues, even on the default exchange.
  const cc = properties.headers.get("CC");
  if (cc !== undefined) {
    records.CC = undefined;
    records[HEADER.removedCc] = JSON.stringify([cc].flat().filter((key) => typeof key === "string"));
  }
  if (properties.headers.has("BCC")) records.BCC = undefined;

  if (purpose === "failure" || purpose === "replay") {
    // It would cut a wait short, and delete the copy in the DLQ.
    const expiration = properties.get("expiration");
    if (expiration !== undefined) {
      changes.expiration = undefined;
      records[HEADER.removedExpiration] = expiration;
    }
    // A transient message in a classic queue is gone after a restart.
    const mode = properties.get("deliveryMode");
    if (mode !== 2) {
      changes.deliveryMode = 2;
      records[HEADER.removedDeliveryMode] = String(mode ?? "unset");
    }
  }
  if (Object.keys(records).length === 0) return properties;
  return properties.with({ ...changes, headers: properties.headers.with(records) });
}

/** `text` cut to at most `bytes` of UTF-8, with an ellipsis where it was cut. */
export function cutToBytes(text: string, bytes: number): string {
  if (text.length <= bytes && Buffer.byteLength(text) <= bytes) return text;
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(Math.max(0, bytes - 3)));
  return `${text.slice(0, read)}…`;
}

function fitFailure(properties: Properties, limit: number): Properties {
  let fitted = properties;
  const shorten = (name: string, least: number): void => {
    const excess = fitted.bytes.length + HEADROOM - limit;
    const text = excess > 0 ? fitted.headers.text(name) : undefined;
    if (text === undefined) return;
    const shorter = cutToBytes(text, Math.max(least, Buffer.byteLength(text) - excess));
    fitted = fitted.with({ headers: fitted.headers.with({ [name]: shorter }) });
  };
  shorten(HEADER.errorStack, 0);
  shorten(HEADER.errorCauses, 0);
  shorten(HEADER.errorMessage, 120);
  if (fitted.bytes.length <= limit) return fitted;
  return fitted.with({ headers: withoutLargest(fitted.headers, fitted.bytes.length - limit) });
}

/** Drops the largest headers until `excess` bytes are saved, and names them in a header. */
function withoutLargest(headers: FieldTable, excess: number): FieldTable {
  const noteBytes = 300;
  const expendable = (field: { name: string; bytes: Buffer }): boolean =>
    !isOwnHeader(field.name) || field.bytes.length > 1024;
  const dropped = new Set<string>();
  let saved = -(noteBytes + HEADER.removedHeaders.length + 6);
  for (const field of headers.fields.filter(expendable).sort((a, b) => b.bytes.length - a.bytes.length)) {
    if (saved >= excess) break;
    dropped.add(field.name);
    saved += field.bytes.length;
  }
  const names = [headers.text(HEADER.removedHeaders) ?? [], ...dropped].flat().join(", ");
  return headers.without((name) => dropped.has(name)).with({ [HEADER.removedHeaders]: cutToBytes(names, noteBytes) });
}

/** If a replay's headers do not fit in a frame, drops Lazaret's own, except those that record a removal. */
function fitReplay(properties: Properties, limit: number): Properties {
  if (properties.bytes.length <= limit) return properties;
  const bookkeeping = (name: string): boolean => isOwnHeader(name) && !name.startsWith("lazaret-removed-");
  return properties.with({ headers: properties.headers.without(bookkeeping) });
}
