import { isPostgres } from "../../archive/location.js";
import { LazaretError } from "../../errors.js";
import { shellWord } from "../../message/shell-word.js";
import type { DiscardReport } from "../../operations/discard.js";
import type { Selection } from "../../operations/filter/filter.js";
import type { MessageRequest } from "../../operations/operations.js";
import type { PeekReport } from "../../operations/peek.js";
import { ExportFile, exportFileName } from "../../queue/export-file.js";
import { type ArchiveOptions, addArchiveOptions, addLogOptions, requestOf } from "../archive.js";
import type { Backend, PlannedDiscard } from "../backend.js";
import type { CliCommand } from "../command.js";
import { checkCanConfirm, confirm, yesOption } from "../confirm.js";
import type { CommandContext } from "../context.js";
import { EXIT, type ExitCode } from "../exit.js";
import { figure, messages } from "../figures.js";
import { withFlags } from "../flags.js";
import { note, print, printJson, warn } from "../output.js";
import { printable } from "../printable.js";
import { withProgress } from "../progress.js";
import { addSelectionOptions } from "../selection.js";
import { addServerOptions } from "../server-options.js";
import { table } from "../table.js";
import { withBackend } from "../with-backend.js";

interface Options extends Selection, ArchiveOptions {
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
    addArchiveOptions(addLogOptions(addSelectionOptions(program)))
      .option("--dry-run", "show what would be removed, and remove nothing")
      .addOption(yesOption());
    addServerOptions(program);
  },
  examples: [
    "lazaret discard orders.dlq --group 3fa94c1e",
    `lazaret discard orders.dlq --where 'body.customer == "test"' --dry-run`,
    "lazaret discard orders.dlq --out old-orders.ndjson --yes --json",
    "lazaret discard orders.dlq --archived --group 3fa94c1e",
  ],

  run([queue = ""], options, context) {
    if (context.server) checkServiceCanDiscard(options);
    const request = requestOf(context, queue, options);
    return withBackend(context, options, async (backend) => {
      if (!options.dryRun) return discard(backend, request, options, context);
      const { report } = await withProgress("Reading", context, (controls) => backend.planDiscard(request, controls));
      return showPlan(withFlags(report), context);
    });
  },
};

function checkServiceCanDiscard({ archived, out }: Options): void {
  if (!archived) {
    throw new LazaretError(
      "INVALID_INPUT",
      "The service discards only archived messages, and none from a live queue. Add --archived if it archives this " +
        "queue. Otherwise have it do so, or discard with the broker's URL and without --server.",
    );
  }
  if (out !== undefined) {
    throw new LazaretError("INVALID_INPUT", "--out cannot go with --server. The service's archive keeps the copy.");
  }
}

async function discard(
  backend: Backend,
  request: MessageRequest,
  options: Options,
  context: CommandContext,
): Promise<ExitCode> {
  const { archived, db, yes, out = archived ? undefined : exportFileName(request.queue, "discarded") } = options;
  if (out === "-") {
    throw new LazaretError("INVALID_INPUT", "A discard needs a file: a pipe cannot say that the copy is on disk.");
  }
  checkCanConfirm(yes);
  backend.checkChange?.(request);
  const copy = out === undefined ? undefined : await ExportFile.create(out);
  const undoByImport = (): string | null => (copy && !copy.isEmpty ? importCommand(copy.path, context) : null);
  const remove = (plan?: PlannedDiscard): Promise<DiscardReport> =>
    withProgress("Discarding", context, (controls) =>
      plan ? plan.execute({ ...controls, copy }) : backend.discard(request, { ...controls, copy }),
    );

  async function askAndRemove(): Promise<DiscardReport> {
    const plan = await withProgress("Reading", context, (controls) => backend.planDiscard(request, controls));
    const { selected, warnings } = plan.report;
    if (selected === 0 || context.signal.aborted) return untouched(plan.report);
    warn(warnings);
    note(describePlan(withFlags(plan.report)));
    const question = `Discard ${messages(selected)}${archived ? " in the archive" : `, with a copy in "${out}"`}?`;
    return (await confirm(question, { signal: context.signal })) ? remove(plan) : untouched(plan.report);
  }

  try {
    const report = withFlags(await (yes ? remove() : askAndRemove()));
    const archive = context.server
      ? `--server ${shellWord(context.server.url)}`
      : `--db ${isPostgres(db) ? "<the same URL>" : shellWord(db)}`;
    const undoById = `lazaret undo ${report.actionId} ${archive}`;
    const file = copy && !copy.isEmpty ? copy.path : null;
    return finish(report, { file, undo: report.actionId ? undoById : archived ? null : undoByImport() }, context);
  } catch (error) {
    if (!archived && undoByImport()) note(printable(`What was removed is in "${out}". To undo: ${undoByImport()}`));
    throw error;
  } finally {
    await copy?.close();
  }
}

function importCommand(path: string, { urlSource }: CommandContext): string {
  const file = shellWord(path.startsWith("-") ? `./${path}` : path);
  return `lazaret import ${file}${urlSource === "option" ? " --url <the same URL>" : ""}`;
}

function showPlan(report: PeekReport, context: CommandContext): ExitCode {
  warn(report.warnings);
  if (context.json) printJson({ ...untouched(report), dryRun: true, file: null, undo: null, groups: report.groups });
  else print(describePlan(report));
  return report.stopped === null ? EXIT.done : EXIT.undone;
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
