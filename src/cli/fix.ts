import { audit } from "../audit/audit.js";
import { type FixPlan, planFixes } from "../audit/plan.js";
import { compileSilences } from "../audit/silence.js";
import { messageOf } from "../errors.js";
import { type ApplyOutcome, applyChanges } from "../provision/apply.js";
import { undoOf } from "../provision/undo.js";
import { describeChange, describeOutcome } from "./changes.js";
import { confirm } from "./confirm.js";
import type { CommandContext } from "./context.js";
import { EXIT } from "./exit.js";
import { figure } from "./figures.js";
import { withFlags } from "./flags.js";
import { liveModels, requireManagement, type VhostOptions } from "./models.js";
import { note, print, printJson, warn } from "./output.js";
import { printable } from "./printable.js";
import { withProgress } from "./progress.js";

interface FixOptions extends VhostOptions {
  /** `RULE` or `RULE:QUEUE`, or true for every finding. */
  fix?: true | string;
  dryRun?: boolean;
  yes?: boolean;
}

const UNTOUCHED: ApplyOutcome = { made: [], verifiedBy: null, stopped: null };

/** `lazaret audit --fix`: shows the plan, asks, applies it, audits again, and prints how to undo it. */
export async function fixFindings(
  options: FixOptions,
  silenced: (rule: string, queue: string) => boolean,
  context: CommandContext,
): Promise<(typeof EXIT)[keyof typeof EXIT]> {
  const { fix, dryRun = false, yes } = options;
  const matches = compileSilences([typeof fix === "string" ? fix : "*"], "The rule to fix");
  const isChosen = (rule: string, queue: string): boolean => matches(rule, queue) && !silenced(rule, queue);
  const management = requireManagement(context);
  const models = await liveModels(context, options);
  const plans = models.map((model) => planFixes(model, isChosen));
  const pending = plans.filter(({ changes }) => changes.length > 0);
  const lines = plans.flatMap(describePlan).map(printable);

  const outcomes = new Map<FixPlan, ApplyOutcome>();
  if (pending.length > 0 && !dryRun) {
    note(lines.join("\n"));
    const agreed = await confirm("Make these changes?", { yes, signal: context.signal });
    for (const plan of pending) {
      const earlier = [...outcomes.values()].some(({ made }) => made.length > 0);
      const outcome = !agreed
        ? { ...UNTOUCHED, stopped: "Nothing was changed." }
        : await applyPlan(plan, context).catch((error: unknown) => {
            // The undo of an earlier vhost must still be printed.
            if (!earlier) throw error;
            return { ...UNTOUCHED, stopped: messageOf(error) };
          });
      outcomes.set(plan, outcome);
    }
  } else if (!context.json) {
    const none = lines.length > 0 ? "Nothing to change." : "No error or warning matches, so nothing was changed.";
    print([...lines, pending.length > 0 ? "Dry run: nothing was changed." : none].join("\n"));
  }

  const vhosts = plans.map((plan) => {
    const outcome = outcomes.get(plan) ?? UNTOUCHED;
    const { made, verifiedBy, stopped } = outcome;
    const undo = undoOf(made, { url: management.url, username: management.username, vhost: plan.vhost });
    if (!context.json && outcomes.has(plan)) {
      print(`${printable(`Vhost "${plan.vhost}":`)} ${describeOutcome(outcome, undo)}\n`);
    }
    return { ...plan, changed: made.length, verifiedBy, stopped, ...undo };
  });
  const changed = vhosts.some((vhost) => vhost.changed > 0);
  const current = !changed
    ? models
    : await liveModels(context, options).catch((error: unknown) => {
        warn([`The changes were made, but the audit could not be repeated: ${messageOf(error)}`]);
      });
  const report = current ? audit(current, silenced) : null;
  warn(report?.notes ?? []);
  if (context.json) printJson({ dryRun, vhosts, audit: report && { ...report, notes: withFlags(report.notes) } });
  else if (changed && report) {
    const { error, warning } = report.summary;
    const left = error + warning > 0 ? ' "lazaret audit" shows them.' : "";
    print(`Audited again. Errors: ${figure(error)}. Warnings: ${figure(warning)}.${left}`);
  }
  const remains = report?.findings.some(({ severity, rule, queue }) => severity === "error" && isChosen(rule, queue));
  return !report || remains || vhosts.some(({ stopped }) => stopped !== null) ? EXIT.undone : EXIT.done;
}

function applyPlan({ vhost, changes }: FixPlan, context: CommandContext): Promise<ApplyOutcome> {
  const url = new URL(context.url);
  url.pathname = `/${encodeURIComponent(vhost)}`;
  const access = { ...context, url: url.href, management: requireManagement(context).inVhost(vhost) };
  return withProgress("Fixing", context, (controls) => applyChanges(access, "audit", changes, controls));
}

function describePlan({ vhost, fixes, advice, changes }: FixPlan): string[] {
  if (fixes.length + advice.length === 0) return [];
  return [
    `In vhost "${vhost}":`,
    ...[...fixes, ...advice].map(({ rule, queue, summary }) => `${queue} (${rule}): ${summary}`),
    ...changes.map((change) => `  + ${describeChange(change)}`),
  ];
}
