import { isAtLeast, type QueueFacts, SETTING_KEYS } from "./effective.js";

/** The arguments (less their "x-") and policy keys that cannot make a queue drop a message, or that Lazaret allows for. */
const UNDERSTOOD_KEYS: ReadonlySet<string> = new Set([
  ...SETTING_KEYS,
  "consumer-disconnected-timeout",
  "consumer-timeout",
  "delayed-retry-max",
  "delayed-retry-min",
  "delayed-retry-type",
  "federation-upstream",
  "federation-upstream-pattern",
  "federation-upstream-set",
  "ha-mode",
  "ha-params",
  "ha-policy",
  "ha-promote-on-failure",
  "ha-promote-on-shutdown",
  "ha-sync-batch-size",
  "ha-sync-mode",
  "initial-cluster-size",
  "max-age",
  "max-in-memory-bytes",
  "max-in-memory-length",
  "max-priority",
  "queue-leader-locator",
  "queue-master-locator",
  "queue-mode",
  "queue-type",
  "queue-version",
  "quorum-initial-group-size",
  "quorum-target-group-size",
  "single-active-consumer",
  "stream-filter-size-bytes",
  "stream-max-segment-size-bytes",
  "target-group-size",
]);

const UNDERSTOOD_TYPES: readonly string[] = ["classic", "quorum", "stream"];

/** The first thing about a queue whose effect Lazaret does not know, in words. Such a queue counts as unsafe. */
export function notUnderstood({ type, arguments: args, policy, brokerVersion }: QueueFacts): string | undefined {
  if (isAtLeast(brokerVersion, 4, 4)) return `RabbitMQ ${brokerVersion}`;
  if (!UNDERSTOOD_TYPES.includes(type)) return `the queue type "${type}"`;
  // The broker and its plugins ignore an argument that does not start with "x-".
  const argument = Object.keys(args).find((name) => name.startsWith("x-") && !UNDERSTOOD_KEYS.has(name.slice(2)));
  if (argument !== undefined) return `the argument "${argument}"`;
  const key = Object.keys(policy).find((name) => !UNDERSTOOD_KEYS.has(name));
  return key === undefined ? undefined : `the policy key "${key}"`;
}

/** Whether the queue holds returned messages back for a while. They count towards its limits, but not its depth. */
export function delaysReturns({ type, arguments: args, policy, brokerVersion }: QueueFacts): boolean {
  const asked = [args["x-delayed-retry-type"], policy["delayed-retry-type"]];
  // Older brokers accept the argument and ignore it.
  return type === "quorum" && isAtLeast(brokerVersion, 4, 3) && asked.some((value) => value && value !== "disabled");
}

/** How a queue ranks a message by its priority. A later message of a higher rank is delivered first. */
export function rankingOf({ type, arguments: args, brokerVersion }: QueueFacts): (priority?: number) => number {
  if (type !== "quorum") return (priority = 0) => Math.min(priority, Number(args["x-max-priority"]) || 0);
  if (isAtLeast(brokerVersion, 4, 3)) return (priority = 4) => Math.min(priority, 31);
  return isAtLeast(brokerVersion, 4, 0) ? (priority = 0) => (priority > 4 ? 1 : 0) : () => 0;
}
