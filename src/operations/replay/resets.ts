import type { Reset } from "../../message/dialects/reset.js";
import type { Letter } from "../../queue/source.js";

export interface CountedReset extends Reset {
  count: number;
}

/** Counts the resets of the messages that go. Their texts quote no content, so there are few of them. */
export class ResetTally {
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

/** A line of a plan, or of the report after it. */
export function describeReset({ dialect, action, omitted, count }: CountedReset, isPlan: boolean): string {
  const subject = `${count.toLocaleString("en-US")} ${dialect} ${count === 1 ? "message" : "messages"}`;
  if (omitted === null) return `${subject}: the replay ${isPlan ? "will" : "did"} ${action}.`;
  return `${subject}: the replay ${isPlan ? "will" : "did"} NOT ${action}. ${omitted}`;
}
