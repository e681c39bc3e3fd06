import type { Model } from "../topology/model/model.js";
import type { ModelQueue } from "../topology/model/queue.js";
import type { Problem, Rule } from "./rule.js";
import { RULES } from "./rules/list.js";

export interface Found extends Problem {
  rule: Rule;
  queue: ModelQueue;
}

/** Runs every rule on the queues, by default on all. The problems are in the order of the rules. */
export function findProblems(model: Model, queues: readonly ModelQueue[] = [...model.queues.values()]): Found[] {
  return RULES.flatMap((rule) => queues.flatMap((queue) => runRule(rule, queue, model)));
}

function runRule(rule: Rule, queue: ModelQueue, model: Model): Found[] {
  if (rule.roles && !rule.roles.some((role) => role === model.role(queue.name))) return [];
  if (rule.reads?.some((key) => queue.doubt?.keys.includes(key))) return [];
  const problem = rule.check(queue, model);
  return problem ? [{ ...problem, rule, queue }] : [];
}
