import { setImmediate } from "node:timers/promises";
import type { Examined } from "../message/examined.js";
import type { ScanOptions } from "../queue/scan.js";
import type { Letter } from "../queue/source.js";
import type { DeadLetter, Range, Readable } from "./store/store.js";

/** Decides which messages of a store are selected. */
export interface Filter<Message extends Letter = DeadLetter> {
  /** The most messages to select. */
  readonly limit?: number | undefined;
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

export interface BatchSize {
  /** The most messages to select at once. 0 stops the reading. */
  selected: number;
  /** The most to read at once while none is being selected. Those that then are selected wait for later batches. */
  read: number;
}

export interface SelectOptions extends Controls, ScanOptions {
  /**
   * Gives each batch back before it is filtered, so that a message near its delivery limit waits for no slow caller.
   * Where all of a live queue is wanted, the next batch is read and given back meanwhile.
   */
  readOnly?: boolean;
  /** For a slow taker. Awaited before each batch, with how many messages have been read and wait to be tested. */
  batchSize?(total: number, waiting: number): Promise<BatchSize>;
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

const ANY_SIZE: BatchSize = { selected: Number.POSITIVE_INFINITY, read: Number.POSITIVE_INFINITY };
/** Short, since each of the requests for the next batch waits for a turn of the event loop. */
const LONGEST_STALL_MS = 1;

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
  let [scanned, selected, sinceSelected] = [0, 0, 0];
  let untested: Message[] = [];
  let [isExhausted, hasFailed] = [false, false];
  let ahead: Promise<Message[]> | undefined;
  const read = async (most: number): Promise<Message[]> => {
    const letters = await source.next(most);
    if (readOnly && letters.length > 0) await source.leave(letters);
    return letters;
  };
  try {
    while (selected < limit && scanned < total && !signal?.aborted) {
      const most = (await options.batchSize?.(total, untested.length)) ?? ANY_SIZE;
      if (most.selected === 0 || signal?.aborted) break;
      if (untested.length === 0) {
        // Batches grow with the number passed over, or a small limit or rate would read one message at a time.
        const wanted = Math.max(limit - selected, scanned - selected);
        const size = Math.min(wanted, Math.max(most.selected, Math.min(most.read, sinceSelected)));
        untested = await (ahead ?? read(size));
        ahead = undefined;
        isExhausted = untested.length === 0 && !signal?.aborted;
        if (untested.length === 0) break;
        if (readOnly && source.isRemote && size === Number.POSITIVE_INFINITY) ahead = read(size);
        // Its failure is thrown when its turn comes, and must not count as unhandled until then.
        ahead?.catch(() => {});
      }
      const { batch, passedOver } = await matchBatch(
        untested,
        filter,
        Math.min(limit - selected, most.selected),
        signal,
      );
      untested = untested.slice(batch.length + passedOver.length);
      scanned += batch.length + passedOver.length;
      selected += batch.length;
      sinceSelected = batch.length > 0 ? 0 : sinceSelected + passedOver.length;
      if (!readOnly) await source.leave(passedOver);
      await take(batch, { scanned, leave: async (staying) => (readOnly ? undefined : source.leave(staying)) });
      options.onProgress?.({ done: scanned, total });
    }
  } catch (error) {
    hasFailed = !signal?.aborted || error !== signal.reason;
    if (hasFailed) throw error;
  } finally {
    await ahead?.catch(() => {});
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
): Promise<{ batch: Selected<Message>[]; passedOver: Message[] }> {
  const batch: Selected<Message>[] = [];
  const passedOver: Message[] = [];
  let yieldedAt = performance.now();
  for (const letter of letters) {
    const examined = filter.match(letter);
    if (!examined) passedOver.push(letter);
    else if (batch.push({ letter, examined }) >= wanted) break;
    if (performance.now() - yieldedAt < LONGEST_STALL_MS) continue;
    await setImmediate();
    if (signal?.aborted) break;
    yieldedAt = performance.now();
  }
  return { batch, passedOver };
}
