import { Option } from "commander";
import { shellWord } from "../../message/shell-word.js";
import type { Selection } from "../../operations/filter/filter.js";
import { checkInput } from "../../operations/import/check.js";
import { InputFile } from "../../operations/import/input.js";
import { fileStoreOf } from "../../operations/store/file.js";
import type { Readable } from "../../operations/store/store.js";
import type { ExplainedGroup, WhyReport } from "../../operations/why/why.js";
import { type ArchiveOptions, addArchiveOptions, requestOf } from "../archive.js";
import type { CliCommand } from "../command.js";
import { EXIT } from "../exit.js";
import { figure, messages } from "../figures.js";
import { withFlags } from "../flags.js";
import { print, printJson, warn } from "../output.js";
import { printable } from "../printable.js";
import { withProgress } from "../progress.js";
import { addSelectionOptions } from "../selection.js";
import { addServerOptions } from "../server-options.js";
import { withBackend } from "../with-backend.js";

interface Options extends Selection, ArchiveOptions {
  baseline?: string;
  file?: string;
}

export const command: CliCommand<Options> = {
  configure(program) {
    program
      .description(
        "Finds what sets each group of failed messages apart, also where no error was recorded, and gives a filter " +
          "for each finding. It leaves every message where it is.",
      )
      .argument("<queue>", "the dead-letter queue");
    addArchiveOptions(addSelectionOptions(program), { state: true })
      .option("--baseline <duration>", "compare with a copy of the work queue's traffic, sampled for up to this long")
      .addOption(
        new Option("--file <file>", "read the queue's messages from an export, plain or gzip").conflicts("archived"),
      );
    addServerOptions(program);
  },
  examples: [
    "lazaret why orders.dlq --baseline 20s",
    "lazaret why orders.dlq --archived --group 3fa94c1e --since 2h",
    "lazaret why orders.dlq --file orders.ndjson --json",
  ],

  async run([queue = ""], options, context) {
    const request = { ...requestOf(context, queue, options), baseline: options.baseline };
    const explain = (from?: Readable): Promise<WhyReport> =>
      withProgress("Reading", context, (controls) =>
        withBackend(context, options, (backend) => backend.why({ ...request, from: from ?? request.from }, controls)),
      );
    const explainFile = async (path: string): Promise<WhyReport> => {
      const input = await InputFile.open(path, context.signal);
      try {
        const checked = await withProgress("Checking bytes", context, (controls) => checkInput(input, controls));
        const report = await explain(fileStoreOf(checked, queue));
        return { ...report, warnings: [...checked.warnings, ...report.warnings] };
      } finally {
        await input.close();
      }
    };
    const report = withFlags(await (options.file === undefined ? explain() : explainFile(options.file)));
    warn(report.warnings);
    if (context.json) printJson(report);
    else print([...report.groups.flatMap(groupLines), ...closingLines(report, options)].map(printable).join("\n"));
    return report.stopped === null ? EXIT.done : EXIT.undone;
  },
};

function groupLines(group: ExplainedGroup): string[] {
  const { id, count, failedQueue, errorType, pattern, reason, factors, common, summary } = group;
  const error = [errorType, pattern].filter(Boolean).join(": ") || `${reason ?? "failed"} (no error recorded)`;
  const findings = (list: ExplainedGroup["common"]): string[] =>
    list.flatMap(({ text, where }) => [`  ${text}`, `    --group ${id} --where ${shellWord(where)}`]);
  return [
    `Group ${id}, ${messages(count)}${failedQueue === null ? "" : ` from "${failedQueue}"`}: ${error}`,
    ...findings(factors),
    `  ${summary}`,
    ...(common.length > 0 ? ["  Most of them share these values, which healthy messages may have too:"] : []),
    ...findings(common),
    "",
  ];
}

function closingLines(report: WhyReport, { baseline }: Options): string[] {
  const { queue, total, scanned, selected, groups, unexplained, stopped } = report;
  return [
    `Read ${figure(scanned)} of ${messages(total)} of "${queue}"${selected < scanned ? `, and selected ${figure(selected)}` : ""}.`,
    ...(unexplained > 0 ? [`Smaller groups hold ${messages(unexplained)}. Name one with --group to explain it.`] : []),
    ...(stopped === null ? [] : [stopped]),
    ...(baseline === undefined && groups.length > 0 ? ["Add --baseline 20s to compare with healthy traffic."] : []),
  ];
}
