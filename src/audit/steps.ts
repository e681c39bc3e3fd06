import type { ModelQueue } from "../topology/model/queue.js";
import type { Snapshot } from "../topology/model/snapshot.js";
import { mergePolicies } from "../topology/policy.js";
import type { Change } from "./change.js";
import { type Placement, place } from "./placement.js";
import type { Changes, Remedy } from "./remedy.js";

/** A remedy as part of a fix. Round 0 is the rule's own, and each later round corrects what the earlier ones left. */
export interface Step extends Remedy {
  round: number;
}

export interface Resolved {
  /** In an order in which each has what it needs, and no dead letter is sent to a place that is not ready. */
  changes: Change[];
  /** One for each queue whose settings change. */
  placements: (Placement & { queue: ModelQueue; wanted: Changes })[];
}

/** Turns steps into changes, with one policy for each queue. For one key, the latest round and then the first step wins. */
export function resolveSteps(steps: readonly Step[], { brokerVersion }: Snapshot): Resolved {
  const settings = new Map<string, { queue: ModelQueue; wanted: Changes }>();
  for (const step of steps.toSorted((a, b) => b.round - a.round)) {
    if (!step.settings) continue;
    const { queue, changes } = step.settings;
    // The earliest round comes last, and has the queue as it is without any fix.
    settings.set(queue.name, { queue, wanted: { ...changes, ...settings.get(queue.name)?.wanted } });
  }
  const placements = [...settings.values()].map(({ queue, wanted }) => ({
    ...place(queue, wanted, brokerVersion),
    queue,
    wanted,
  }));
  const policies = placements.flatMap(({ queue, policy }) => {
    if (!policy) return [];
    const { winner, tied, displaced } = queue.policies;
    const replaces = [winner, ...tied, ...displaced].find((other) => other?.name === policy.name) ?? null;
    const displaces = winner && winner !== replaces ? winner.name : null;
    const expected = mergePolicies(policy, queue.operatorPolicies.winner);
    return [{ kind: "policy" as const, queue: queue.name, policy, displaces, replaces, expected }];
  });
  const queues = distinct(steps.flatMap((step) => step.queues ?? []));
  const created = new Set(queues.map(({ name }) => name));
  const changes: Change[] = [
    ...distinct(steps.flatMap((step) => step.exchanges ?? [])).map((one): Change => ({ kind: "exchange", ...one })),
    ...policies.filter(({ queue }) => created.has(queue)),
    ...queues.map((one): Change => ({ kind: "queue", ...one })),
    ...distinct(steps.flatMap((step) => step.bindings ?? [])).map((one): Change => ({ kind: "binding", ...one })),
    ...policies.filter(({ queue }) => !created.has(queue)),
  ];
  return { changes, placements };
}

/**
 * Only one policy applies to a queue, so a second script would undo the first. Every script that changes a queue's
 * settings therefore makes all the changes that the queue needs, and declares what they rely on.
 */
export function combineSteps(fixes: readonly Step[][]): (steps: Step[]) => Step[] {
  const changed = (steps: Step[]): string[] => [
    ...new Set(steps.flatMap(({ settings }) => settings?.queue.name ?? [])),
  ];
  const byQueue = new Map<string, Map<string, Step>>();
  for (const steps of fixes) {
    for (const name of changed(steps)) {
      const shared = byQueue.get(name) ?? new Map<string, Step>();
      for (const step of steps) shared.set(identityOf(step), step);
      byQueue.set(name, shared);
    }
  }
  return (steps) => [...changed(steps).flatMap((name) => [...(byQueue.get(name)?.values() ?? [])]), ...steps];
}

/** The same for two remedies that make the same changes. */
export function identityOf({ exchanges, queues, bindings, settings }: Remedy): string {
  return JSON.stringify([exchanges, queues, bindings, settings?.queue.name, settings?.changes]);
}

function distinct<Item>(items: Item[]): Item[] {
  return [...new Map(items.map((item) => [JSON.stringify(item), item])).values()];
}
