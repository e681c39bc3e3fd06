import type { Reset } from "../../message/dialects/reset.js";
import type { Group } from "../../message/group.js";
import type { Letter } from "../../queue/source.js";
import type { CanaryVerdict } from "./verdict.js";

/** One queue alone, or an exchange together with the queue, if known, on whose room the replay is paced. */
export type Destination = { exchange: null; queue: string } | { exchange: string; queue: string | null };

/** Why a selected message was not replayed. New reasons may be added. */
export type SkipCode =
  /** Its headers do not say where it should go. */
  | "no-destination"
  /** Whoever planned the replay is no operator where it would go. */
  | "forbidden"
  /** It is inside a framework's error envelope, which may not or cannot be unwrapped. */
  | "wrapped"
  /** The queue or exchange is missing, or routes it nowhere. */
  | "unreachable"
  /** The broker would not take it, or gave no answer. */
  | "refused"
  /** The only route would change its key, and its next death could then be lost. */
  | "unsafe-route"
  | "no-room"
  /** The destination's depth shows that it drops messages, or lets them expire. */
  | "dropping"
  /** Its group's canary did not pass. */
  | "canary"
  | "dry-run"
  | "interrupted"
  /** It was planned, and then no longer found. */
  | "gone"
  /** It was no longer found after the replay's process had died, which had probably just sent it. */
  | "probably-sent"
  /** Somebody edited it after the plan was made. */
  | "edited";

export interface SkipReason {
  reason: SkipCode;
  /** For people: what happened and what to do. It can quote untrusted text. */
  detail: string;
}

export const INTERRUPTED: SkipReason = {
  reason: "interrupted",
  detail: "The replay was stopped. Run it again to go on.",
};
export const GONE: SkipReason = { reason: "gone", detail: "It was planned, but has left the queue since." };

export interface CountedReset extends Reset {
  count: number;
}

/** `selected` is always the sum of the other three. */
export interface ReplayCounts {
  selected: number;
  replayed: number;
  /** Could not be replayed. */
  failed: number;
  /** Was not tried: a dry run, a canary that did not pass, an interruption, or a planned message that had gone. */
  skipped: number;
}

/** The message that went ahead of one group. It counts as replayed, whatever its verdict. */
export interface CanaryReport {
  group: Group;
  /** Only with `groupBy`: the value of the messages that it stands for, or `null` for those that have none. */
  value?: string | null;
  messageId: string | null;
  queue: string | null;
  waitMs: number;
  /** `null` in a dry run, and after an interruption. */
  verdict: CanaryVerdict | null;
  detail: string | null;
}

export interface ReplayReport extends ReplayCounts {
  /** The worst verdict, or `null` where there is none. */
  canary: CanaryVerdict | null;
  canaries: CanaryReport[];
  queue: string;
  dryRun: boolean;
  /** How many messages were there at the start. */
  total: number;
  destinations: (Destination & ReplayCounts)[];
  reasons: (SkipReason & { count: number })[];
  /** What is done, and left undone, so that frameworks treat the replayed messages as new. */
  resets: CountedReset[];
  /** Why the run ended before it had seen all that it should, if it did. */
  stopped: string | null;
  warnings: string[];
}

const NOT_TRIED: ReadonlySet<SkipCode> = new Set([
  "canary",
  "dry-run",
  "interrupted",
  "gone",
  "probably-sent",
  "edited",
]);
/** Details can quote message content, so their number needs a bound. */
const MAX_DETAILS = 100;

export function outcomeOf({ reason }: SkipReason): "skipped" | "failed" {
  return NOT_TRIED.has(reason) ? "skipped" : "failed";
}

/** The same for equal destinations. */
export function keyOf({ exchange, queue }: Destination): string {
  return JSON.stringify([exchange, queue]);
}

export function isSameDestination(a: Destination, b: Destination): boolean {
  return a.exchange === b.exchange && a.queue === b.queue;
}

/** Counts each selected message once, at its outcome. */
export class Tally {
  readonly counts: ReplayCounts = noCounts();
  readonly resets: ResetTally;
  readonly #dryRun: boolean;
  readonly #destinations = new Map<string, Destination & ReplayCounts>();
  readonly #reasons = new Map<string, SkipReason & { count: number }>();
  #lastRow: (Destination & ReplayCounts) | undefined;

  /** It counts on from `earlier`, where a replay is resumed. */
  constructor(dryRun: boolean, earlier?: ReplayReport) {
    this.#dryRun = dryRun;
    this.resets = new ResetTally(earlier?.resets);
    if (!earlier) return;
    const { selected, replayed, failed, skipped } = earlier;
    this.counts = { selected, replayed, failed, skipped };
    for (const row of earlier.destinations) this.#destinations.set(keyOf(row), { ...row });
    for (const row of earlier.reasons) this.#reasons.set(row.detail, { ...row });
  }

  replayed(destination: Destination): void {
    this.#add("replayed", destination, 1);
  }

  skipped(why: SkipReason, destination?: Destination, count = 1): void {
    this.#add(this.#dryRun ? "skipped" : outcomeOf(why), destination, count);
    const hasRoom = this.#reasons.size < MAX_DETAILS || this.#reasons.has(why.detail) || NOT_TRIED.has(why.reason);
    const detail = hasRoom ? why.detail : `Others (${why.reason}).`;
    const entry = this.#reasons.get(detail) ?? { reason: why.reason, detail, count: 0 };
    entry.count += count;
    this.#reasons.set(detail, entry);
  }

  details(): Pick<ReplayReport, "destinations" | "reasons" | "resets"> {
    return {
      destinations: [...this.#destinations.values()].sort(
        (a, b) => b.selected - a.selected || (keyOf(a) < keyOf(b) ? -1 : 1),
      ),
      reasons: [...this.#reasons.values()].sort((a, b) => b.count - a.count),
      resets: this.resets.rows(),
    };
  }

  #add(outcome: Exclude<keyof ReplayCounts, "selected">, destination: Destination | undefined, count: number): void {
    this.counts.selected += count;
    this.counts[outcome] += count;
    if (!destination) return;
    const row = this.#rowOf(destination);
    row.selected += count;
    row[outcome] += count;
  }

  #rowOf(destination: Destination): ReplayCounts {
    if (this.#lastRow && isSameDestination(this.#lastRow, destination)) return this.#lastRow;
    const key = keyOf(destination);
    this.#lastRow = this.#destinations.get(key) ?? { ...destination, ...noCounts() };
    this.#destinations.set(key, this.#lastRow);
    return this.#lastRow;
  }
}

function noCounts(): ReplayCounts {
  return { selected: 0, replayed: 0, failed: 0, skipped: 0 };
}

/** Counts the resets of the messages that go. Their texts quote no content, so there are few of them. */
class ResetTally {
  readonly #rows = new Map<string, CountedReset>();
  readonly #counted = new WeakMap<Letter, CountedReset[]>();

  constructor(earlier: readonly CountedReset[] = []) {
    for (const { count, ...reset } of earlier) this.#rows.set(JSON.stringify(reset), { ...reset, count });
  }

  add(letter: Letter, resets: readonly Reset[]): void {
    if (resets.length === 0) return;
    const rows = resets.map((reset) => {
      const key = JSON.stringify(reset);
      const row = this.#rows.get(key) ?? { ...reset, count: 0 };
      this.#rows.set(key, row);
      row.count++;
      return row;
    });
    this.#counted.set(letter, rows);
  }

  /** For a message that stayed after all. */
  withdraw(letter: Letter): void {
    for (const row of this.#counted.get(letter) ?? []) row.count--;
    this.#counted.delete(letter);
  }

  rows(): CountedReset[] {
    return [...this.#rows.values()].filter(({ count }) => count > 0).sort((a, b) => b.count - a.count);
  }
}
