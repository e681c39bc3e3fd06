import { LazaretError } from "../../errors.js";
import { shellWord } from "../../message/shell-word.js";
import { type DiscardReport, discard, executeDiscard, planDiscard } from "../../operations/discard.js";
import type { Filter } from "../../operations/filter/filter.js";
import type { PeekReport } from "../../operations/peek.js";
import { ExportFile, exportFileName } from "../../queue/export-file.js";
import { type ArchiveOptions, addArchiveOptions, cliActor, shelfOf, withArchive } from "../archive.js";
import type { CliCommand } from "../command.js";
import { checkCanConfirm, confirm, yesOption } from "../confirm.js";
import type { CommandContext } from "../context.js";
import { EXIT, type ExitCode } from "../exit.js";
import { figure, messages } from "../figures.js";
import { note, print, printJson, warn } from "../output.js";
import { printable } from "../printable.js";
import { withProgress } from "../progress.js";
import { addSelectionOptions, compileFilter, type SelectionOptions } from "../selection.js";
import { table } from "../table.js";

interface Options extends SelectionOptions, ArchiveOptions {
  out?: string;
  dryRun?: boolean;
  yes?: boolean;
}

const GROUPS_SHOWN = 10;

export const command: CliCommand<Options> = {
  configure(program) {
    program
      .description(
        'Removes messages, each only after its copy is on disk. "lazaret import" on that file undoes it. ' +
          'A full disk or a kill loses nothing. With --archived, the archive keeps the copy, and "lazaret undo" undoes it.',
      )
      .argument("<queue>", "the dead-letter queue")
      .option("--out <file>", "a new file for the copy; by default QUEUE-discarded-TIME.ndjson in this folder");
    addArchiveOptions(addSelectionOptions(program))
      .option("--dry-run", "show what would be removed, and remove nothing")
      .addOption(yesOption());
  },
  examples: [
    "lazaret discard orders.dlq --group 3fa94c1e",
    `lazaret discard orders.dlq --where 'body.customer == "test"' --dry-run`,
    "lazaret discard orders.dlq --out old-orders.ndjson --yes --json",
    "lazaret discard orders.dlq --archived --group 3fa94c1e",
  ],

  async run([queue = ""], options, context) {
    const { out = exportFileName(queue, "discarded"), dryRun, yes } = options;
    const selection = await compileFilter(options, queue);
    if (out === "-" && !dryRun) {
      throw new LazaretError("INVALID_INPUT", "A discard needs a file: a pipe cannot say that the copy is on disk.");
    }
    if (!dryRun) checkCanConfirm(yes);
    if (options.archived) return discardArchived(queue, selection, options, context);
    if (dryRun) {
      const plan = await withProgress("Reading", context, (controls) =>
        planDiscard(context, queue, selection, controls),
      );
      return showPlan(plan.report, context);
    }
    const file = await ExportFile.create(out);
    const undo = undoCommand(out, context);
    try {
      const report = yes
        ? await withProgress("Discarding", context, (controls) => discard(context, queue, selection, file, controls))
        : await askAndDiscard(queue, selection, file, context);
      return finish(report, file.isEmpty ? { file: null, undo: null } : { file: out, undo }, context);
    } catch (error) {
      if (!file.isEmpty) note(printable(`What was removed is in "${out}". To undo: ${undo}`));
      throw error;
    } finally {
      await file.close();
    }
  },
};

function undoCommand(path: string, { urlSource }: CommandContext): string {
  const file = shellWord(path.startsWith("-") ? `./${path}` : path);
  return `lazaret import ${file}${urlSource === "option" ? " --url <the same URL>" : ""}`;
}

async function discardArchived(
  queue: string,
  selection: Filter,
  options: Options,
  context: CommandContext,
): Promise<ExitCode> {
  const { executeArchivedDiscard, planArchivedDiscard } = await import("../../operations/archive/discard.js");
  const { db, out, dryRun, yes } = options;
  const { signal } = context;
  return withArchive(db, async (archive) => {
    const shelf = shelfOf(context, queue, options);
    const plan = await withProgress("Reading", context, (controls) =>
      planArchivedDiscard(archive, shelf, selection, controls),
    );
    const { selected, stopped, warnings } = plan.report;
    if (dryRun) return showPlan(plan.report, context);
    const asks = selected > 0 && !signal.aborted;
    if (asks && !yes) note(describePlan(plan.report));
    if (!(asks && (await confirm(`Discard ${messages(selected)} in the archive?`, { yes, signal })))) {
      return finish(untouched(plan.report), { file: null, undo: null }, context);
    }
    const copy = out === undefined ? undefined : await ExportFile.create(out);
    const report = await executeArchivedDiscard(archive, plan, { actor: cliActor(), copy, signal }).finally(() =>
      copy?.close(),
    );
    const undo =
      report.actionId &&
      `lazaret undo ${report.actionId} --db ${archive.kind === "sqlite" ? shellWord(db) : "<the same URL>"}`;
    return finish({ ...report, stopped: report.stopped ?? stopped, warnings }, { file: out ?? null, undo }, context);
  });
}

function showPlan(report: PeekReport, context: CommandContext): ExitCode {
  warn(report.warnings);
  if (context.json) printJson({ ...untouched(report), dryRun: true, file: null, undo: null, groups: report.groups });
  else print(describePlan(report));
  return report.stopped === null ? EXIT.done : EXIT.undone;
}

async function askAndDiscard(
  queue: string,
  selection: Filter,
  file: ExportFile,
  context: CommandContext,
): Promise<DiscardReport> {
  const plan = await withProgress("Reading", context, (controls) => planDiscard(context, queue, selection, controls));
  const { selected, warnings, stopped } = plan.report;
  if (selected === 0 || context.signal.aborted) return untouched(plan.report);
  warn(warnings);
  note(describePlan(plan.report));
  if (!(await confirm(`Discard ${messages(selected)}, with a copy in "${file.path}"?`, { signal: context.signal }))) {
    return { ...untouched(plan.report), warnings: [] };
  }
  const report = await withProgress("Discarding", context, (controls) => executeDiscard(context, plan, file, controls));
  const unsaid = report.warnings.filter((warning) => !warnings.includes(warning));
  const gone = report.skipped > 0 ? `${messages(report.skipped)} left the queue after the plan was made.` : null;
  return { ...report, stopped: report.stopped ?? stopped ?? gone, warnings: unsaid };
}

function untouched({ queue, total, selected, stopped, warnings }: PeekReport): DiscardReport {
  return { queue, total, selected, discarded: 0, failed: 0, skipped: selected, stopped, warnings };
}

function describePlan({ queue, total, selected, groups, stopped }: PeekReport): string {
  const shown = groups.slice(0, GROUPS_SHOWN);
  const others = shown.reduce((rest, { count }) => rest - count, selected);
  const rows = shown.map(({ id, count, failedQueue, errorType, pattern, reason }) => {
    const error = [errorType, pattern].filter(Boolean).join(": ") || (reason ?? "?");
    return [id, count, failedQueue ?? "?", error.slice(0, 70)];
  });
  if (others > 0) rows.push(["others", others, "", ""]);
  const lines = [`Would discard ${figure(selected)} of ${messages(total)} in "${queue}".`, stopped ?? []].flat();
  const drawn = rows.length > 0 ? [table(["Group", "Count", "Failed in", "Error"], rows)] : [];
  return [...drawn, ...lines.map(printable)].join("\n");
}

function finish(
  report: DiscardReport,
  copy: Record<"file" | "undo", string | null>,
  { json }: CommandContext,
): ExitCode {
  const { queue, total, selected, discarded, failed, stopped } = report;
  warn(report.warnings);
  const lines = [
    `Discarded ${figure(discarded)} of ${messages(total)} in "${queue}".`,
    ...(failed > 0 ? [`${messages(failed)} could not be discarded, and stayed.`] : []),
    ...(stopped === null ? [] : [stopped]),
    ...(copy.undo === null
      ? []
      : [`${copy.file === null ? "" : `The copy is in "${copy.file}". `}To undo: ${copy.undo}`]),
  ];
  if (json) printJson({ ...report, dryRun: false, ...copy });
  else print(lines.map(printable).join("\n"));
  return discarded === selected && stopped === null ? EXIT.done : EXIT.undone;
}
