export const MAX_FAILURES = 10;
export const WINDOW_MS = 60_000;
const MAX_ADDRESSES = 10_000;

/** Counts the wrong tokens from each address, in a window that starts at the first. */
export class Throttle {
  readonly #windows = new Map<string, { failures: number; endsAt: number }>();

  /** How many milliseconds the address has to wait, or 0. */
  waitOf(address: string, now: number): number {
    const window = this.#windows.get(address);
    return window && window.failures >= MAX_FAILURES ? Math.max(0, window.endsAt - now) : 0;
  }

  failed(address: string, now: number): void {
    for (const [oldest, { endsAt }] of this.#windows) {
      if (endsAt > now && this.#windows.size < MAX_ADDRESSES) break;
      this.#windows.delete(oldest);
    }
    const window = this.#windows.get(address) ?? { failures: 0, endsAt: now + WINDOW_MS };
    window.failures++;
    this.#windows.set(address, window);
  }
}
