import { createHash, hash } from "node:crypto";
import { Delivery } from "../amqp/delivery.js";
import { readDeaths } from "../message/deaths.js";
import { HEADER, isDeliveryCountHeader } from "../message/headers.js";
import { arrivalKeyOf, type WireMessage } from "../message/message.js";

/** The headers that a redelivery or a tail copy adds, removes or writes in another order. */
const CHANGING_HEADERS: ReadonlySet<string> = new Set([
  HEADER.scanId,
  HEADER.arrivalKey,
  HEADER.removedCc,
  HEADER.removedUserId,
  "CC",
  "BCC",
  "x-death",
]);
const LEFT_OUT = { userId: undefined, timestamp: undefined };
/** Hex digits. Jobs store fingerprints, and the length tells which version a stored one is. */
const LENGTH = { version1: 24, version2: 16 };

/** A small message's parts are joined here, which costs less than hashing them one by one. */
const joined = Buffer.allocUnsafeSlow(32_768);

/** Identifies a message in its queue by what neither a redelivery nor a tail copy changes. Identical messages share one. */
export function fingerprint(message: WireMessage): string {
  if (!(message instanceof Delivery)) return computeFingerprint(message);
  message.fingerprint ??= computeFingerprint(message);
  return message.fingerprint;
}

function computeFingerprint(message: WireMessage): string {
  const { properties } = message;
  const { headers } = properties;
  // A tail copy moves these two into headers of ours.
  const userId = properties.get("userId") ?? headers.text(HEADER.removedUserId);
  const cc = headers.has("CC")
    ? JSON.stringify([headers.get("CC")].flat().filter((key) => typeof key === "string"))
    : headers.text(HEADER.removedCc);
  const added = userId === undefined && cc === undefined ? "[null,null]" : JSON.stringify([userId, cc]);
  return hashOf(message, added).slice(0, LENGTH.version2);
}

/**
 * Without `added` this is version 1, which leaves out `user_id` and `CC`. Stored jobs depend on every byte that is
 * hashed.
 */
function hashOf(message: WireMessage, added = ""): string {
  const { properties, body } = message;
  const { headers } = properties;
  const values = properties.values();
  const time = Number(values.timestamp);
  const others = values.userId === undefined && values.timestamp === undefined ? values : { ...values, ...LEFT_OUT };
  const deaths = readDeaths({ "x-death": headers.get("x-death") });
  const opening = JSON.stringify([arrivalKeyOf(message), others, time, deaths]);
  const steady = headers.sorted(isSteady, (a, b) => a.name < b.name);
  // A UTF-16 unit takes at most three bytes.
  if (3 * (opening.length + added.length) + headers.size + body.length > joined.length) {
    const sum = createHash("sha256").update(opening);
    for (const { bytes } of steady) sum.update(bytes);
    return sum.update(body).update(added).digest("hex");
  }
  let end = joined.write(opening);
  for (const field of steady) end = field.copyTo(joined, end);
  joined.set(body, end);
  end += body.length;
  end += joined.write(added, end);
  return hash("sha256", joined.subarray(0, end));
}

function isSteady(header: string): boolean {
  return !CHANGING_HEADERS.has(header) && !isDeliveryCountHeader(header);
}

/**
 * Remembers messages in 16 bytes each, to recognise them in a later scan, wherever in the queue they then are.
 * A message that was added three times can be taken three times. Add all of them before taking the first.
 */
export class FingerprintSet {
  /** The first 64 bits of each fingerprint, as two numbers. */
  #keys = new Uint32Array(2048);
  #added = 0;
  #taken = 0;
  #isVersion1 = false;
  /** A hash table with chaining: the first entry of each bucket, and the next of each entry. -1 ends a chain. */
  #table: { first: Int32Array; next: Int32Array } | undefined;

  get size(): number {
    return this.#added - this.#taken;
  }

  add(print: string): void {
    if (2 * this.#added === this.#keys.length) {
      const larger = new Uint32Array(2 * this.#keys.length);
      larger.set(this.#keys);
      this.#keys = larger;
    }
    const [high, low] = keyOf(print);
    this.#keys[2 * this.#added] = high;
    this.#keys[2 * this.#added + 1] = low;
    this.#added++;
    this.#isVersion1 = print.length === LENGTH.version1;
  }

  /** Removes the message's earliest entry if `accepts` agrees, and gives the number of entries that were added before it. */
  take(message: WireMessage, accepts?: (index: number) => boolean): number | undefined {
    if (this.size === 0) return undefined;
    this.#table ??= this.#buildTable();
    const { first, next } = this.#table;
    const [high, low] = keyOf(this.#isVersion1 ? hashOf(message) : fingerprint(message));
    const bucket = low % first.length;
    for (let before = -1, at = first[bucket] ?? -1; at >= 0; before = at, at = next[at] ?? -1) {
      if (this.#keys[2 * at] !== high || this.#keys[2 * at + 1] !== low) continue;
      if (accepts?.(at) === false) return undefined;
      if (before < 0) first[bucket] = next[at] ?? -1;
      else next[before] = next[at] ?? -1;
      this.#taken++;
      return at;
    }
    return undefined;
  }

  #buildTable(): { first: Int32Array; next: Int32Array } {
    const first = new Int32Array(this.#added).fill(-1);
    const next = new Int32Array(this.#added);
    for (let at = this.#added - 1; at >= 0; at--) {
      const bucket = (this.#keys[2 * at + 1] ?? 0) % first.length;
      next[at] = first[bucket] ?? -1;
      first[bucket] = at;
    }
    return { first, next };
  }
}

function keyOf(print: string): [number, number] {
  return [Number.parseInt(print.slice(0, 8), 16), Number.parseInt(print.slice(8, 16), 16)];
}
