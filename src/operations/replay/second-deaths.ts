import { Examined } from "../../message/examined.js";
import type { WireMessage } from "../../message/message.js";
import type { BrokerSession } from "../../queue/session.js";
import { select } from "../select.js";
import type { Store } from "../store/store.js";

/** The place where a replayed message turns up if it dies again. */
export interface SecondDeaths {
  /** Whether `depth` also counts the messages that have yet to be replayed. */
  readonly countsSource: boolean;
  /** How many dead letters are there. It is cheap, and shows when a search is worth making. */
  depth(): Promise<number>;
  /** For a place where a message can move about unseen: it changes where `depth` may not. */
  stamp?(): Promise<string>;
  /** Shows `visit` at least every dead letter that has arrived since the replay began, and leaves them all. */
  search(visit: (message: WireMessage) => void): Promise<void>;
}

/** Second deaths in a live DLQ. New arrivals are at its end, so a search reads it all. */
export function deathsInQueue(
  session: BrokerSession,
  store: Store,
  signal?: AbortSignal,
  onShortfall = (why: string): void => void session.warnings.add(`A second death may have been missed. ${why}`),
): SecondDeaths {
  const all = { match: (letter: WireMessage) => new Examined(letter, store.queue, store.formats) };
  return {
    countsSource: true,
    depth: async () => (await session.counts(store.queue)).ready,
    async search(visit) {
      const { stopped } = await select(store, all, { signal, readOnly: true, checksHeld: false }, (batch) => {
        for (const { letter } of batch) visit(letter);
      });
      if (stopped !== null && !signal?.aborted) onShortfall(stopped);
    },
  };
}

/** Whether `message` carries `id`. Some frameworks move the headers of a failure into another header or the body. */
export function carries(message: WireMessage, id: string): boolean {
  return message.properties.bytes.includes(id) || message.body.includes(id);
}

/** Spaces out searches, so that they take no more than a part of the time however deep the DLQ is. */
export class SearchTimer {
  #nextAt = 0;

  get isDue(): boolean {
    return performance.now() >= this.#nextAt;
  }

  async time(search: Promise<void>): Promise<void> {
    const start = performance.now();
    await search;
    this.#nextAt = performance.now() + Math.max(500, 3 * (performance.now() - start));
  }
}
