import {
  equals,
  type FieldCondition,
  failedBetween,
  has,
  isMissing,
  isNumber,
  isText,
  type Literal,
  lacks,
  ofType,
  within,
} from "./conditions.js";
import { contrast, type MatchCounts } from "./contrast.js";
import type { ComparedField } from "./fields.js";
import { bestRange, type Numbers } from "./ranges.js";
import type { Row } from "./row.js";

/** Something that many messages of a group have. It is a correlation, and need not be the cause. */
export interface Factor {
  /** A filter that selects the messages which have it. */
  where: string;
  /** The finding in plain words. It quotes messages, so it is untrusted text. */
  text: string;
  /** How many of the group's sampled messages have it. */
  count: number;
  /** From 0 to 1. */
  share: number;
  /** The same share among the messages that the group was compared with. */
  baselineShare: number;
}

type Sides = Record<keyof MatchCounts, readonly Row[]>;

/** How often each thing occurs in one field. */
interface Tally {
  values: Map<Literal, MatchCounts>;
  present: MatchCounts;
  text: MatchCounts;
  number: MatchCounts;
  numbers: Numbers;
}

/** With fewer messages to compare with, a difference says nothing. */
export const MIN_COMPARED = 5;
const MAX_FACTORS = 4;
const MIN_HITS = 3;
/** The least part of a group that a factor must add to what the factors before it cover. */
const MIN_SHARE = 0.05;
/** The accepted chance of a false factor, which is divided among all the conditions that are tried. */
const FALSE_FACTOR_CHANCE = 0.05;
/** Fitting a bound is about as likely to succeed by chance as trying this many values. */
const TRIES_PER_RANGE = 20;
/** Where several conditions pick much the same messages, these weights choose the most specific. */
const WEIGHT = { value: 1, missing: 0.99, present: 0.98, type: 0.97, range: 0.92, size: 0.85, bodySize: 0.7 };
const BURST = { share: 0.8, messages: 10, partOfSpan: 0.05, leastSpanMs: 600_000, otherShare: 0.2 };
const SIDES = ["failed", "compared"] as const;

/**
 * What sets `failed` apart from `compared`, the strongest first. Each further factor is sought among the messages that
 * the earlier ones leave, so two causes give two factors, and one cause is not told twice. `comparedName` ends a sentence.
 */
export function findFactors(failed: readonly Row[], compared: readonly Row[], comparedName: string): Factor[] {
  const factors: Factor[] = [];
  const leastHits = Math.max(MIN_HITS, MIN_SHARE * failed.length);
  let rest: Sides = { failed, compared };
  while (factors.length < MAX_FACTORS && rest.failed.length >= leastHits && rest.compared.length >= MIN_COMPARED) {
    const condition = strongest(rest, leastHits);
    if (!condition) break;
    const baselineShare = shareOf(compared, condition);
    const factor = factorOf(condition, failed, baselineShare, `So do ${percent(baselineShare)} of ${comparedName}.`);
    if (factor.share > baselineShare) factors.push(factor);
    const without = (rows: readonly Row[]): Row[] => rows.filter((row) => !condition.holds(row));
    rest = { failed: without(rest.failed), compared: without(rest.compared) };
  }
  return factors;
}

/** A short time in which most of the group failed, and few of the queue's `others` did. */
export function findBurst(failed: readonly Row[], others: readonly Row[]): Factor | undefined {
  const timesOf = (rows: readonly Row[]): number[] =>
    rows.flatMap(({ failedAt }) => (failedAt === null ? [] : Date.parse(failedAt))).sort((a, b) => a - b);
  const [times, otherTimes] = [timesOf(failed), timesOf(others)];
  const wanted = Math.max(BURST.messages, Math.ceil(BURST.share * failed.length));
  let [from, to] = [-Infinity, Infinity];
  for (const [index, end] of times.slice(wanted - 1).entries()) {
    const start = times[index] ?? end;
    if (end - start < to - from) [from, to] = [start, end];
  }
  const ends = [times, otherTimes].flatMap((list) => [...list.slice(0, 1), ...list.slice(-1)]);
  const span = Math.max(...ends) - Math.min(...ends);
  if (span < BURST.leastSpanMs || to - from > BURST.partOfSpan * span) return undefined;
  // The shortest window cuts off the burst's own edges.
  const margin = (to - from) / 2;
  const burst = times.filter((time) => time >= from - margin && time <= to + margin);
  [from, to] = [burst[0] ?? from, burst.at(-1) ?? to];
  const condition = failedBetween(new Date(from).toISOString(), new Date(to).toISOString());
  const hasOthers = otherTimes.length >= MIN_COMPARED;
  const expected = hasOthers ? shareOf(others, condition) : (to - from) / span;
  const comparison = hasOthers
    ? `So did ${percent(expected)} of the queue's other dead letters.`
    : `At an even rate, ${percent(expected)} would have.`;
  return expected > BURST.otherShare ? undefined : factorOf(condition, failed, expected, comparison);
}

/** For a group with nothing to compare it with: values that most of it has, which all traffic may have too. */
export function findCommon(failed: readonly Row[]): Omit<Factor, "baselineShare">[] {
  const leastHits = Math.max(MIN_HITS, failed.length / 2);
  const common = [...talliesOf({ failed, compared: [] })].flatMap(([field, { values }]) =>
    [...values].flatMap(([value, hits]) => {
      const isTelling = field.variable === "bodyParses" ? !value : field.variable === "body" && field.step !== "size";
      return isTelling && !field.isMasked && hits.failed >= leastHits ? [{ field, value, hits: hits.failed }] : [];
    }),
  );
  return common
    .sort((a, b) => b.hits - a.hits)
    .slice(0, MAX_FACTORS)
    .map(({ field, value }) => describe(equals(field, value), failed));
}

/** The condition with the most contrast, unless chance can explain it. */
function strongest(sides: Sides, leastHits: number): FieldCondition | undefined {
  const all = { failed: sides.failed.length, compared: sides.compared.length };
  const candidates: { strength: number; weight: number; condition(): FieldCondition }[] = [];
  let tries = 0;
  const consider = (hits: MatchCounts, weight: number, condition: () => FieldCondition): void => {
    const total = hits.failed + hits.compared;
    if (total >= leastHits && total < all.failed + all.compared) tries++;
    const strength = hits.failed >= leastHits ? contrast(hits, all) : 0;
    if (strength > 0) candidates.push({ strength, weight, condition });
  };
  for (const [field, tally] of talliesOf(sides)) {
    const { parent, step, variable } = field;
    if (field.isMasked || (step === "size" && parent?.isMasked)) continue;
    // A host or a route that the other side does not record is unknown there, and not different.
    if (variable === "failure" && tally.present.compared < all.compared / 2) continue;
    if (step !== "size" && variable !== "bodySize") {
      for (const [value, hits] of tally.values) consider(hits, WEIGHT.value, () => equals(field, value));
    }
    const isKey = parent?.parent !== undefined && typeof step === "object";
    if (isKey && (variable === "body" || variable === "headers")) {
      const missing = (side: keyof MatchCounts): number =>
        sides[side].filter((row) => isMissing(row, parent, field)).length;
      if (tally.present.compared >= MIN_HITS) {
        consider({ failed: missing("failed"), compared: missing("compared") }, WEIGHT.missing, () =>
          lacks(parent, field),
        );
      }
      if (variable === "body") consider(tally.present, WEIGHT.present, () => has(parent, field));
    }
    if (tally.number.compared > 0) consider(tally.text, WEIGHT.type, () => ofType(field, "text"));
    if (tally.text.compared > 0) consider(tally.number, WEIGHT.type, () => ofType(field, "number"));
    if (tally.number.failed < leastHits || tally.values.size < 2) continue;
    tries += Math.min(TRIES_PER_RANGE, tally.values.size);
    const range = bestRange(field, tally.numbers, all);
    const weight = variable === "bodySize" ? WEIGHT.bodySize : step === "size" ? WEIGHT.size : WEIGHT.range;
    if (range) consider(range.hits, weight, () => within(field, range));
  }
  const byChance = Math.log(tries / FALSE_FACTOR_CHANCE);
  return candidates
    .filter(({ strength }) => strength >= byChance)
    .sort((a, b) => b.strength * b.weight - a.strength * a.weight)[0]
    ?.condition();
}

function talliesOf(sides: Sides): Map<ComparedField, Tally> {
  const tallies = new Map<ComparedField, Tally>();
  const none = (): MatchCounts => ({ failed: 0, compared: 0 });
  for (const side of SIDES) {
    for (const row of sides[side]) {
      for (const [field, values] of row.values) {
        let tally = tallies.get(field);
        if (!tally) {
          const numbers = { failed: [], compared: [] };
          tally = { values: new Map(), present: none(), text: none(), number: none(), numbers };
          tallies.set(field, tally);
        }
        tally.present[side]++;
        if (values.some(isText)) tally.text[side]++;
        if (values.some(isNumber)) {
          tally.number[side]++;
          tally.numbers[side].push(values.filter(isNumber).map(Number));
        }
        for (const value of values.length === 1 ? values : new Set(values)) {
          if (typeof value === "symbol") continue;
          const hits = tally.values.get(value) ?? none();
          hits[side]++;
          tally.values.set(value, hits);
        }
      }
    }
  }
  return tallies;
}

function describe({ where, phrase, holds }: FieldCondition, failed: readonly Row[]): Omit<Factor, "baselineShare"> {
  const count = failed.filter(holds).length;
  const share = count / failed.length;
  const part = `${count.toLocaleString("en-US")} of ${failed.length.toLocaleString("en-US")}`;
  return { where, text: `${part} (${percent(share)}) ${phrase}.`, count, share };
}

function factorOf(
  condition: FieldCondition,
  failed: readonly Row[],
  baselineShare: number,
  comparison: string,
): Factor {
  const found = describe(condition, failed);
  return { ...found, text: `${found.text} ${comparison}`, baselineShare };
}

function shareOf(rows: readonly Row[], { holds }: FieldCondition): number {
  return rows.filter(holds).length / rows.length;
}

/** Only none is 0%, and only all is 100%. */
function percent(share: number): string {
  if (share > 0 && share < 0.005) return "under 1%";
  return `${share < 1 ? Math.min(99, Math.round(100 * share)) : 100}%`;
}
