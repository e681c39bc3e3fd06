import { formatDuration } from "../../duration.js";
import type { Examined } from "../../message/examined.js";
import { type Shown, show } from "../../message/shown.js";
import { storedAs } from "../../operations/archive/stored-as.js";
import type { Filter } from "../../operations/filter/filter.js";
import { type GroupCount, type PeekControls, type PeekReport, peek } from "../../operations/peek.js";
import { type ArchiveOptions, addArchiveOptions, shelfOf, withArchive } from "../archive.js";
import type { CliCommand } from "../command.js";
import type { CommandContext } from "../context.js";
import { EXIT, type ExitCode, errorJson, reportError } from "../exit.js";
import { figure, messages } from "../figures.js";
import { historyJson, historyText } from "../history-text.js";
import { JsonList } from "../json-list.js";
import { messageText } from "../message-text.js";
import { drained, print, warn } from "../output.js";
import { printable } from "../printable.js";
import { withProgress } from "../progress.js";
import { addSelectionOptions, compileFilter, type SelectionOptions } from "../selection.js";
import { table } from "../table.js";

interface Options extends SelectionOptions, ArchiveOptions {
  list?: boolean;
  full?: boolean;
}

type Look = (onMessages: PeekControls["onMessages"]) => Promise<PeekReport>;

const BODY_BYTES = { text: 1000, json: 65_536 };
/** A selection this small is shown whole. A larger one is shown by one example of each of its largest groups. */
const FEW_MESSAGES = 10;
const EXAMPLES = 5;
const GROUPS_SHOWN = 20;
/** Examples are kept for this many groups, which bounds their memory. */
const EXAMPLES_KEPT = 200;

export const command: CliCommand<Options> = {
  configure(program) {
    program
      .description(
        "Shows what failed and why, grouped by failing queue and error, and leaves every message in the queue. " +
          "With --json it gives every selected message, and the groups.",
      )
      .argument("<queue>", "the dead-letter queue");
    addArchiveOptions(addSelectionOptions(program), { state: true })
      .option("--list", "show every selected message, and not one example of each group")
      .option("--full", "show whole bodies and stacks, and every header");
  },
  examples: [
    "lazaret peek orders.dlq",
    "lazaret peek orders.dlq --group 3fa94c1e --limit 3 --full",
    `lazaret peek orders.dlq --since 2h --where 'body.total > 100 && failure.errorType == "TimeoutError"' --list`,
    "lazaret peek orders.dlq --search 7f3a-4411 --json",
    "lazaret peek orders.dlq --archived --state discarded --list",
  ],

  async run([queue = ""], options, context) {
    const { list, full = false } = options;
    const selection = await compileFilter(options, queue);
    const { signal, json } = context;
    // A bar would be drawn in among the messages.
    const streamsToTerminal = (list || json) && process.stdout.isTTY;
    const look: Look = async (onMessages) => {
      const run = (controls: PeekControls): Promise<PeekReport> =>
        options.archived
          ? peekInArchive(queue, selection, options, context, { ...controls, onMessages })
          : peek(context, queue, selection, { ...controls, onMessages });
      const report = await (streamsToTerminal ? run({ signal }) : withProgress("Reading", context, run));
      warn(report.warnings);
      return report;
    };
    const shown = (examined: Examined): Shown => show(examined, full ? Infinity : BODY_BYTES[json ? "json" : "text"]);
    if (json) return asJson(look, shown);
    const text = (examined: Examined): string => {
      const stored = storedAs(examined.message);
      return `${messageText(shown(examined), full)}\n${stored ? `${historyText(stored)}\n` : ""}`;
    };
    const report = await (list ? listing(look, text) : withExamples(look, text));
    print(summary(report, options));
    return exitCodeOf(report);
  },
};

async function peekInArchive(
  queue: string,
  selection: Filter,
  options: Options,
  context: CommandContext,
  controls: PeekControls,
): Promise<PeekReport> {
  const { peekArchived, surveyArchived } = await import("../../operations/archive/look.js");
  const shelf = shelfOf(context, queue, options);
  const { where, search, since, limit, list } = options;
  const wantsOverview = !list && !context.json && [where, search, since, limit].every((given) => given === undefined);
  return withArchive(options.db, async (archive) => {
    const isLarge = wantsOverview && (await surveyArchived(archive, shelf, { examples: 0 })).total > FEW_MESSAGES;
    return isLarge
      ? surveyArchived(archive, shelf, { ...controls, examples: EXAMPLES })
      : peekArchived(archive, shelf, selection, controls);
  });
}

function exitCodeOf({ stopped }: PeekReport): ExitCode {
  return stopped === null ? EXIT.done : EXIT.undone;
}

async function asJson(look: Look, shown: (examined: Examined) => Shown): Promise<ExitCode> {
  const output = new JsonList("messages");
  try {
    const report = await look(async (batch) => {
      for (const examined of batch) {
        const stored = storedAs(examined.message);
        await output.add({ ...shown(examined), ...(stored && { archive: historyJson(stored) }) });
      }
    });
    output.end(report);
    return exitCodeOf(report);
  } catch (error) {
    if (!output.begun) throw error;
    output.end(errorJson(error));
    return reportError(error, false);
  }
}

function listing(look: Look, text: (examined: Examined) => string): Promise<PeekReport> {
  return look(async (batch) => {
    for (const examined of batch) {
      print(text(examined));
      await drained();
    }
  });
}

async function withExamples(look: Look, text: (examined: Examined) => string): Promise<PeekReport> {
  const first: string[] = [];
  const examples = new Map<string, string>();
  const report = await look((batch) => {
    for (const examined of batch) {
      const { id } = examined.group;
      if (first.length < FEW_MESSAGES) first.push(text(examined));
      if (examples.size < EXAMPLES_KEPT && !examples.has(id)) examples.set(id, text(examined));
    }
  });
  const largest = report.groups.slice(0, EXAMPLES).flatMap(({ id }) => examples.get(id) ?? []);
  for (const example of report.selected <= FEW_MESSAGES ? first : largest) print(example);
  return report;
}

function summary(
  { queue, total, scanned, selected, groups, ungrouped, stopped }: PeekReport,
  { archived, state = "open" }: Options,
): string {
  const place = archived ? `the archive of "${queue}"` : `"${queue}"`;
  const none = archived
    ? `There are no ${state === "any" ? "" : `${state} `}messages in ${place}.`
    : `${place} has no messages ready.`;
  if (total === 0) return printable(none);
  const rows = groups
    .slice(0, GROUPS_SHOWN)
    .map((g) => [g.id, g.count, g.failedQueue ?? "?", errorOf(g), age(g.lastAt)]);
  const hidden = groups.slice(GROUPS_SHOWN).reduce((sum, { count }) => sum + count, ungrouped);
  const among = selected < total ? ` selected from ${scanned < total ? "the first " : ""}${figure(scanned)}` : "";
  const lines = [
    ...(hidden > 0 ? [`${messages(hidden)} are in smaller groups, which --json lists.`] : []),
    `${messages(selected)}${among} in ${place}, in ${figure(groups.length)} ${groups.length === 1 ? "group" : "groups"}.` +
      (scanned < total ? ` It holds ${figure(total)}.` : ""),
    ...(stopped === null ? [] : [stopped]),
    ...(selected > FEW_MESSAGES
      ? ["Add --group ID --list to see a group's messages. Replay takes the same options."]
      : []),
  ];
  const drawn = rows.length > 0 ? [table(["Group", "Count", "Failed in", "Error", "Latest"], rows)] : [];
  return [...drawn, ...lines.map(printable)].join("\n");
}

function errorOf({ errorType, pattern, reason }: GroupCount): string {
  const text = [errorType?.split(/[.\\]/).at(-1), pattern].filter(Boolean).join(": ");
  if (text === "") return reason === null ? "nothing recorded" : `${reason} (no error recorded)`;
  return text.length > 70 ? `${text.slice(0, 69)}…` : text;
}

function age(time: string | null): string {
  if (time === null) return "?";
  const ms = Math.max(1000, Date.now() - Date.parse(time));
  const unit = [86_400_000, 3_600_000, 60_000, 1000].find((size) => ms >= size) ?? 1000;
  return `${formatDuration(Math.round(ms / unit) * unit)} ago`;
}
