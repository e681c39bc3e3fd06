import { setImmediate } from "node:timers/promises";
import type { Examined } from "../message/examined.js";
import type { ScanOptions } from "../queue/scan.js";
import type { Letter } from "../queue/source.js";
import type { DeadLetter, Range, Readable } from "./store/store.js";

/** Decides which messages of a store are selected. */
export interface Filter<Message extends Letter = DeadLetter> {
  /** The most messages to select. */
  readonly limit?: number;
  readonly range?: Range;
  /** Asked once for each message, in order. Gives the message as the caller may see it, if it is selected. */
  match(letter: Message): Examined | undefined;
  /** Gives warnings at the end. After a whole reading that selected nothing, it may fail with INVALID_INPUT. */
  conclude?(isWhole: boolean): string[];
}

export interface Selected<Message extends Letter = DeadLetter> {
  letter: Message;
  examined: Examined;
}

export interface Progress {
  done: number;
  total: number;
  /** The queue that has no room just now. */
  waitingFor?: string;
  /** What is counted, where it is not messages. */
  detail?: string;
}

/** What every operation takes to be stopped and to tell how far it is. */
export interface Controls {
  /** Stops at the next safe point. The report then says what was done. */
  signal?: AbortSignal;
  onProgress?(progress: Progress): void;
}

export interface SelectOptions extends Controls, ScanOptions {
  /** Gives each batch back before it is filtered, so that a message near its delivery limit waits for no slow caller. */
  readOnly?: boolean;
  /** Awaited before each batch. Gives the most messages to read at once, or 0 to stop. */
  batchSize?(total: number): Promise<number>;
  /** Awaited before the messages that are still held go back to the store, also after an error. */
  beforeClose?(hasFailed: boolean): Promise<void>;
}

/** A reading that is under way. */
export interface Reading {
  scanned: number;
  /** Gives selected messages back at once, and not at the end. */
  leave(letters: readonly Letter[]): Promise<void>;
}

export interface SelectResult {
  /** How many messages could be read at the start. */
  total: number;
  /** How many more the store is known to have had, such as those that a consumer holds. */
  outOfReach: number;
  scanned: number;
  selected: number;
  /** Why the reading ended before it had seen all that it should, if it did. */
  stopped: string | null;
  warnings: string[];
}

const LONGEST_STALL_MS = 10;

/**
 * Reads a store in batches, hands the selected messages of each to `take`, and leaves the others in the store.
 * Whatever `take` does not remove stays there too. It is the one loop by which messages are read.
 */
export async function select<Message extends Letter>(
  store: Readable<Message>,
  filter: Filter<Message>,
  options: SelectOptions,
  take: (batch: Selected<Message>[], reading: Reading) => void | Promise<void>,
): Promise<SelectResult> {
  const { limit = Number.POSITIVE_INFINITY, range = {} } = filter;
  const { signal, readOnly } = options;
  const source = await store.open(range, options);
  const { total, outOfReach = 0 } = source;
  let [scanned, selected] = [0, 0];
  let [isExhausted, hasFailed] = [false, false];
  try {
    while (selected < limit && scanned < total && !signal?.aborted) {
      const most = (await options.batchSize?.(total)) ?? Number.POSITIVE_INFINITY;
      if (most === 0 || signal?.aborted) break;
      // Batches grow with the number passed over, or a filter with a small limit would read one message at a time.
      const letters = await source.next(Math.min(most, Math.max(limit - selected, scanned - selected)));
      isExhausted = letters.length === 0 && !signal?.aborted;
      if (letters.length === 0) break;
      if (readOnly) await source.leave(letters);
      const { batch, tested } = await matchBatch(letters, filter, limit - selected, signal);
      scanned += tested;
      selected += batch.length;
      const unselected = new Set(readOnly ? [] : letters);
      for (const { letter } of batch) unselected.delete(letter);
      await source.leave([...unselected]);
      await take(batch, { scanned, leave: (staying) => source.leave(staying) });
      options.onProgress?.({ done: scanned, total });
    }
  } catch (error) {
    hasFailed = !signal?.aborted || error !== signal.reason;
    if (hasFailed) throw error;
  } finally {
    await Promise.resolve(options.beforeClose?.(hasFailed)).finally(() => source.close());
  }
  store.checkConnected?.();
  const early = scanned >= total || isExhausted ? null : `Stopped after ${scanned} of ${total} messages.`;
  const stopped = selected >= limit ? null : (source.shortfall ?? early);
  const hints = selected === 0 && stopped === null ? await store.explainEmpty?.(range) : undefined;
  const warnings = [...(hints ?? []), ...(filter.conclude?.(stopped === null) ?? [])];
  return { total, outOfReach, scanned, selected, stopped, warnings };
}

/** Tests letters until `wanted` are selected or the signal aborts, and lets the event loop run in between. */
async function matchBatch<Message extends Letter>(
  letters: readonly Message[],
  filter: Filter<Message>,
  wanted: number,
  signal: AbortSignal | undefined,
): Promise<{ batch: Selected<Message>[]; tested: number }> {
  const batch: Selected<Message>[] = [];
  let tested = 0;
  let yieldedAt = performance.now();
  for (const letter of letters) {
    const examined = filter.match(letter);
    tested++;
    if (examined && batch.push({ letter, examined }) >= wanted) break;
    if (performance.now() - yieldedAt < LONGEST_STALL_MS) continue;
    await setImmediate();
    if (signal?.aborted) break;
    yieldedAt = performance.now();
  }
  return { batch, tested };
}
