import { type Redactor, UNMASKED } from "../../auth/caller.js";
import { parseDuration } from "../../duration.js";
import { messageOf } from "../../errors.js";
import { isPlausibleTime, isTable } from "../../message/deaths.js";
import { failureTimes } from "../../message/decoded.js";
import type { Examined } from "../../message/examined.js";
import { MAX_NESTING } from "../../message/field-value.js";
import { FingerprintSet } from "../../queue/fingerprint.js";
import type { Filter } from "../select.js";
import type { DeadLetter, Range } from "../store/store.js";
import { InvalidFilter } from "./invalid-filter.js";
import type { Where } from "./where.js";

/** Which messages an operation is about. A message must meet every condition that is given. */
export interface Selection {
  /** A CEL expression. */
  where?: string;
  /** Text anywhere in a message, in any letter case. */
  search?: string;
  /** Ids of failure groups. */
  group?: readonly string[];
  /** A duration before now, or an ISO time. */
  since?: string;
  /** The most messages to select, which are the first that match. */
  limit?: number;
  /** Ids of archived letters. In a live queue, fingerprints: one for each message, also where they are identical. */
  ids?: readonly string[];
  /** The longest that `where` may hold up the event loop. Past it, selecting throws INVALID_INPUT. Default: no limit. */
  deadlineMs?: number;
}

export interface FilterContext extends Omit<Range, "ids" | "groups"> {
  /** Where the messages sit, or sat. */
  queue: string | null;
  /** The conditions are tested on what it lets through. */
  redactor?: Redactor;
}

/** What a filter has found so far. Another filter of the same selection can go on from it. */
export interface FilterTally {
  counts: Record<"seen" | "inGroup" | "timeless" | "tested" | "undecided" | "selected", number>;
  /** Why the expression did not apply to the first message that it left undecided. */
  whyUndecided: string;
  /** The positions, among the fields that the expression reads, of those that no message has had. */
  unseen: number[];
}

const TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:?\d\d)?)?$/i;

/** A filter for one reading. Throws INVALID_INPUT for a typo that shows without a message. */
export async function compileFilter(selection: Selection, context: FilterContext): Promise<SelectionFilter> {
  const { where, deadlineMs } = selection;
  // The filter language takes a while to load.
  const compiled = where === undefined ? undefined : new (await import("./where.js")).Where(where, deadlineMs);
  return new SelectionFilter(selection, context, compiled);
}

/** Tests messages against a selection, and counts those on which it cannot decide. */
export class SelectionFilter implements Filter {
  readonly limit: number | undefined;
  readonly range: Range;
  readonly #examine: (letter: DeadLetter) => Examined;
  readonly #where: Where | undefined;
  readonly #search: string | undefined;
  readonly #since: number | undefined;
  readonly #fields: string[][];
  readonly #counts = { seen: 0, inGroup: 0, timeless: 0, tested: 0, undecided: 0, selected: 0 };
  #fingerprints: FingerprintSet | undefined;
  #whyUndecided = "";
  /** Whether the counts cover the range from its start. */
  #isFromStart: boolean;

  constructor({ search, group, since, limit, ids }: Selection, context: FilterContext, where: Where | undefined) {
    const { queue, redactor = UNMASKED, ...range } = context;
    const wrongGroup = group?.find((id) => !/^[\da-f]{8}$/i.test(id));
    if (wrongGroup !== undefined) {
      throw new InvalidFilter(`"${wrongGroup}" is no group id. "lazaret peek" shows them: eight hex digits.`, "group");
    }
    // An unset shell variable must not select everything.
    if (search === "") throw new InvalidFilter("The text to search for is empty.", "search");
    if (limit !== undefined && !(Number.isSafeInteger(limit) && limit > 0)) {
      throw new InvalidFilter(`The limit must be a whole number from 1 up, not ${limit}.`, "limit");
    }
    this.limit = limit;
    this.range = { ...range, ids, groups: group?.length ? group.map((id) => id.toLowerCase()) : undefined };
    // The time that a search takes must not depend on masked values. With `since`, messages without a time are counted.
    if (search !== undefined && since === undefined && !redactor.masks) this.range.search = search.toLowerCase();
    this.#examine = (letter) => redactor.examine(letter, queue);
    this.#where = where;
    this.#fields = [...(where?.unseen ?? [])];
    this.#isFromStart = range.cursor === undefined;
    this.#search = search?.toLowerCase();
    this.#since = since === undefined ? undefined : parseTime(since, Date.now(), "since");
  }

  /** How many messages could not be judged, and so were not selected. */
  get undecided(): number {
    return this.#counts.undecided + this.#counts.timeless;
  }

  get tally(): FilterTally {
    const unseen = this.#fields.flatMap((field, index) => (this.#where?.unseen.includes(field) ? index : []));
    return { counts: { ...this.#counts }, whyUndecided: this.#whyUndecided, unseen };
  }

  /** Takes over the tally of the messages before the range's cursor, so that warnings and typos are about them all. */
  resume({ counts, whyUndecided, unseen }: FilterTally): void {
    Object.assign(this.#counts, counts);
    this.#whyUndecided = whyUndecided;
    this.#where?.unseen.splice(0, this.#fields.length, ...this.#fields.filter((_, index) => unseen.includes(index)));
    this.#isFromStart = true;
  }

  match(letter: DeadLetter): Examined | undefined {
    if (letter.isRuledOut) {
      this.#counts.seen++;
      this.#counts.inGroup++;
      return undefined;
    }
    const { ids, groups } = this.range;
    // A store that gives ids has applied the list of them, and the archive has also applied the groups.
    if (ids && letter.id === undefined && !this.#isListed(letter, ids)) return undefined;
    const examined = this.#examine(letter);
    const counts = this.#counts;
    counts.seen++;
    if (groups && !letter.stored && !groups.includes(examined.group.id)) return undefined;
    counts.inGroup++;
    if (!this.#isRecent(examined) || (this.#search !== undefined && !contains(examined, this.#search)))
      return undefined;
    counts.tested++;
    const verdict = this.#where?.test(examined) ?? true;
    if (verdict === true) counts.selected++;
    else if (verdict !== false) {
      counts.undecided++;
      this.#whyUndecided ||= verdict;
    }
    return verdict === true ? examined : undefined;
  }

  conclude(isWhole: boolean): string[] {
    const { selected, undecided, timeless } = this.#counts;
    if (isWhole && selected === 0 && this.#isFromStart) this.#refuseTypo();
    const warnings: string[] = [];
    if (undecided > 0) {
      warnings.push(`Not selected, as the filter does not apply to them: ${undecided} (${this.#whyUndecided}).`);
    }
    if (timeless > 0) warnings.push(`Not selected, as they record no time, or one that cannot be true: ${timeless}.`);
    return warnings;
  }

  #refuseTypo(): void {
    const { seen, inGroup, tested, undecided } = this.#counts;
    if (seen > 0 && inGroup === 0 && !this.range.allowsEmptyGroup) {
      const groups = this.range.groups?.join(" or ");
      const advice = '"lazaret peek" shows the groups.';
      throw new InvalidFilter(`None of the ${seen} messages is in group ${groups}. ${advice}`, "group");
    }
    if (undecided === 0) return;
    const field = this.#where?.unseen[0]?.join(".");
    if (field) {
      const advice = 'Check its spelling, or test for it with has() or "in" first.';
      throw new InvalidFilter(`None of the ${tested} messages has ${field}. ${advice}`);
    }
    if (undecided < tested) return;
    throw new InvalidFilter(`The filter applies to none of the ${tested} messages: ${this.#whyUndecided}.`);
  }

  #isListed(letter: DeadLetter, prints: NonNullable<Range["ids"]>): boolean {
    if (!this.#fingerprints) {
      this.#fingerprints = new FingerprintSet();
      for (const print of prints) this.#fingerprints.add(String(print));
    }
    return this.#fingerprints.take(letter) !== undefined;
  }

  #isRecent(examined: Examined): boolean {
    const since = this.#since;
    if (since === undefined) return true;
    const { time, decoded } = examined;
    const times = time === null ? [] : [time, ...failureTimes(decoded)];
    if (times.some((one) => isPlausibleTime(one) && Date.parse(one) >= since)) return true;
    // A time that cannot be true may stand for a recent one.
    if (time === null || !times.every(isPlausibleTime)) this.#counts.timeless++;
    return false;
  }
}

/** Whether lower-case `text` is in a message's body, route or failure, or in a header's or property's value. */
function contains(examined: Examined, text: string): boolean {
  const holds = (value: unknown, depth = 0): boolean => {
    if (value === null || value === undefined || depth > MAX_NESTING) return false;
    if (Array.isArray(value) || isTable(value)) return Object.values(value).some((item) => holds(item, depth + 1));
    return (value instanceof Date ? value.toISOString() : String(value)).toLowerCase().includes(text);
  };
  const { view, body } = examined;
  return (
    holds([body.text ?? body.bytes, view.properties, view.headers, view.exchange, view.routingKey]) ||
    // JSON can spell the text with escapes.
    (body.text?.includes("\\") === true && holds(examined.json)) ||
    holds(examined.decoded.failure)
  );
}

/** A `since` that means the same in every time zone. A duration does already. */
export function inUtc(since: string): string {
  return TIME.test(since.trim()) ? new Date(parseTime(since, 0, "since")).toISOString() : since;
}

/** The epoch milliseconds of a duration before `now`, or of an ISO time, which without a zone is local. */
export function parseTime(text: string, now: number, field: "since" | "until"): number {
  try {
    if (/^[\d.]+ ?[a-z]*$/i.test(text.trim())) return now - parseDuration(text, field);
  } catch (error) {
    throw new InvalidFilter(messageOf(error), field);
  }
  const [, date, clock = "00:00", zone = ""] = TIME.exec(text.trim()) ?? [];
  const time = Date.parse(`${date}T${clock}${zone.toUpperCase()}`);
  // Date.parse takes 30 February as a day in March.
  if (date && !Number.isNaN(time) && new Date(date).toISOString().startsWith(date)) return time;
  const forms = 'a duration such as "2h", or a time such as "2026-01-31T08:00Z"';
  throw new InvalidFilter(`${field} must be ${forms}, not ${JSON.stringify(text)}.`, field);
}
