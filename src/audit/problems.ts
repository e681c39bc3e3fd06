import type { Model } from "../topology/model/model.js";
import type { ModelQueue } from "../topology/model/queue.js";
import type { Location } from "../topology/model/snapshot.js";
import type { Problem, Rule } from "./rule.js";
import { RULES } from "./rules/list.js";

export interface Found extends Problem {
  rule: Rule;
  /** Its name is empty for a problem of an exchange or a policy. */
  queue: { name: string; location?: Location | undefined };
}

/** Runs every rule on the whole vhost, or only the rules about a queue on these. The problems are in the order of the rules. */
export function findProblems(model: Model, queues?: readonly ModelQueue[]): Found[] {
  return RULES.flatMap((rule) => {
    const ofVhost = (queues ? undefined : rule.checkVhost?.(model)) ?? [];
    return [
      ...(queues ?? [...model.queues.values()]).flatMap((queue) => runRule(rule, queue, model)),
      ...ofVhost.map(({ queue: name, location, ...problem }) => ({ ...problem, rule, queue: { name, location } })),
    ];
  });
}

function runRule(rule: Rule, queue: ModelQueue, model: Model): Found[] {
  if (rule.roles && !rule.roles.some((role) => role === model.role(queue.name))) return [];
  if (rule.reads?.some((key) => queue.doubt?.keys.includes(key))) return [];
  const problem = rule.check?.(queue, model);
  return problem ? [{ ...problem, rule, queue }] : [];
}
