import { matchesPattern } from "../name-pattern.js";

/** Some queues, by patterns in which `*` stands for any text. A list that is left out means all. */
export interface Scope {
  vhosts?: readonly string[];
  queues?: readonly string[];
}

/** What something belongs to: a queue, a whole vhost (no queue), or the whole service (no vhost). */
export interface Subject {
  vhost: string | null;
  queue?: string | null;
}

/** Whether the scope holds all of the subject. So a scope of some queues does not hold their vhost. */
export function covers({ vhosts, queues }: Scope, { vhost, queue }: Subject): boolean {
  return matchesAny(vhosts, vhost) && matchesAny(queues, queue);
}

function matchesAny(patterns: readonly string[] | undefined, name: string | null | undefined): boolean {
  if (patterns === undefined || patterns.includes("*")) return true;
  return typeof name === "string" && patterns.some((pattern) => matchesPattern(pattern, name));
}
