import { setTimeout as sleep } from "node:timers/promises";

/** Waits for `work`, but no longer than `ms`. True if it finished in time; its failure is passed on. */
export async function within(ms: number, work: Promise<unknown>): Promise<boolean> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<boolean>((resolve) => {
    timer = setTimeout(resolve, Math.max(0, ms), false);
  });
  try {
    return await Promise.race([work.then(() => true), late]);
  } finally {
    clearTimeout(timer);
  }
}

/** Waits `ms`, or until `signal` is aborted. Never fails. */
export async function pause(ms: number, signal?: AbortSignal): Promise<void> {
  await sleep(ms, undefined, { signal }).catch(() => {});
}

/** The wait before try number `failures + 1`: doubling from 100 ms up to `maxMs`, less a random part of up to half. */
export function backoff(failures: number, maxMs: number, random: () => number = Math.random): number {
  return Math.min(maxMs, 100 * 2 ** failures) * (1 - random() / 2);
}

/** Lets code wait until some state, which other code changes and then announces, meets a condition. */
export class Condition {
  readonly #waiters = new Set<() => void>();

  /** Announces that the state changed. */
  notify(): void {
    if (this.#waiters.size > 0) for (const check of [...this.#waiters]) check();
  }

  /** True as soon as `met()` is, or false once `ms` have passed. */
  until(met: () => boolean, ms?: number): Promise<boolean> {
    if (met()) return Promise.resolve(true);
    return new Promise((resolve) => {
      const finish = (result: boolean): void => {
        clearTimeout(timer);
        this.#waiters.delete(check);
        resolve(result);
      };
      const check = (): void => {
        if (met()) finish(true);
      };
      const timer = ms === undefined ? undefined : setTimeout(finish, Math.max(0, ms), false);
      this.#waiters.add(check);
    });
  }
}

/** `work`, unless `signal` aborts first: then it fails with the signal's reason, and `work` goes on unheard. */
export function unlessAborted<T>(signal: AbortSignal, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort, { once: true });
    void work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

const SLICE = 100;

/** Starts `work` on each slice, and lets the sockets run in between: the broker works on one while we make the next. */
export async function mapInSlices<Item, Result>(
  items: readonly Item[],
  work: (slice: readonly Item[]) => Promise<Result[]>,
): Promise<Result[]> {
  const slices: Promise<Result[]>[] = [];
  for (let at = 0; at < items.length; at += SLICE) {
    if (at > 0) await new Promise(setImmediate);
    const slice = work(items.slice(at, at + SLICE));
    // A failure is thrown below, and must not count as unhandled until then.
    slice.catch(() => {});
    slices.push(slice);
  }
  return (await Promise.all(slices)).flat();
}
