import { LONGEST_TIMER_MS, parseDuration } from "../../duration.js";
import { LazaretError } from "../../errors.js";
import type { Examined } from "../../message/examined.js";
import { type Factor, findBurst, findCommon, findFactors, MIN_COMPARED } from "../../message/factors/factors.js";
import { type Row, rowOf } from "../../message/factors/row.js";
import { type GroupSample, Sample } from "../../message/factors/sample.js";
import type { Group } from "../../message/group.js";
import type { Selection, SelectionFilter } from "../filter/filter.js";
import { type Controls, type Filter, select } from "../select.js";
import type { DeadLetter, Readable } from "../store/store.js";
import type { TrafficOptions } from "./baseline.js";

export interface ExplainedGroup extends Group {
  /** How many of its messages were read. */
  count: number;
  /** How many of those the factors were worked out from. */
  sampled: number;
  comparedWith: "traffic" | "dead-letters" | "nothing";
  /** How many messages it was compared with. */
  compared: number;
  /** The strongest first. A burst in time comes last. */
  factors: Factor[];
  /** Only where it was compared with nothing: values that most of it has, which healthy messages may have too. */
  common: Omit<Factor, "baselineShare">[];
  /** What it was compared with, and what follows from that, in plain words. */
  summary: string;
}

export interface WhyReport {
  queue: string;
  /** How many messages were there at the start. */
  total: number;
  scanned: number;
  selected: number;
  /** The largest first. */
  groups: ExplainedGroup[];
  /** Selected messages in smaller groups than those of `groups`. */
  unexplained: number;
  /** Why the reading ended before it had seen all that it should, if it did. */
  stopped: string | null;
  warnings: string[];
}

/** What `why` needs of the entry point, for one caller and one queue. */
export interface WhyContext {
  queue: string;
  selection: Selection;
  /** How long to sample healthy traffic, such as "20s". */
  baseline: string | undefined;
  filter(selection: Selection): Promise<SelectionFilter>;
  withStore<Result extends { warnings: string[] }>(work: (store: Readable) => Promise<Result>): Promise<Result>;
  /** The largest groups, for a store that gives only the messages of the groups that are asked for. */
  listGroups?(): Promise<Group[]>;
  /** Whether the caller may read this work queue's traffic. Its name comes from untrusted headers. */
  maySample(queue: string): boolean;
  sampleTraffic(queues: readonly string[], options: TrafficOptions): Promise<string[]>;
}

const MAX_GROUPS = 20;
/** Of the archive's other groups, this many messages are read to compare with. */
const OTHERS = { groups: 200, messages: 2000 };
/** Sampling a work queue ends early at this many messages, or at its part of this many values. */
const TRAFFIC = { messages: 2000, values: 200_000 };
const COMPARED = { traffic: "the messages arriving now", "dead-letters": "the queue's other dead letters" };

/** Finds what sets the messages of each failure group apart, and leaves them all in their store. */
export async function why(context: WhyContext, controls: Controls): Promise<WhyReport> {
  const ms = context.baseline === undefined ? undefined : baselineMs(context.baseline);
  const filter = await context.filter(context.selection);
  const isChosen = ({ id }: Group): boolean => filter.range.groups?.includes(id) ?? true;
  const sample = new Sample();
  const { outOfReach, ...read } = await readSample(context, filter, sample, isChosen, controls);
  const chosen = [...sample.groups.values()]
    .filter(({ group }) => isChosen(group))
    .sort((a, b) => b.count - a.count)
    .slice(0, MAX_GROUPS);
  const traffic = new Map<string | null, Row[]>();
  if (ms !== undefined && chosen.length > 0 && !controls.signal?.aborted) {
    read.warnings.push(...(await readTraffic(context, chosen, sample, traffic, ms, controls)));
    if (controls.signal?.aborted) read.stopped ??= "The sampling of traffic was interrupted.";
  }
  if (chosen.some(({ rows }) => rows.some(({ isPartial }) => isPartial))) {
    read.warnings.push("Some messages have more fields or list items than are compared. The rest were left out.");
  }
  const groups = chosen.map((one) => explain(one, traffic.get(one.group.failedQueue), sample.othersThan(one.group.id)));
  const unexplained = groups.reduce((rest, { count }) => rest - count, read.selected);
  return { queue: context.queue, ...read, total: read.total + outOfReach, groups, unexplained };
}

function baselineMs(baseline: string): number {
  const ms = parseDuration(baseline, "The baseline");
  if (ms > 0 && ms <= LONGEST_TIMER_MS) return ms;
  throw new LazaretError("INVALID_INPUT", `The baseline cannot last ${baseline}. Give a time such as "20s".`);
}

/** Adds to `sample` the selected messages, and those of other groups that meet the selection's other conditions. */
async function readSample(
  context: WhyContext,
  filter: SelectionFilter,
  sample: Sample,
  isChosen: (group: Group) => boolean,
  controls: Controls,
): ReturnType<typeof select> {
  const conditions = { ...context.selection, group: undefined, limit: undefined };
  const anyGroup = filter.range.groups && (await context.filter(conditions));
  const options = { ...controls, readOnly: true };
  // The store is read once, since each reading of a live queue may use up a delivery.
  const sampling: Filter = {
    limit: filter.limit,
    range: filter.range,
    conclude: (isWhole) => filter.conclude(isWhole),
    match(letter) {
      const selected = filter.match(letter);
      const examined = selected ?? anyGroup?.match(letter);
      if (examined) sample.add(examined);
      return selected;
    },
  };
  return context.withStore(async (store) => {
    const result = await select(store, sampling, options, () => {});
    const listed = (anyGroup && result.selected > 0 && (await context.listGroups?.())) || [];
    const group = listed.flatMap((other) => (other.id === "" || isChosen(other) ? [] : other.id));
    if (group.length === 0) return result;
    const others = await context.filter({ ...conditions, group: group.slice(0, OTHERS.groups) });
    const match = (letter: DeadLetter): Examined | undefined => others.match(letter);
    await select(store, { limit: OTHERS.messages, range: others.range, match }, options, (batch) => {
      for (const { examined } of batch) sample.add(examined);
    });
    return result;
  });
}

/** Fills `traffic` with a sample for each queue that a group failed in. Gives warnings. */
async function readTraffic(
  context: WhyContext,
  groups: readonly GroupSample[],
  { fields }: Sample,
  traffic: Map<string | null, Row[]>,
  ms: number,
  { signal, onProgress }: Controls,
): Promise<string[]> {
  const named = [...new Set(groups.flatMap(({ group }) => group.failedQueue ?? []))];
  if (named.length === 0) return ["No traffic was sampled, as the messages do not say which queue they failed in."];
  const queues = named.filter(context.maySample);
  const refused = named
    .filter((queue) => !queues.includes(queue))
    .map((queue) => `The traffic of "${queue}" was not sampled: you are no operator of that queue.`);
  if (queues.length === 0) return refused;
  const everything = await context.filter({});
  const values = new Map<string, number>();
  let done = 0;
  for (const queue of queues) traffic.set(queue, []);
  const take: TrafficOptions["take"] = (queue, message) => {
    const examined = everything.match(message);
    const rows = traffic.get(queue) ?? [];
    // A message on its way back from a retry loop is not healthy.
    if (!examined || examined.decoded.deaths.some((death) => death.queue === queue)) return true;
    const row = rowOf(examined, fields, true);
    const size = (values.get(queue) ?? 0) + row.size;
    values.set(queue, size);
    onProgress?.({ done: ++done, total: TRAFFIC.messages * queues.length, detail: "messages of traffic, at most" });
    return rows.push(row) < TRAFFIC.messages && size < TRAFFIC.values / queues.length;
  };
  const warnings = await context.sampleTraffic(queues, { ms, signal, take });
  const quiet = queues.filter((queue) => (traffic.get(queue)?.length ?? 0) < MIN_COMPARED);
  const tooFew = (queue: string): string =>
    `Too little traffic of "${queue}" was seen to compare with: ${traffic.get(queue)?.length} of the ${MIN_COMPARED} messages needed.`;
  return [...refused, ...warnings, ...quiet.map(tooFew)];
}

function explain({ group, count, rows }: GroupSample, traffic: Row[] = [], others: Row[]): ExplainedGroup {
  const [comparedWith, compared] =
    traffic.length >= MIN_COMPARED
      ? (["traffic", traffic] as const)
      : others.length >= MIN_COMPARED
        ? (["dead-letters", others] as const)
        : (["nothing", []] as const);
  const factors = comparedWith === "nothing" ? [] : findFactors(rows, compared, COMPARED[comparedWith]);
  const burst = findBurst(rows, others);
  const figure = (number: number): string => number.toLocaleString("en-US");
  const sentences = [
    rows.length < count && `This is from an even sample of ${figure(rows.length)} of the ${figure(count)} messages.`,
    comparedWith === "nothing"
      ? "There is too little to compare with: no sample of traffic, and few or no dead letters of other groups."
      : `Compared with ${figure(compared.length)} of ${COMPARED[comparedWith]}.`,
    comparedWith !== "nothing" && conclusionOf(factors, rows, compared),
  ];
  return {
    ...group,
    count,
    sampled: rows.length,
    comparedWith,
    compared: compared.length,
    factors: burst ? [...factors, burst] : factors,
    common: comparedWith === "nothing" ? findCommon(rows) : [],
    summary: sentences.filter(Boolean).join(" "),
  };
}

/** Below this many messages on either side, a real cause can fail to stand out. */
const ENOUGH_TO_TELL = 20;

function conclusionOf(factors: readonly Factor[], rows: readonly Row[], compared: readonly Row[]): string {
  if (factors.length > 0) return "These are correlations, and need not be causes.";
  if ([...rows, ...compared].some(({ isMasked }) => isMasked)) {
    return "Nothing stands out in what you may see, but masked values were not compared.";
  }
  return Math.min(rows.length, compared.length) < ENOUGH_TO_TELL
    ? "Nothing stands out in their content, but these are too few messages to rule the data out."
    : "Nothing stands out in their content. That points to an outage, and not to the data.";
}
