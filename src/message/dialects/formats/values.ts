import { isTable, timeOrNull } from "../../deaths.js";
import { readCount } from "../../headers.js";
import { type MessageView, REPLAY_EXCHANGE_PREFIX } from "../../message.js";

/** Error text for people. A framework that cuts it by bytes can leave invalid UTF-8, which arrives as a Buffer. */
export function proseOrNull(value: unknown): string | null {
  return typeof value === "string" ? value : Buffer.isBuffer(value) ? value.toString() : null;
}

/** Text that could name a queue. */
export function nameOrNull(value: unknown): string | null {
  return typeof value === "string" && value !== "" && Buffer.byteLength(value) <= 255 ? value : null;
}

/** The attempts made, from a count of the retries among them. */
export function attemptsAfter(retries: unknown): number | null {
  const count = readCount(retries);
  return count > 0 || retries === 0 || retries === "0" ? count + 1 : null;
}

export function timeFromMilliseconds(value: unknown): string | null {
  return timeOrNull(typeof value === "string" && /^\d{1,15}$/.test(value) ? new Date(Number(value)) : null);
}

/** A member of a nested table, whatever `table` really is. */
export function memberOf(table: unknown, name: string): unknown {
  return isTable(table) && Object.hasOwn(table, name) ? table[name] : undefined;
}

/** The last segment of a URI's path, unescaped. */
export function lastSegment(uri: unknown): string | null {
  if (typeof uri !== "string") return null;
  const path = uri.split("?", 1)[0] ?? "";
  try {
    return nameOrNull(decodeURIComponent(path.slice(path.lastIndexOf("/") + 1)));
  } catch {
    return null;
  }
}

/** The work queue, where the message's queue or exchange is named after it with `suffix`. */
export function queueBefore(suffix: string, { queue, exchange }: MessageView): string | null {
  const name = [exchange, queue].find((found) => found?.endsWith(suffix) && !found.startsWith(REPLAY_EXCHANGE_PREFIX));
  return nameOrNull(name?.slice(0, -suffix.length));
}
