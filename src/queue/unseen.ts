import type { WireMessage } from "../message/message.js";
import type { QueueKnowledge } from "./inspector.js";

// A scan reads as many messages as were ready at its start. These are the ways in which that misses some.

export function heldByOthers(queue: string, count: number, { delaysReturns }: QueueKnowledge): string {
  const holder = delaysReturns ? "another reader, or the queue's delayed retry, held them" : "another reader held them";
  return `${count} of the messages in "${queue}" were not seen: ${holder}. Try again when they are back.`;
}

export function unknownIfHeld(queue: string): string {
  return (
    `Only the ready messages of "${queue}" were read. Whether others were held by a reader could not be told, which ` +
    "takes the management API and a queue at rest."
  );
}

/** Notices messages that arrived during a scan, and took the place of older ones because of their priority. */
export class Overtaking {
  readonly #rankOf: QueueKnowledge["rankOf"];
  #lowest = Number.POSITIVE_INFINITY;
  #hasPriority = false;
  /** How many messages came after one of a lower rank. */
  #late = 0;

  constructor({ rankOf }: QueueKnowledge) {
    this.#rankOf = rankOf;
  }

  /** Whether any message so far could have overtaken another. */
  get isPossible(): boolean {
    return this.#hasPriority || this.#late > 0;
  }

  see({ properties }: WireMessage): void {
    const priority = properties.get("priority");
    const rank = this.#rankOf?.(priority) ?? 0;
    if (rank > this.#lowest) this.#late++;
    this.#lowest = Math.min(this.#lowest, rank);
    this.#hasPriority ||= priority !== undefined && rank > 0;
  }

  /** What to say where the scan has ended with so many messages unread. */
  verdict(queue: string, unread: number): { text: string; hasEvidence: boolean } {
    const count = Math.min(unread, this.#late);
    const text =
      count > 0
        ? `${count} of the messages in "${queue}" were not seen: later ones with a higher priority were read in their place. Try again.`
        : `Messages arrived in "${queue}" while it was read. It has priorities, so the ${unread} that were not read may be older ones.`;
    return { text, hasEvidence: count > 0 };
  }
}
