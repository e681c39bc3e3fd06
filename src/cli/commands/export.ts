import type { ExportReport } from "../../operations/export.js";
import type { Selection } from "../../operations/filter/filter.js";
import type { Controls } from "../../operations/select.js";
import type { Sink } from "../../queue/export-file.js";
import { ExportFile } from "../../queue/export-file.js";
import { type ArchiveOptions, addArchiveOptions, addLogOptions, requestOf } from "../archive.js";
import type { CliCommand } from "../command.js";
import type { CommandContext } from "../context.js";
import { EXIT, type ExitCode, reportError } from "../exit.js";
import { figure, messages } from "../figures.js";
import { withFlags } from "../flags.js";
import { note, print, printJson, warn } from "../output.js";
import { printable } from "../printable.js";
import { withProgress } from "../progress.js";
import { addSelectionOptions } from "../selection.js";
import { addServerOptions } from "../server-options.js";
import { StdoutSink } from "../stdout-sink.js";
import { withBackend } from "../with-backend.js";

interface Options extends Selection, ArchiveOptions {
  out?: string;
}

type Write = (sink: Sink, controls: Controls) => Promise<ExportReport>;

export const command: CliCommand<Options> = {
  configure(program) {
    program
      .description(
        'Writes messages as JSON, one a line and byte-exact, and leaves them all in the queue. "lazaret import" ' +
          "reads the lines back, also after jq or an editor has filtered or changed them.",
      )
      .argument("<queue>", "the dead-letter queue")
      .option("--out <file>", "a new file, readable only by you; standard output by default");
    addArchiveOptions(addLogOptions(addSelectionOptions(program)), { state: true });
    addServerOptions(program);
  },
  examples: [
    "lazaret export orders.dlq --out orders.ndjson",
    "lazaret export orders.dlq --since 2h | jq -r .failure.errorMessage",
    "lazaret export orders.dlq --group 3fa94c1e | gzip > timeouts.ndjson.gz",
    "lazaret export orders.dlq --archived --state any --out history.ndjson",
  ],

  run([queue = ""], { out = "-", ...options }, context) {
    const request = requestOf(context, queue, options);
    return withBackend(context, options, (backend) => {
      const write: Write = (sink, controls) => backend.export(request, sink, controls).then(withFlags);
      return out === "-" ? toStdout(write, context) : toFile(write, out, context);
    });
  },
};

async function toFile(write: Write, path: string, context: CommandContext): Promise<ExitCode> {
  const file = await ExportFile.create(path);
  let report: ExportReport | undefined;
  try {
    report = await withProgress("Exporting", context, (controls) => write(file, controls));
  } finally {
    await file.close({ keepEmpty: report !== undefined });
  }
  warn(report.warnings);
  if (context.json) printJson({ ...report, file: path });
  else print(describe(report, ` to "${path}"`));
  return exitCodeOf(report);
}

async function toStdout(write: Write, { signal }: CommandContext): Promise<ExitCode> {
  const sink = new StdoutSink(signal);
  try {
    // A bar would be drawn in among the lines.
    const report = await (process.stdout.isTTY
      ? write(sink, { signal })
      : withProgress("Exporting", { signal }, (controls) => write(sink, controls)));
    warn(report.warnings);
    note(describe(report, ""));
    return exitCodeOf(report);
  } catch (error) {
    if (sink.closed) return EXIT.undone;
    if (!sink.begun) throw error;
    // An error as JSON would end up among the messages.
    return reportError(error, false);
  }
}

function exitCodeOf({ stopped }: ExportReport): ExitCode {
  return stopped === null ? EXIT.done : EXIT.undone;
}

function describe({ queue, total, exported, stopped }: ExportReport, where: string): string {
  const lines = [
    `Exported ${figure(exported)} of ${messages(total)} in "${queue}"${where}.`,
    ...(stopped === null ? [] : [`The export is not complete. ${stopped}`]),
  ];
  return lines.map(printable).join("\n");
}
