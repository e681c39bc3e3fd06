import type { WireMessage } from "../../message/message.js";
import type { Inspector } from "../../queue/inspector.js";
import { Scan } from "../../queue/scan.js";
import type { BrokerSession } from "../../queue/session.js";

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

/** Returns to the DLQ that is being replayed. New arrivals are at its end, so a search reads it all. */
export function returnsTo(
  session: BrokerSession,
  inspector: Inspector,
  queue: string,
  signal?: AbortSignal,
  onShortfall = (why: string): void => void session.warnings.add(`A second death may have been missed. ${why}`),
): SecondDeaths {
  return {
    countsSource: true,
    depth: async () => (await session.counts(queue)).ready,
    async search(visit) {
      const scan = await Scan.open(session, inspector, queue, { signal });
      try {
        for (let batch = await scan.next(scan.total); batch.length > 0; batch = await scan.next(scan.total)) {
          await scan.leave(batch);
          for (const letter of batch) visit(letter);
        }
      } finally {
        await scan.close();
      }
      if (scan.shortfall) onShortfall(scan.shortfall);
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
