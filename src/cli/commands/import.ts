import { InvalidArgumentError } from "commander";
import { parseAddress } from "../../amqp/address.js";
import { shellWord } from "../../message/shell-word.js";
import { checkInput } from "../../operations/import/check.js";
import type { ImportReport } from "../../operations/import/import.js";
import { InputFile } from "../../operations/import/input.js";
import type { LineRange } from "../../operations/import/line-set.js";
import { addLogOptions, type LogOptions, withOperations } from "../archive.js";
import type { CliCommand } from "../command.js";
import { checkCanConfirm, confirm, yesOption } from "../confirm.js";
import type { CommandContext } from "../context.js";
import { EXIT, type ExitCode } from "../exit.js";
import { figure, messages } from "../figures.js";
import { withFlags } from "../flags.js";
import { configOption } from "../formats.js";
import { note, print, printJson, warn } from "../output.js";
import { printable } from "../printable.js";
import { withProgress } from "../progress.js";
import { table } from "../table.js";

interface Options extends LogOptions {
  to?: string;
  dryRun?: boolean;
  skipCutEnd?: boolean;
  allowKeyChange?: boolean;
  yes?: boolean;
}

/** What the command was given to read. */
interface Given {
  path: string;
  wasPacked: boolean;
}

const RANGES_SHOWN = 20;

export const command: CliCommand<Options> = {
  configure(program) {
    program
      .description(
        "Puts the messages of an export or a discard back in the queue that they came from, with their routing keys " +
          "and their history, and with any edits. The whole file is checked before anything is sent.",
      )
      .argument("<file>", 'the export, plain or gzip, or "-" for standard input')
      .option("--to <where>", '"queue:NAME", to put them all in that queue', parseTo)
      .option("--dry-run", "check the file and the queues, and send nothing")
      .option("--skip-cut-end", "pass over an unfinished last line, as a killed discard can leave")
      .option("--allow-key-change", "without rights to the replay exchange, send even if a death may be lost")
      .addOption(configOption())
      .addOption(yesOption());
    addLogOptions(program);
  },
  examples: [
    "lazaret import orders.ndjson",
    "lazaret import from-cold-storage.ndjson.gz",
    "lazaret import orders.ndjson --to queue:orders.review --dry-run",
    `jq -c '.body |= sub("EURO"; "EUR")' orders.ndjson | lazaret import - --yes`,
  ],

  async run([path = ""], options, context) {
    if (!options.dryRun) checkCanConfirm(options.yes);
    const { signal } = context;
    const input = await (path === "-"
      ? InputFile.of("standard input", process.stdin, signal)
      : InputFile.open(path, signal));
    return importFrom(input, path, options, context).finally(() => input.close());
  },
};

function parseTo(text: string): string {
  if (/^queue:./s.test(text)) return text.slice("queue:".length);
  throw new InvalidArgumentError('Write "queue:NAME".');
}

async function importFrom(
  input: InputFile,
  path: string,
  options: Options,
  context: CommandContext,
): Promise<ExitCode> {
  const { to, skipCutEnd, allowKeyChange, yes } = options;
  const given = { path, wasPacked: input.wasPacked };
  const { vhost } = parseAddress(context.url);
  const checked = await withProgress("Checking bytes", context, (controls) =>
    checkInput(input, { ...controls, vhost: to === undefined ? vhost : undefined, skipCutEnd }),
  );
  const pass = (dryRun: boolean): Promise<ImportReport> =>
    withProgress(dryRun ? "Planning" : "Importing", context, (controls) =>
      withOperations(context, options, (operations) =>
        operations.import(vhost, checked, { to, dryRun, allowKeyChange }, controls),
      ),
    ).then(withFlags);
  if (yes || options.dryRun) return finish(await pass(options.dryRun === true), given, context);

  const plan = await pass(true);
  const sendable = plan.total - plan.notImported.count;
  if (sendable === 0 || plan.stopped !== null) return finish(plan, given, context);
  warn(plan.warnings);
  note(describe(plan, given));
  if (await confirm(`Import ${messages(sendable)}?`, { signal: context.signal })) {
    return finish(await pass(false), given, context, plan.warnings);
  }
  note("Nothing was imported.");
  if (context.json) printJson(plan);
  return EXIT.undone;
}

function finish(
  report: ImportReport,
  given: Given,
  { json }: CommandContext,
  alreadySaid: readonly string[] = [],
): ExitCode {
  warn(report.warnings.filter((warning) => !alreadySaid.includes(warning)));
  if (json) printJson(report);
  else print(describe(report, given));
  if (report.unreachable) return EXIT.unreachable;
  return report.notImported.count > 0 ? EXIT.undone : EXIT.done;
}

function describe(report: ImportReport, given: Given): string {
  const { dryRun, total, imported, queues, edited, notImported, reasons, stopped } = report;
  const name = given.path === "-" ? "standard input" : `"${given.path}"`;
  if (total === 0) return printable(`There are no messages in ${name}.`);
  const outcome = dryRun ? `Would import ${figure(total - notImported.count)}` : `Imported ${figure(imported)}`;
  const lines = [
    `${outcome} of ${messages(total)} in ${name}.`,
    ...(edited.count > 0 ? [`Changed since the export: ${messages(edited.count)}, on ${listed(edited.lines)}.`] : []),
    ...reasons
      .filter(({ reason }) => reason !== "dry-run")
      .map(({ count, detail }) => `${figure(count)} ${dryRun ? "would not be" : "not"} imported: ${detail}`),
    ...(stopped === null ? [] : [stopped]),
    ...(notImported.count > 0 ? [`${dryRun ? "Would be left" : "Not imported"}: ${listed(notImported.lines)}.`] : []),
    ...(notImported.count > 0 && imported > 0 ? [howToGoOn(notImported.lines, given)] : []),
  ];
  const rows = queues.map((row) => [row.queue ?? "", row.total, ...(dryRun ? [] : [row.imported])]);
  const drawn = rows.length > 0 ? [table(["Queue", "Messages", ...(dryRun ? [] : ["Imported"])], rows)] : [];
  return [...drawn, ...lines.map(printable)].join("\n");
}

function listed(ranges: readonly LineRange[]): string {
  const shown = ranges.slice(0, RANGES_SHOWN).map(([first, last]) => (first === last ? first : `${first}-${last}`));
  const isOne = shown.length === 1 && typeof shown[0] === "number";
  return `${isOne ? "line" : "lines"} ${shown.join(", ")}${ranges.length > RANGES_SHOWN ? " and more" : ""}`;
}

/** It names every line, however many: running the import again to see them would double the others. */
function howToGoOn(ranges: readonly LineRange[], { path, wasPacked }: Given): string {
  const script = ranges.map(([first, last]) => (first === last ? `${first}p` : `${first},${last}p`)).join(";");
  const from = path === "-" ? "" : ` < ${shellWord(path)}`;
  const command = `${wasPacked ? `gzip -dc${from} | sed -n '${script}'` : `sed -n '${script}'${from}`} > rest.ndjson`;
  return `Importing it all again would double the others. To take out only these: ${command}`;
}
