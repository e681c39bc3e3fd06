import { createHash } from "node:crypto";
import { readDeaths } from "../message/deaths.js";
import { HEADER, isDeliveryCountHeader } from "../message/headers.js";
import { arrivalKeyOf, type WireMessage } from "../message/message.js";

/** What a redelivery or a tail copy adds, removes or writes in another order. */
const UNSTEADY: ReadonlySet<string> = new Set([
  ...[HEADER.scanId, HEADER.arrivalKey, HEADER.removedCc, HEADER.removedUserId],
  ...["CC", "BCC", "x-death"],
]);

/**
 * Tells messages apart by what neither a redelivery nor a tail copy changes. Identical messages share one. Replay jobs
 * store it, so it must never change.
 */
export function fingerprint(message: WireMessage): string {
  const { properties, body } = message;
  const { headers } = properties;
  const { userId: _, timestamp, ...values } = properties.values();
  const deaths = readDeaths({ "x-death": headers.get("x-death") });
  const hash = createHash("sha256").update(JSON.stringify([arrivalKeyOf(message), values, Number(timestamp), deaths]));
  const steady = headers.fields.filter(({ name }) => !UNSTEADY.has(name) && !isDeliveryCountHeader(name));
  for (const { bytes } of steady.sort((a, b) => (a.name < b.name ? -1 : 1))) hash.update(bytes);
  return hash.update(body).digest().toString("latin1", 0, 12);
}

/** Remembers messages in eight bytes each, to know them again in a later pass, wherever in the queue they then are. */
export class Census {
  #keys = new BigUint64Array(1024);
  #count = 0;

  add(print: string): void {
    if (this.#count === this.#keys.length) {
      const larger = new BigUint64Array(2 * this.#count);
      larger.set(this.#keys);
      this.#keys = larger;
    }
    this.#keys[this.#count++] = keyOf(print);
  }

  /** A fresh list of those added so far. */
  roll(): Roll {
    return new Roll(this.#keys.slice(0, this.#count).sort());
  }
}

/** The messages of a census that have not been met again yet. */
export class Roll {
  readonly #sorted: BigUint64Array;
  /** At the first of some equal keys, how many of them are crossed off. */
  readonly #taken: Uint32Array;
  #left: number;

  constructor(sorted: BigUint64Array) {
    this.#sorted = sorted;
    this.#taken = new Uint32Array(sorted.length);
    this.#left = sorted.length;
  }

  get isEmpty(): boolean {
    return this.#left === 0;
  }

  /** Crosses one off. False if there was none. */
  take(print: string): boolean {
    const key = keyOf(print);
    let first = 0;
    for (let end = this.#sorted.length; first < end; ) {
      const middle = (first + end) >>> 1;
      if ((this.#sorted[middle] ?? key) < key) first = middle + 1;
      else end = middle;
    }
    const taken = this.#taken[first] ?? 0;
    if (this.#sorted[first] !== key || this.#sorted[first + taken] !== key) return false;
    this.#taken[first] = taken + 1;
    this.#left--;
    return true;
  }
}

function keyOf(print: string): bigint {
  return Buffer.from(print, "latin1").readBigUInt64BE();
}
