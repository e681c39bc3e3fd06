/** How many tags share one small integer. */
const BLOCK = 30;

/** A channel's unsettled delivery tags, as bits: a scan can hold a million. */
export class Tags {
  size = 0;
  /** A bit set for each block of tags, lowest block first. Empty blocks are removed. */
  #blocks = new Map<number, number>();
  #highestBlock = 0;

  has(tag: number): boolean {
    return ((this.#blocks.get(blockOf(tag)) ?? 0) & bitOf(tag)) !== 0;
  }

  /** `tag` must be new. */
  add(tag: number): void {
    const block = blockOf(tag);
    const bits = this.#blocks.get(block);
    this.#blocks.set(block, (bits ?? 0) | bitOf(tag));
    this.size++;
    if (block >= this.#highestBlock) this.#highestBlock = block;
    // The answer to a `get` comes through a promise, so a later delivery can pass it.
    else if (bits === undefined) this.#blocks = new Map([...this.#blocks].sort(([a], [b]) => a - b));
  }

  /** False if it was not there. */
  delete(tag: number): boolean {
    const block = blockOf(tag);
    const bits = this.#blocks.get(block) ?? 0;
    const rest = bits & ~bitOf(tag);
    if (rest === bits) return false;
    if (rest === 0) this.#blocks.delete(block);
    else this.#blocks.set(block, rest);
    this.size--;
    return true;
  }

  /** Lowest first. */
  *[Symbol.iterator](): Generator<number> {
    for (const [block, bits] of this.#blocks) {
      for (let bit = 0; bit < BLOCK; bit++) if (bits & (1 << bit)) yield block * BLOCK + bit;
    }
  }
}

function blockOf(tag: number): number {
  return Math.floor(tag / BLOCK);
}

function bitOf(tag: number): number {
  return 1 << (tag % BLOCK);
}
