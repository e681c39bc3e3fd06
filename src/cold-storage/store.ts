import { createHash } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import type { ColdDestination, Unshipped } from "../archive/cold.js";
import type { StoredLetter } from "../archive/letter.js";
import { LazaretError } from "../errors.js";
import { HttpFailure, type HttpRequest, type HttpResponse, httpRequest, isTransientStatus } from "../http.js";

/**
 * The result for one letter. `held`: the store has it. `later`: try it again. `refused`: the store will not take it
 * unless something changes. `problem` quotes neither a message nor a secret.
 */
export type ShippingOutcome =
  { id: string; result: "held" } | { id: string; result: "later" | "refused"; problem: string };

/** A place that keeps copies of dead letters. */
export interface ColdStore extends ColdDestination {
  /** Where it is, in a form that is safe to show. */
  readonly name: string;
  /** The most letters in one `send`. */
  readonly batchSize: number;
  /** Letters share a batch only if this key is the same for them. */
  batchKey(letter: Unshipped): string;
  /** One outcome for each letter, or an error that holds no secret. Sending the same letters again adds no copy. */
  send(letters: readonly StoredLetter[], signal: AbortSignal): Promise<ShippingOutcome[]>;
}

/** A hash of `parts` in sixteen hex digits. It is used in stored names, so it must never change. */
export function digestOf(...parts: readonly unknown[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 16);
}

/** A hash that tells these letters from those with the same ids in another archive. */
export function digestOfLetters(letters: readonly StoredLetter[]): string {
  return digestOf(...letters.map(({ mark, archivedAt }) => [mark, archivedAt]));
}

/** A letter with the bytes that are sent to the store for it. */
export interface SerializedLetter extends StoredLetter {
  bytes: Buffer;
}

const LONGEST_STALL_MS = 10;

/**
 * Serialises each letter, yielding to the event loop now and then. A letter that cannot be serialised, as when its JSON
 * is longer than a string can be, is refused.
 */
export async function serialize(
  letters: readonly StoredLetter[],
  write: (letter: StoredLetter, index: number) => string,
): Promise<{ serialized: SerializedLetter[]; refused: ShippingOutcome[] }> {
  const serialized: SerializedLetter[] = [];
  const refused: ShippingOutcome[] = [];
  let yieldedAt = performance.now();
  for (const [index, letter] of letters.entries()) {
    try {
      serialized.push({ ...letter, bytes: Buffer.from(write(letter, index)) });
    } catch (error) {
      const { code, name } = error as NodeJS.ErrnoException;
      refused.push({ id: letter.id, result: "refused", problem: `It cannot be written as JSON (${code ?? name}).` });
    }
    if (performance.now() - yieldedAt < LONGEST_STALL_MS) continue;
    await setImmediate();
    yieldedAt = performance.now();
  }
  return { serialized, refused };
}

/** Sends `items`, splitting them in half for as long as the store says "too large". A single such item is refused. */
export async function inHalves<Item extends { id: string }>(
  items: readonly Item[],
  send: (items: readonly Item[]) => Promise<ShippingOutcome[] | "too-large">,
): Promise<ShippingOutcome[]> {
  const [first] = items;
  if (first === undefined) return [];
  const outcomes = await send(items);
  if (outcomes !== "too-large") return outcomes;
  const problem = "It is larger than the store, or a proxy before it, takes.";
  if (items.length === 1) return [{ id: first.id, result: "refused", problem }];
  const half = Math.ceil(items.length / 2);
  return [...(await inHalves(items.slice(0, half), send)), ...(await inHalves(items.slice(half), send))];
}

/** Longer than the minute for which a bulk request may wait for a shard. */
const TIMEOUT_MS = 90_000;
/** The slowest upload that is waited for: about 100 kB a second. */
const BYTES_PER_MS = 100;
const MAX_ANSWER_BYTES = 8 * 2 ** 20;

/** Sends one request to the store called `name`. Rejects with UNREACHABLE, or with the signal's reason. */
export async function requestStore(
  name: string,
  url: string,
  request: Omit<HttpRequest, "timeoutMs">,
): Promise<HttpResponse> {
  const timeoutMs = TIMEOUT_MS + 1000 * Math.floor((request.body?.length ?? 0) / BYTES_PER_MS / 1000);
  // Some firewalls refuse a request that has no user agent.
  const headers = { "user-agent": "node", ...request.headers };
  const options = { ...request, headers, timeoutMs, maxBytes: MAX_ANSWER_BYTES, useProxy: true };
  return httpRequest(url, options).catch((error: unknown) => {
    if (!(error instanceof HttpFailure)) throw error;
    throw new LazaretError("UNREACHABLE", `Cannot reach ${name}: ${error.message}. Check its address and the network.`);
  });
}

/** The error for a response that is not a success. `advice` is used if the store rejected the request itself. */
export function statusError(name: string, status: number, code: string | undefined, advice: string): LazaretError {
  const remedy = status < 400 ? "Check its address. No redirect is followed." : advice;
  const next = isTransientStatus(status) ? "It is busy or down." : remedy;
  const message = `HTTP ${status}${code ? ` (${code})` : ""} from ${name}. ${next}`;
  return new LazaretError(status === 401 || status === 403 ? "ACCESS_REFUSED" : "UNREACHABLE", message);
}
