import { LazaretError } from "../../errors.js";
import { type ApplyOutcome, applyChanges } from "../../provision/apply.js";
import { changesOf, type ProtectPlan, type ProtectRequest, planProtection } from "../../provision/protect/plan.js";
import { undoOf } from "../../provision/undo.js";
import { Model } from "../../topology/model/model.js";
import { describeChange, describeOutcome } from "../changes.js";
import type { CliCommand } from "../command.js";
import { checkCanConfirm, confirm, yesOption } from "../confirm.js";
import { EXIT } from "../exit.js";
import { withFlags } from "../flags.js";
import { requireManagement } from "../models.js";
import { note, print, printJson } from "../output.js";
import { printable } from "../printable.js";
import { withProgress } from "../progress.js";

interface Options {
  pattern?: string;
  atLeastOnce?: boolean;
  dryRun?: boolean;
  yes?: boolean;
}

export const command: CliCommand<Options> = {
  configure(command) {
    command
      .description(
        "Give live queues a DLQ without deleting them, by a policy that keeps the keys of the one it displaces. " +
          "A queue that dead-letters properly is left alone, and a quorum DLQ is made safe to look at. " +
          'It is safe to repeat, prints how to undo it, and needs the "policymaker" tag.',
      )
      .argument("[queue]", "a work queue, or a DLQ to make safe to look at")
      .option("--pattern <regex>", "every queue whose name matches, as in a policy")
      .option("--at-least-once", "also for a quorum queue with a length limit, which then refuses publishes when full")
      .option("--dry-run", "show the plan, and change nothing")
      .addOption(yesOption());
  },

  examples: [
    "lazaret protect orders --dry-run",
    "lazaret protect --pattern '^billing\\.' --yes --json",
    "lazaret protect orders.dlq",
  ],

  async run([queue], { pattern, atLeastOnce, dryRun = false, yes }, context) {
    const target = targetOf(queue, pattern);
    const management = requireManagement(context);
    const plan = planProtection(new Model(await management.snapshot()), { target, atLeastOnce });
    const planned = changesOf(plan).length;

    let outcome: ApplyOutcome = { made: [], verifiedBy: null, stopped: null };
    if (planned > 0 && !dryRun) {
      note(withFlags(describePlan(plan)));
      await management.checkMaySetPolicies();
      checkCanConfirm(yes);
      outcome = (await confirm("Make these changes?", { yes, signal: context.signal }))
        ? await withProgress("Protecting", context, (controls) =>
            applyChanges({ ...context, management }, "protect", changesOf(plan), controls),
          )
        : { ...outcome, stopped: "Nothing was changed." };
    } else if (!context.json) {
      print(
        `${withFlags(describePlan(plan))}\n${planned > 0 ? "Dry run: nothing was changed." : "Nothing to change."}`,
      );
    }

    const { made, verifiedBy, stopped } = outcome;
    const undo = undoOf(made, { url: management.url, username: management.username, vhost: plan.vhost });
    const left = plan.queues.filter(({ action }) => action === "blocked" || (action === "skipped" && queue));
    if (context.json) printJson({ ...withFlags(plan), dryRun, changed: made.length, verifiedBy, stopped, ...undo });
    else if (planned > 0 && !dryRun) print(describeOutcome(outcome, undo, left.length));
    return left.length > 0 || stopped !== null ? EXIT.undone : EXIT.done;
  },
};

function targetOf(queue: string | undefined, pattern: string | undefined): ProtectRequest["target"] {
  if (queue !== undefined && pattern === undefined) return { queue };
  if (pattern !== undefined && queue === undefined) return { pattern };
  throw new LazaretError("INVALID_INPUT", 'Give either a queue or --pattern. See "lazaret protect --help".');
}

function describePlan({ queues }: ProtectPlan): string {
  return queues
    .flatMap(({ queue, action, reason, changes, notes }) => [
      `${queue} (${action === "none" ? "left alone" : action}): ${reason}`,
      ...changes.map((change) => `  + ${describeChange(change)}`),
      ...notes.map((text) => `  ! ${text}`),
    ])
    .map(printable)
    .join("\n");
}
