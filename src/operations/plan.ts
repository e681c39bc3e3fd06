import { LazaretError } from "../errors.js";
import { Examined } from "../message/examined.js";
import type { MessageFormats } from "../message/formats.js";
import { type Group, isSameGroup } from "../message/group.js";
import { shownIdOf } from "../message/message-id.js";
import { FingerprintSet, fingerprint } from "../queue/fingerprint.js";
import type { Filter } from "./select.js";
import type { DeadLetter, Range } from "./store/store.js";

/** One message of a plan, as plain data. A job stores one row for each. */
export interface PlanItem {
  /** An archived letter's id or, in a live queue, the message's place in the selection, from 1. */
  position: number;
  /** Only in a live queue. */
  fingerprint: string | null;
  /** Its failure group's id. A replay with `groupBy` adds the id of the message's value. */
  groupId: string;
  messageId: string | null;
}

export type PlanPlace = Pick<PlanItem, "position" | "groupId">;

/** The same filter, which also tells `add` of each message that it selects. A replay and a discard are planned so. */
export function planning(
  filter: Filter,
  add: (item: PlanItem, letter: DeadLetter, examined: Examined) => void,
): Filter {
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
        messageId: messageIdOf(examined),
      };
      add(item, letter, examined);
      return examined;
    },
  };
}

/** PostgreSQL stores no NUL in text. */
export function messageIdOf(examined: Examined): string | null {
  return shownIdOf(examined)?.replaceAll("\0", "") ?? null;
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
  readonly #groupIds: string[] = [];
  /** Lets all the messages of a group share one string. */
  readonly #knownGroupIds = new Map<string, string>();
  readonly #fingerprints = new FingerprintSet();
  #isOfQueue = false;

  get size(): number {
    return this.#positions.length;
  }

  get positions(): readonly number[] {
    return this.#positions;
  }

  add({ position, fingerprint, groupId }: PlanItem): void {
    this.#positions.push(position);
    this.#isOfQueue = fingerprint !== null;
    if (fingerprint === null) return;
    this.#fingerprints.add(fingerprint);
    const shared = this.#knownGroupIds.get(groupId) ?? groupId;
    this.#knownGroupIds.set(shared, shared);
    this.#groupIds.push(shared);
  }

  /** Crosses a live queue's message off if `accepts` agrees, and gives its place in the plan. */
  take(letter: DeadLetter, accepts: (place: PlanPlace) => boolean = () => true): PlanPlace | undefined {
    const placeAt = (index: number): PlanPlace => ({
      position: this.#positions[index] ?? 0,
      groupId: this.#groupIds[index] ?? "",
    });
    const index = this.#fingerprints.take(letter, (found) => accepts(placeAt(found)));
    return index === undefined ? undefined : placeAt(index);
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
