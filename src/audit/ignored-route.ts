import type { Settings } from "../topology/effective.js";
import type { Model } from "../topology/model/model.js";
import type { ModelQueue } from "../topology/model/queue.js";
import { PolicyIndex } from "../topology/policy.js";
import { setsDlx } from "./intended-policy.js";

export function deadLetterArgumentsIn(args: Settings): string[] {
  return Object.keys(args).filter((name) => /^(?:x-)?dead-letter-/.test(name));
}

/** A sentence on where somebody set a dead-letter exchange for the queue to no effect, if they did. */
export function ignoredRouteOf({ name, type }: ModelQueue, model: Model): string | undefined {
  for (const binding of model.inbound(name)) {
    const places: [Settings, string][] = [
      [model.router.exchange(binding.source)?.arguments ?? {}, `exchange "${binding.source}"`],
      [binding.arguments, `its binding to "${binding.source}"`],
    ];
    for (const [args, place] of places) {
      const argument = deadLetterArgumentsIn(args).find((key) => key.endsWith("-exchange"));
      if (argument !== undefined) return `${argument} is set on ${place}, where the broker ignores it.`;
    }
  }
  const { replacedPolicies = [], brokerVersion } = model.snapshot;
  const replaced = replacedPolicies.find(
    ({ policy }) => setsDlx(policy) && new PolicyIndex([policy], brokerVersion).choose(name, type).winner,
  );
  return replaced && `Policy "${replaced.policy.name}" would give it one, but a later policy of that name replaces it.`;
}
