import type { Interval } from "./conditions.js";
import { contrast, type MatchCounts } from "./contrast.js";
import type { ComparedField } from "./fields.js";

/** The numbers that each message has in one field, in the order of the messages. */
export type Numbers = Record<keyof MatchCounts, number[][]>;

export interface FoundRange extends Interval {
  hits: MatchCounts;
  strength: number;
}

const ID_OR_TIME =
  /(?:^|_)(?:id|uuid|seq|sequence|serial|offset|no|nr|ts|time|timestamp|date|at|epoch|created|updated)$/;
const MEASURE = /amount|total|price|cents|quantity|qty|weight|size|length|bytes/;
/** A second bound can always be fitted to chance, so it has to add this much strength. */
const SECOND_BOUND_GAIN = 8;
/** Sizes differ by less where an id has only gained a digit. */
const SIZE_RATIO = 1.5;

/** The range of a numeric field that best sets the failed messages apart, if the field measures anything. */
export function bestRange(field: ComparedField, numbers: Numbers, all: MatchCounts): FoundRange | undefined {
  const isSize = field.step === "size" || field.variable === "bodySize";
  if (numbers.failed.length === 0 || numbers.compared.length === 0) return undefined;
  if (isIdOrTime(field, numbers, isSize)) return undefined;
  const [above, below] = [bestBound(numbers, all, 1), bestBound(numbers, all, -1)];
  let best = above.strength >= below.strength ? above : below;
  if (best.strength === 0) return undefined;
  const isInside = (value: number): boolean => value >= best.from && value <= best.to;
  if (!field.isInList) {
    const inside = (lists: number[][]): number[][] => lists.filter((values) => values.some(isInside));
    const narrowed = { failed: inside(numbers.failed), compared: inside(numbers.compared) };
    const second = bestBound(narrowed, all, best === above ? -1 : 1);
    if (second.strength > best.strength + SECOND_BOUND_GAIN) {
      best = { ...second, from: Math.max(best.from, second.from), to: Math.min(best.to, second.to) };
    }
  }
  if (!isSize) return best;
  const sizes = [median(numbers.failed.flat().filter(isInside)), median(numbers.compared.flat())];
  return Math.max(...sizes) >= SIZE_RATIO * Math.min(...sizes) ? best : undefined;
}

/** The best lower bound, or with a `sign` of -1 the best upper bound. */
function bestBound(numbers: Numbers, all: MatchCounts, sign: 1 | -1): FoundRange {
  const extremes = (lists: number[][]): Float64Array =>
    Float64Array.from(lists.map((values) => values.reduce((most, value) => Math.max(most, sign * value), -Infinity)))
      .sort()
      .reverse();
  const [failed, compared] = [extremes(numbers.failed), extremes(numbers.compared)];
  const hits = { failed: 0, compared: 0 };
  let best = { bound: 0, hits: { ...hits }, strength: 0 };
  for (const bound of failed) {
    if (failed[++hits.failed] === bound) continue;
    while ((compared[hits.compared] ?? -Infinity) >= bound) hits.compared++;
    const strength = contrast(hits, all);
    if (strength > best.strength) best = { bound, hits: { ...hits }, strength };
  }
  const { bound, ...found } = best;
  return sign === 1 ? { ...found, from: bound, to: Infinity } : { ...found, from: -Infinity, to: -bound };
}

/** Ids and clocks grow, so a range of them sets any older messages apart from newer ones. */
function isIdOrTime(field: ComparedField, { failed, compared }: Numbers, isSize: boolean): boolean {
  const name = field.name.replace(/(?<=[a-z])(?=[A-Z])|-/g, "_").toLowerCase();
  if (ID_OR_TIME.test(name)) return true;
  if (isSize || MEASURE.test(name)) return false;
  const [ours, theirs] = [failed.flat(), compared.flat()];
  const looksLikeEpoch = median(ours) > 1e9 && median(theirs) > 1e9;
  return looksLikeEpoch || (hasTrend(ours) && hasTrend(theirs));
}

/** Whether the values keep rising, or keep falling. It compares distant ones, since neighbours overtake each other. */
function hasTrend(values: readonly number[]): boolean {
  const distance = Math.ceil(values.length / 4);
  const steps = values.slice(distance).map((value, index) => Math.sign(value - (values[index] ?? value)));
  return Math.abs(steps.reduce((sum, step) => sum + step, 0)) >= 0.8 * steps.length;
}

function median(values: readonly number[]): number {
  return Float64Array.from(values).sort()[values.length >> 1] ?? 0;
}
