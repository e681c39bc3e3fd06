import { LazaretError } from "../errors.js";
import { Examined } from "../message/examined.js";
import type { MessageFormats } from "../message/formats.js";
import { type Group, isSameGroup } from "../message/group.js";
import { FingerprintSet, fingerprint } from "../queue/fingerprint.js";
import type { Filter } from "./select.js";
import type { DeadLetter, Range } from "./store/store.js";

/** One message of a plan, as plain data. A job stores one row for each. */
export interface PlanItem {
  /** An archived letter's id or, in a live queue, the message's place in the selection, from 1. */
  position: number;
  /** Only in a live queue. */
  fingerprint: string | null;
  groupId: string;
  messageId: string | null;
}

/** The same filter, which also tells `add` of each message that it selects. A replay and a discard are planned so. */
export function planning(filter: Filter, add: (item: PlanItem, letter: DeadLetter) => void): Filter {
  const { limit, range } = filter;
  const named = new Map<string, Group>();
  let count = 0;
  return {
    limit,
    range,
    conclude: (isWhole) => filter.conclude?.(isWhole) ?? [],
    match(letter) {
      const examined = filter.match(letter);
      if (!examined) return undefined;
      const { group } = examined;
      if (range?.groups) {
        const earlier = named.get(group.id) ?? group;
        if (!isSameGroup(earlier, group)) throw ambiguousGroup(group.id);
        named.set(group.id, earlier);
      }
      const item = {
        position: letter.stored ? Number(letter.stored.id) : ++count,
        fingerprint: letter.stored ? null : fingerprint(letter),
        groupId: group.id,
        messageId: messageIdOf(letter),
      };
      add(item, letter);
      return examined;
    },
  };
}

/** PostgreSQL stores no NUL in text. */
export function messageIdOf({ properties }: DeadLetter): string | null {
  return properties.get("messageId")?.replaceAll("\0", "") ?? null;
}

/** A group's id has 32 bits, so among thousands of groups two can share one. */
function ambiguousGroup(id: string): LazaretError {
  return new LazaretError(
    "INVALID_INPUT",
    `The group id ${id} covers two different failures, so nothing was changed. Select one of them by its error, with ` +
      'the option "where" or the option "search".',
  );
}

/** A frozen selection: it selects the messages that were added, each once, and none that have arrived since. */
export class Plan {
  readonly #positions: number[] = [];
  readonly #fingerprints = new FingerprintSet();
  #isOfQueue = false;

  get size(): number {
    return this.#positions.length;
  }

  add({ position, fingerprint }: PlanItem): void {
    this.#positions.push(position);
    this.#isOfQueue = fingerprint !== null;
    if (fingerprint !== null) this.#fingerprints.add(fingerprint);
  }

  /** Crosses a live queue's message off if `accepts` agrees, and gives its position. */
  take(letter: DeadLetter, accepts: (position: number) => boolean = () => true): number | undefined {
    const index = this.#fingerprints.take(letter, (found) => accepts(this.#positions[found] ?? 0));
    return index === undefined ? undefined : this.#positions[index];
  }

  /** Selects the planned messages in their store. */
  filter(queue: string, state: Range["state"], formats: MessageFormats): Filter {
    return {
      limit: this.size,
      range: { ids: this.#positions, state },
      match: (letter) =>
        !this.#isOfQueue || this.take(letter) !== undefined ? new Examined(letter, queue, formats) : undefined,
    };
  }
}
