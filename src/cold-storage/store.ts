import { createHash } from "node:crypto";
import type { ColdDestination, Unshipped } from "../archive/cold.js";
import type { StoredLetter } from "../archive/letter.js";

/**
 * What became of one letter. `later`: the store did not take it this time. `refused`: it never will, as things are.
 * A problem quotes neither a message nor a secret.
 */
export type ShippingOutcome =
  { id: string; result: "held" } | { id: string; result: "later" | "refused"; problem: string };

/** A place that keeps copies of dead letters. */
export interface ColdStore extends ColdDestination {
  /** Where it is, in a form that is safe to show. */
  readonly name: string;
  /** The most letters in one `send`. */
  readonly parcelSize: number;
  /** Letters are sent together only where this is the same. */
  parcelOf(letter: Unshipped): string;
  /** One outcome for each letter, or an error that holds no secret. Sending the same letters again adds no copy. */
  send(letters: readonly StoredLetter[], signal: AbortSignal): Promise<ShippingOutcome[]>;
}

/** Sixteen hex digits that stand for `parts`. Stored names are made of these, so it must never change. */
export function digestOf(...parts: readonly unknown[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 16);
}

/** Tells a letter from one with the same id in another archive. */
export function digestOfLetters(letters: readonly StoredLetter[]): string {
  return digestOf(...letters.map(({ mark, archivedAt }) => [mark, archivedAt]));
}
