import { setImmediate } from "node:timers/promises";
import type { StoredLetter } from "../archive/letter.js";
import type { ShippingOutcome } from "./store.js";

/** A letter in the form in which a store takes it. */
export interface Packed {
  letter: StoredLetter;
  bytes: Buffer;
}

const LONGEST_STALL_MS = 10;

/** Writes each letter out, letting the event loop run. One that cannot be, as it outgrows a string, is refused. */
export async function pack(
  letters: readonly StoredLetter[],
  write: (letter: StoredLetter, index: number) => string,
): Promise<{ packed: Packed[]; refused: ShippingOutcome[] }> {
  const packed: Packed[] = [];
  const refused: ShippingOutcome[] = [];
  let breathed = performance.now();
  for (const [index, letter] of letters.entries()) {
    try {
      packed.push({ letter, bytes: Buffer.from(write(letter, index)) });
    } catch (error) {
      const { code, name } = error as NodeJS.ErrnoException;
      refused.push({ id: letter.id, result: "refused", problem: `It cannot be written as JSON (${code ?? name}).` });
    }
    if (performance.now() - breathed < LONGEST_STALL_MS) continue;
    await setImmediate();
    breathed = performance.now();
  }
  return { packed, refused };
}

/** Sends `items`, and each half apart wherever that is too large. One that is too large alone is refused. */
export async function inHalves<Item>(
  items: readonly Item[],
  idOf: (item: Item) => string,
  send: (items: readonly Item[]) => Promise<ShippingOutcome[] | "too-large">,
): Promise<ShippingOutcome[]> {
  const [first] = items;
  if (first === undefined) return [];
  const outcomes = await send(items);
  if (outcomes !== "too-large") return outcomes;
  if (items.length === 1) {
    return [
      { id: idOf(first), result: "refused", problem: "It is larger than the store, or a proxy before it, takes." },
    ];
  }
  const half = Math.ceil(items.length / 2);
  return [...(await inHalves(items.slice(0, half), idOf, send)), ...(await inHalves(items.slice(half), idOf, send))];
}
