import type { Model } from "../topology/model/model.js";
import { checkEachFix } from "./check.js";
import { fixOf, fixSummaryOf } from "./fix.js";
import { findProblems } from "./problems.js";
import type { Severity } from "./rule.js";
import { combineSteps } from "./steps.js";

export interface Finding {
  rule: string;
  severity: Severity;
  vhost: string;
  /** Empty for a finding about an exchange or a policy. */
  queue: string;
  /** What would happen. It holds names, which are untrusted text. */
  message: string;
  /** See `fixOf`. */
  fix: string;
  /** In an audit of files: where the queue, exchange, binding or policy is declared. */
  file?: string;
  line?: number;
  /** What the fix changes, or the advice, in words. It holds names, which are untrusted text. */
  fixSummary: string;
  /** Whether `lazaret audit --fix` can apply it. False for advice, and for a finding in a file. */
  fixable: boolean;
}

export interface AuditReport {
  /** Errors first. */
  findings: Finding[];
  summary: Record<Severity | "silenced" | "queues", number>;
  /** What was assumed, or could not be checked. */
  notes: string[];
}

const SEVERITIES: Severity[] = ["error", "warning", "info"];

/** Runs every rule on every queue. `silenced` comes from `compileSilences`. */
export function audit(models: readonly Model[], silenced?: (rule: string, queue: string) => boolean): AuditReport {
  const summary = { error: 0, warning: 0, info: 0, silenced: 0, queues: 0 };
  const findings = models.flatMap((model) => {
    const all = findProblems(model);
    const reported = all.filter(({ rule, queue }) => !silenced?.(rule.name, queue.name));
    summary.queues += model.queues.size;
    summary.silenced += all.length - reported.length;
    const checked = checkEachFix(model, reported, all);
    const combined = combineSteps(checked.map(({ steps }) => steps));
    return checked.map(({ found, steps, works }): Finding => {
      const { rule, queue, severity = rule.severity, message } = found;
      const fix = fixOf(found, combined(steps), model.snapshot);
      const fixSummary = fixSummaryOf({ found, steps, works }, model.snapshot);
      const fixable = works && model.snapshot.source === "broker";
      return {
        rule: rule.name,
        severity,
        vhost: model.snapshot.vhost,
        queue: queue.name,
        message,
        fix,
        ...queue.location,
        fixSummary,
        fixable,
      };
    });
  });
  for (const { severity } of findings) summary[severity]++;
  return {
    findings: findings.sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity)),
    summary,
    notes: [...new Set(models.flatMap(({ snapshot }) => snapshot.notes))],
  };
}
