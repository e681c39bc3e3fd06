import { LazaretError } from "../../errors.js";
import { Examined } from "../../message/examined.js";
import type { WireMessage } from "../../message/message.js";
import { searchFor } from "./search.js";
import { parseSince } from "./since.js";
import type { Where } from "./where.js";

/** Which messages an operation is about. A message must meet every condition that is given. */
export interface FilterOptions {
  /** A CEL expression. */
  where?: string;
  search?: string;
  /** Ids of failure groups. */
  group?: readonly string[];
  /** A duration before now, or an ISO time. */
  since?: string;
  /** The most messages to select. The operation counts them. */
  limit?: number;
  /** The longest that `where` may hold up the event loop. Past it, selecting throws INVALID_INPUT. Default: no limit. */
  deadlineMs?: number;
}

/** Checks the options, and throws INVALID_INPUT for a typo that shows without a message. `queue` is where they sit. */
export async function compileFilter(options: FilterOptions, queue: string | null): Promise<Filter> {
  // The filter language takes a while to load.
  const where =
    options.where === undefined ? undefined : new (await import("./where.js")).Where(options.where, options.deadlineMs);
  return new Filter(options, queue, where);
}

/** Decides for each message of a pass whether it is selected, and keeps count of those on which it cannot. */
export class Filter {
  readonly limit: number | undefined;
  readonly #queue: string | null;
  readonly #where: Where | undefined;
  readonly #search: ((examined: Examined) => boolean) | undefined;
  readonly #groups: ReadonlySet<string> | undefined;
  readonly #since: number | undefined;
  readonly #counts = { seen: 0, inGroup: 0, timeless: 0, tested: 0, undecided: 0, selected: 0 };
  #whyUndecided = "";

  constructor({ search, group, since, limit }: FilterOptions, queue: string | null, where: Where | undefined) {
    const wrongGroup = group?.find((id) => !/^[\da-f]{8}$/i.test(id));
    if (wrongGroup !== undefined)
      refuse(`"${wrongGroup}" is no group id. "lazaret peek" shows them: eight hex digits.`);
    // An unset shell variable must not select everything.
    if (search === "") refuse("The text to search for is empty.");
    if (limit !== undefined && !(Number.isSafeInteger(limit) && limit > 0)) {
      refuse(`The limit must be a whole number from 1 up, not ${limit}.`);
    }
    this.limit = limit;
    this.#queue = queue;
    this.#where = where;
    this.#search = search === undefined ? undefined : searchFor(search);
    this.#groups = group?.length ? new Set(group.map((id) => id.toLowerCase())) : undefined;
    this.#since = since === undefined ? undefined : parseSince(since, Date.now());
  }

  /** How many messages could not be judged, and so were not selected. */
  get undecided(): number {
    return this.#counts.undecided + this.#counts.timeless;
  }

  readonly selects = (message: WireMessage | Examined): boolean => {
    const examined = message instanceof Examined ? message : new Examined(message, this.#queue);
    const counts = this.#counts;
    counts.seen++;
    if (this.#groups && !this.#groups.has(examined.group.id)) return false;
    counts.inGroup++;
    if (!this.#isRecent(examined) || this.#search?.(examined) === false) return false;
    counts.tested++;
    const verdict = this.#where?.test(examined) ?? true;
    if (verdict === true) counts.selected++;
    else if (verdict !== false) {
      counts.undecided++;
      this.#whyUndecided ||= verdict;
    }
    return verdict === true;
  };

  /** Says how many messages could not be judged, and why. */
  warnings(): string[] {
    const { undecided, timeless } = this.#counts;
    return [
      ...(undecided > 0
        ? [`Not selected, as the filter does not apply to them: ${undecided} (${this.#whyUndecided}).`]
        : []),
      ...(timeless > 0 ? [`Not selected, as they record no time: ${timeless}.`] : []),
    ];
  }

  /** After a pass that selected nothing: throws INVALID_INPUT where that looks like a typo. */
  assertDecided(): void {
    const { seen, inGroup, tested, undecided, selected } = this.#counts;
    if (selected > 0 || seen === 0) return;
    if (this.#groups && inGroup === 0) {
      refuse(
        `None of the ${seen} messages is in group ${[...this.#groups].join(" or ")}. "lazaret peek" shows the groups.`,
      );
    }
    if (undecided === 0) return;
    const [unseen] = this.#where?.unseen ?? [];
    if (unseen) {
      const field = unseen.join(".");
      refuse(
        `None of the ${tested} messages has ${field}. Check its spelling, or test for it with has() or "in" first.`,
      );
    }
    if (undecided === tested) refuse(`The filter applies to none of the ${tested} messages: ${this.#whyUndecided}.`);
  }

  #isRecent(examined: Examined): boolean {
    if (this.#since === undefined) return true;
    const { time } = examined;
    if (time === null) this.#counts.timeless++;
    return time !== null && Date.parse(time) >= this.#since;
  }
}

function refuse(message: string): never {
  throw new LazaretError("INVALID_INPUT", message);
}
