import type { Model } from "../topology/model/model.js";
import type { ModelQueue } from "../topology/model/queue.js";
import type { Location } from "../topology/model/snapshot.js";
import { fixOf } from "./fix.js";
import type { Remedy } from "./remedy.js";
import type { Problem, Rule, Severity } from "./rule.js";
import { RULES } from "./rules/list.js";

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
}

export interface AuditReport {
  /** Errors first. */
  findings: Finding[];
  summary: Record<Severity | "silenced" | "queues", number>;
  /** What was assumed, or could not be checked. */
  notes: string[];
}

interface Found extends Problem {
  rule: Rule;
  queue: { name: string; location?: Location | undefined };
}

const SEVERITIES: Severity[] = ["error", "warning", "info"];

/** Runs every rule on every queue. `silenced` comes from `compileSilences`. */
export function audit(models: readonly Model[], silenced?: (rule: string, queue: string) => boolean): AuditReport {
  const summary = { error: 0, warning: 0, info: 0, silenced: 0, queues: 0 };
  const findings = models.flatMap((model) => {
    const all = RULES.flatMap((rule) => problemsOf(rule, model));
    const reported = all.filter(({ rule, queue }) => !silenced?.(rule.name, queue.name));
    summary.queues += model.queues.size;
    summary.silenced += all.length - reported.length;
    const combined = combineRemedies(reported);
    return reported.map(({ rule, queue, severity = rule.severity, message, remedy }): Finding => {
      const fix = fixOf(combined(remedy), queue.name, model.snapshot);
      return {
        rule: rule.name,
        severity,
        vhost: model.snapshot.vhost,
        queue: queue.name,
        message,
        fix,
        ...queue.location,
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

function problemsOf(rule: Rule, model: Model): Found[] {
  const ofVhost = rule.checkVhost?.(model) ?? [];
  return [
    ...[...model.queues.values()].flatMap((queue) => runRule(rule, queue, model)),
    ...ofVhost.map(({ queue: name, location, ...problem }) => ({ ...problem, rule, queue: { name, location } })),
  ];
}

function runRule(rule: Rule, queue: ModelQueue, model: Model): Found[] {
  if (rule.roles && !rule.roles.some((role) => role === model.role(queue.name))) return [];
  if (rule.reads?.some((key) => queue.doubt?.keys.includes(key))) return [];
  const problem = rule.check?.(queue, model);
  return problem ? [{ ...problem, rule, queue }] : [];
}

/**
 * Only one policy applies to a queue, so a second fix would undo the first. Every fix that changes a queue's settings
 * therefore makes all the changes that the queue needs, and declares what they rely on.
 */
function combineRemedies(found: Found[]): (remedy: Remedy) => Remedy {
  const byQueue = new Map<ModelQueue, Remedy>();
  for (const { remedy } of found) {
    if (!remedy.settings) continue;
    const { queue, changes } = remedy.settings;
    const earlier = byQueue.get(queue);
    const both = <Item>(list: (from: Remedy) => Item[] | undefined): Item[] => {
      const items = [...(list(earlier ?? {}) ?? []), ...(list(remedy) ?? [])];
      return [...new Map(items.map((item) => [JSON.stringify(item), item])).values()];
    };
    byQueue.set(queue, {
      exchanges: both((from) => from.exchanges),
      queues: both((from) => from.queues),
      bindings: both((from) => from.bindings),
      settings: { queue, changes: { ...changes, ...earlier?.settings?.changes } },
    });
  }
  return (remedy) => ({ ...remedy, ...(remedy.settings && byQueue.get(remedy.settings.queue)) });
}
