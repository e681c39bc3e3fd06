import type { Examined } from "../examined.js";
import type { Group } from "../group.js";
import { ComparedField } from "./fields.js";
import { type Row, rowOf } from "./row.js";

/** An even sample of one group's messages, in their order. */
export interface GroupSample {
  group: Group;
  count: number;
  /** It holds the messages whose `draw` is below this. */
  rate: number;
  rows: (Row & { draw: number })[];
}

const MAX = { groups: 1000, rows: 10_000, values: 250_000, compared: 2000 };

/** Counts messages by group, and keeps a sample of each in bounded memory. The largest sample is thinned first. */
export class Sample {
  readonly groups = new Map<string, GroupSample>();
  readonly fields: ComparedField;
  /** Messages that are in none of `groups`, because there were too many of those. */
  ungrouped = 0;
  #rows = 0;
  #values = 0;
  #seed = 1;

  /** Samples that are to be compared need the same `fields`. */
  constructor(fields = new ComparedField()) {
    this.fields = fields;
  }

  add(examined: Examined): void {
    const { id } = examined.group;
    let sample = this.groups.get(id);
    if (!sample && this.groups.size >= MAX.groups) {
      this.ungrouped++;
      return;
    }
    // The clone does not keep alive the whole header that its texts were cut from.
    sample ??= { group: structuredClone(examined.group), count: 0, rate: 1, rows: [] };
    this.groups.set(id, sample);
    sample.count++;
    const draw = this.#draw();
    if (draw >= sample.rate) return;
    const row = rowOf(examined, this.fields);
    sample.rows.push({ ...row, draw });
    this.#rows++;
    this.#values += row.size;
    while (this.#rows > MAX.rows || this.#values > MAX.values) this.#thin();
  }

  /** An even sample of all the groups but one. */
  othersThan(id: string): Row[] {
    const others = [...this.groups.values()].filter(({ group }) => group.id !== id);
    const count = others.reduce((sum, other) => sum + other.count, 0);
    const rate = Math.min(MAX.compared / count, ...others.map((other) => other.rate));
    return others.flatMap(({ rows }) => rows.filter(({ draw }) => draw < rate));
  }

  #thin(): void {
    const largest = [...this.groups.values()].reduce((a, b) => (b.rows.length > a.rows.length ? b : a));
    largest.rate *= 0.75;
    for (const { draw, size } of largest.rows) {
      if (draw < largest.rate) continue;
      this.#rows--;
      this.#values -= size;
    }
    largest.rows = largest.rows.filter(({ draw }) => draw < largest.rate);
  }

  /** Park and Miller's generator, so that the same messages give the same sample. */
  #draw(): number {
    this.#seed = (this.#seed * 48_271) % 2_147_483_647;
    return this.#seed / 2_147_483_647;
  }
}
