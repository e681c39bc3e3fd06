import { SETTING_KEYS } from "../topology/effective.js";
import { Model } from "../topology/model/model.js";
import type { ModelQueue } from "../topology/model/queue.js";
import { traceDeadLetter } from "../topology/model/trace.js";
import { withChanges } from "./change.js";
import { BINDINGS_EXAMINED } from "./dead-end.js";
import { type Found, findProblems } from "./problems.js";
import { ownDlq, type Remedy } from "./remedy.js";
import { identityOf, resolveSteps, type Step } from "./steps.js";

export interface CheckedFix {
  found: Found;
  /** Empty where there is only advice to give. */
  steps: Step[];
  /** In the model, the steps end the problem and cause no error. */
  works: boolean;
}

/** Enough for a corrected argument, the exchange that it names, a DLQ behind that, and the DLQ's policy. */
const MAX_ROUNDS = 6;
/** Trying a fix means building the model again. Above this many fixes times queues, all are tried in one model. */
const MAX_WORK = 2000;
const NO_SETTINGS = Object.fromEntries(SETTING_KEYS.map((key) => [key, null]));

/** As `checkFixes`, but each fix has to work without the others, where the vhost is small enough to try that. */
export function checkEachFix(model: Model, chosen: readonly Found[], all: readonly Found[]): CheckedFix[] {
  const work = chosen.filter(({ remedy }) => changesAnything(remedy)).length * model.queues.size;
  return work > MAX_WORK ? checkFixes(model, chosen, all) : chosen.flatMap((one) => checkFixes(model, [one], all));
}

/**
 * Applies the remedies of `chosen` to a copy of the model and audits the copy. A problem that a remedy causes or leaves
 * adds its own remedy to the fix, and the copy is audited again. The rest of `all`, the model's problems, is left alone.
 */
export function checkFixes(model: Model, chosen: readonly Found[], all: readonly Found[]): CheckedFix[] {
  const fixes = chosen.map((found): CheckedFix => {
    return { found, steps: changesAnything(found.remedy) ? [{ ...found.remedy, round: 0 }] : [], works: false };
  });
  const tried = fixes.filter(({ steps }) => steps.length > 0);
  if (tried.length === 0) return fixes;
  const known = new Set(all.map(keyOf));
  /** Each new queue, as it was before a fix gave it a policy. */
  const created = new Map<string, ModelQueue>();

  for (let round = 1, grew = true; grew; round++) {
    const { changes } = resolveSteps(
      tried.flatMap(({ steps }) => steps),
      model.snapshot,
    );
    const after = new Model(withChanges(model.snapshot, changes));
    for (const { name } of changes.filter((change) => change.kind === "queue")) {
      if (!created.has(name)) created.set(name, after.queue(name));
    }
    const problems = new Map<string, Found[]>();
    const problemsIn = (name: string): Found[] => {
      const found = problems.get(name) ?? findProblems(after, [after.queue(name)]);
      problems.set(name, found);
      return found;
    };
    grew = false;
    for (const fix of tried) {
      const { found, steps } = fix;
      const near = [...queuesNear(fix, after), ...queuesWithNewRole(fix, model, after)].flatMap(problemsIn);
      const left = near.filter((problem) => keyOf(problem) === keyOf(found));
      const caused = near.filter((problem) => !known.has(keyOf(problem)) && severityOf(problem) !== "info");
      const errors = [...left, ...caused].filter((problem) => severityOf(problem) === "error");
      const unsafe = errors.length > 0 || onlyHidesLoss(found, model, after);
      fix.works = left.length === 0 && !unsafe && steps.every(isDeclarable);

      const taken = new Set(steps.map(identityOf));
      const isNew = (remedy: Remedy): boolean => changesAnything(remedy) && !taken.has(identityOf(remedy));
      // A new DLQ is exempted first, since what it inherits can make it look like a wait queue to the rules.
      const exemptions = steps.flatMap(({ queues = [] }) => queues.flatMap(({ name }) => exempt(created.get(name))));
      const queue = model.queue(found.queue.name);
      const canReroute = model.role(queue.name) === "work" && !("x-dead-letter-exchange" in queue.arguments);
      const next = [
        exemptions,
        [...left, ...caused].map(({ remedy }) => remedy),
        unsafe && canReroute ? [ownDlq(after, queue)] : [],
      ].find((remedies) => remedies.some(isNew));
      if (!next || round > MAX_ROUNDS) continue;
      grew = true;
      for (const remedy of next.filter(isNew)) {
        const { settings } = remedy;
        const before = settings && (created.get(settings.queue.name) ?? model.queue(settings.queue.name));
        steps.push({ ...remedy, settings: settings && before && { queue: before, changes: settings.changes }, round });
      }
    }
  }
  for (const fix of tried.filter(({ works }) => !works)) {
    // Steps that an argument or an operator policy blocks still show what to change by hand.
    const { placements } = resolveSteps(fix.steps, model.snapshot);
    if (!placements.some((one) => Object.keys(one.arguments).length + one.operatorKeys.length > 0)) fix.steps = [];
  }
  return fixes;
}

/** The finding's queue, those that its fix declares or changes, and those that its dead letters then reach. */
function queuesNear({ found, steps }: CheckedFix, after: Model): string[] {
  const { queues, via } = traceDeadLetter(after, found.queue.name, "rejected");
  const declared = steps.flatMap((step) => step.queues ?? []).map(({ name }) => name);
  const changed = steps.flatMap(({ settings }) => settings?.queue.name ?? []);
  return [...new Set([found.queue.name, ...declared, ...changed, ...queues, ...via])];
}

/** A queue behind a broken exchange passes for a DLQ, and can turn out to be a work queue once the route is whole. */
function queuesWithNewRole({ found, steps }: CheckedFix, before: Model, after: Model): string[] {
  const routes = [...before.exits(found.queue.name), ...steps.flatMap((step) => step.bindings ?? [])];
  return [...new Set(routes.map(({ exchange }) => exchange))]
    .flatMap((exchange) => before.router.exchange(exchange)?.bindings.slice(0, BINDINGS_EXAMINED) ?? [])
    .map(({ destination }) => destination)
    .filter((name) => before.queues.has(name) && before.role(name) !== after.role(name));
}

/** A loss that turns into a route that the model cannot follow raises no error, and may be a loss all the same. */
function onlyHidesLoss(found: Found, before: Model, after: Model): boolean {
  const verdictIn = (model: Model): string => traceDeadLetter(model, found.queue.name, "rejected").verdict;
  return severityOf(found) === "error" && verdictIn(after) === "unknown" && verdictIn(before) !== "unknown";
}

/** The broker keeps "amq." for itself, and AMQP has 255 bytes for a name. */
function isDeclarable({ queues = [], exchanges = [] }: Remedy): boolean {
  return [...queues, ...exchanges].every(({ name }) => !name.startsWith("amq.") && Buffer.byteLength(name) <= 255);
}

/** Keeps the limits, the TTL and the route of a broad policy off a new DLQ. */
function exempt(dlq: ModelQueue | undefined): Remedy[] {
  if (!dlq) return [];
  const { winner, tied, unreadable } = dlq.policies;
  const caught = [winner, ...tied, ...unreadable].some(
    (one) => one && SETTING_KEYS.some((key) => key in one.definition),
  );
  // The overflow does nothing without a limit. It makes sure that there is a policy, whichever of several applies now.
  return caught ? [{ settings: { queue: dlq, changes: { ...NO_SETTINGS, overflow: "reject-publish" } } }] : [];
}

export function changesAnything({ exchanges, queues, bindings, settings }: Remedy): boolean {
  return [exchanges, queues, bindings, settings].some((part) => part !== undefined);
}

function severityOf({ rule, severity = rule.severity }: Found): string {
  return severity;
}

function keyOf({ rule, queue }: Found): string {
  return `${rule.name}:${queue.name}`;
}
