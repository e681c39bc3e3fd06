import type { Settings } from "../topology/effective.js";
import type { Snapshot } from "../topology/model/snapshot.js";
import type { QueueArguments } from "../topology/plan.js";
import type { Policy } from "../topology/policy.js";

/** One step that `protect` or a fix takes on a broker. An exchange without a type is a direct one. */
export type Change =
  | { kind: "exchange"; name: string; type?: string }
  | { kind: "queue"; name: string; arguments: QueueArguments }
  | { kind: "binding"; exchange: string; queue: string; routingKey: string }
  | PolicyChange;

/** A policy for one queue alone. */
export interface PolicyChange {
  kind: "policy";
  queue: string;
  policy: Policy;
  /** The policy that applied until now, and goes on applying to other queues. */
  displaces: string | null;
  /** The policy of the same name that an earlier run made. */
  replaces: Policy | null;
  /** The effective policy that the broker should report afterwards. */
  expected: Settings;
}

/** The vhost as it would be after the changes. */
export function withChanges(snapshot: Snapshot, changes: readonly Change[]): Snapshot {
  const [queues, exchanges, bindings] = [[...snapshot.queues], [...snapshot.exchanges], [...snapshot.bindings]];
  const policies = new Map(snapshot.policies.map((policy) => [policy.name, policy]));
  for (const change of changes) {
    if (change.kind === "policy") policies.set(change.policy.name, change.policy);
    else if (change.kind === "exchange") {
      exchanges.push({ name: change.name, type: change.type ?? "direct", arguments: {} });
    } else if (change.kind === "queue") {
      const { name, arguments: args } = change;
      const type = String(args["x-queue-type"] ?? "classic");
      queues.push({ name, type, durable: true, autoDelete: false, exclusive: false, arguments: args, counts: {} });
    } else {
      const { exchange: source, queue: destination, routingKey } = change;
      bindings.push({ source, destination, destinationType: "queue", routingKey, arguments: {} });
    }
  }
  return { ...snapshot, queues, exchanges, bindings, policies: [...policies.values()] };
}
