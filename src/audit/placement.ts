import { isAtLeast, type Settings } from "../topology/effective.js";
import type { ModelQueue } from "../topology/model/queue.js";
import type { Policy } from "../topology/policy.js";
import { exactPattern } from "../topology/policy-pattern.js";
import type { Changes } from "./remedy.js";

/** Where changes to a queue's settings have to be made. */
export interface Placement {
  /** For this queue alone. It carries over the keys of the policy that it displaces. */
  policy: Policy | undefined;
  /** What no policy can override, by argument name. Null removes the argument. */
  arguments: Record<string, string | number | null>;
  /** The keys with which the operator policy stands in the way. */
  operatorKeys: string[];
}

const ROUTE = ["dead-letter-exchange", "dead-letter-routing-key"] as const;

/** The broker refuses an empty policy. Without a length limit, this has no effect. */
const HARMLESS: Settings = { overflow: "reject-publish" };

/** Prefers a policy, which takes effect on a live queue. An argument can only be changed by declaring the queue anew. */
export function place(queue: ModelQueue, changes: Changes, brokerVersion: string): Placement {
  const { winner, tied, unreadable } = queue.policies;
  const definition: Record<string, unknown> = { ...winner?.definition };
  const placement: Placement = { policy: undefined, arguments: {}, operatorKeys: [] };
  let changed = false;
  // An upgrade to 4.0 leaves mirroring keys in old policies, and refuses them in new ones.
  if (isAtLeast(brokerVersion, 4, 0)) for (const key in definition) if (key.startsWith("ha-")) delete definition[key];
  // Half of a new route is a broken one, so where an argument holds the exchange or the key, both go into arguments.
  const routeIsHeld = ROUTE.some(
    (key) => key in changes && `x-${key}` in queue.arguments && queue.arguments[`x-${key}`] !== changes[key],
  );

  for (const [key, wanted] of Object.entries(changes)) {
    if (routeIsHeld && ROUTE.some((part) => part === key)) {
      placement.arguments[`x-${key}`] = wanted;
      continue;
    }
    const blocks = (current: unknown): boolean => {
      if (current === undefined || current === wanted) return false;
      if (typeof current !== "number" || typeof wanted !== "number") return true;
      return current < wanted && (current >= 0 || Number.parseInt(brokerVersion, 10) < 4);
    };
    const policyWins = key === "overflow" && queue.type === "quorum";
    const byArgument = !policyWins && blocks(queue.arguments[`x-${key}`]);
    if (byArgument) placement.arguments[`x-${key}`] = wanted;
    if (blocks(queue.operatorPolicies.winner?.definition[key])) placement.operatorKeys.push(key);
    if (wanted === null ? !(key in definition) : byArgument && !blocks(definition[key])) continue;
    if (wanted === null) delete definition[key];
    else definition[key] = wanted;
    changed = true;
  }
  if (!changed) return placement;

  const pattern = exactPattern(queue.name);
  const own = winner?.pattern === pattern && winner["apply-to"] !== "all";
  const top = Math.max(-1, ...[winner, ...tied, ...unreadable].map((policy) => policy?.priority ?? -1));
  const policy = {
    name: own ? winner.name : `lazaret-fix-${queue.name}`,
    pattern,
    "apply-to": "queues",
    priority: top + 1,
    definition: Object.keys(definition).length > 0 ? definition : HARMLESS,
  };
  return { ...placement, policy };
}
