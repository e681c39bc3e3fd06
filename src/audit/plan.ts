import type { Model } from "../topology/model/model.js";
import type { Change } from "./change.js";
import { type CheckedFix, checkFixes } from "./check.js";
import { fixSummaryOf } from "./fix.js";
import { findProblems } from "./problems.js";
import { resolveSteps } from "./steps.js";

interface PlannedFix {
  rule: string;
  queue: string;
  summary: string;
}

export interface FixPlan {
  vhost: string;
  /** The findings that `changes` end. */
  fixes: PlannedFix[];
  /** The chosen errors and warnings that only a person can mend. */
  advice: PlannedFix[];
  changes: Change[];
}

/** The changes that mend the chosen findings of a live vhost. They are checked together against the model. */
export function planFixes(model: Model, isChosen: (rule: string, queue: string) => boolean): FixPlan {
  const { snapshot } = model;
  const all = findProblems(model);
  let fixes = checkFixes(
    model,
    all.filter(({ rule, queue }) => isChosen(rule.name, queue.name)),
    all,
  );
  const advice: CheckedFix[] = [];
  // A fix may have worked only because of one that is now left out.
  while (fixes.some(({ works }) => !works)) {
    for (const fix of fixes) if (!fix.works) advice.push(fix);
    fixes = checkFixes(
      model,
      fixes.flatMap(({ found, works }) => (works ? [found] : [])),
      all,
    );
  }
  const describe = (fix: CheckedFix): PlannedFix => ({
    rule: fix.found.rule.name,
    queue: fix.found.queue.name,
    summary: fixSummaryOf(fix, snapshot),
  });
  // Undoing a binding that was there before would break its route.
  const exists = (change: Change): boolean =>
    change.kind === "binding" &&
    model.inbound(change.queue).some(({ source, routingKey, arguments: args }) => {
      return source === change.exchange && routingKey === change.routingKey && Object.keys(args).length === 0;
    });
  const { changes } = resolveSteps(
    fixes.flatMap(({ steps }) => steps),
    snapshot,
  );
  return {
    vhost: snapshot.vhost,
    fixes: fixes.map(describe),
    advice: advice.filter(({ found }) => (found.severity ?? found.rule.severity) !== "info").map(describe),
    changes: changes.filter((change) => !exists(change)),
  };
}
