import { formatDuration } from "../../duration.js";
import type { Examined } from "../../message/examined.js";
import { type Shown, show } from "../../message/shown.js";
import type { Selection } from "../../operations/filter/filter.js";
import type { Operations, PeekRequest } from "../../operations/operations.js";
import type { GroupCount, PeekControls, PeekReport } from "../../operations/peek.js";
import type { Selected } from "../../operations/select.js";
import { type ArchiveOptions, addArchiveOptions, requestOf, withOperations } from "../archive.js";
import type { CliCommand } from "../command.js";
import { EXIT, type ExitCode, errorJson, reportError } from "../exit.js";
import { figure, messages } from "../figures.js";
import { withFlags } from "../flags.js";
import { JsonList } from "../json-list.js";
import { historyJson, historyText, messageText } from "../message-text.js";
import { drained, print, warn } from "../output.js";
import { printable } from "../printable.js";
import { withProgress } from "../progress.js";
import { addSelectionOptions } from "../selection.js";
import { table } from "../table.js";

interface Options extends Selection, ArchiveOptions {
  groupBy?: string;
  list?: boolean;
  full?: boolean;
}

type Peek = (onMessages: PeekControls["onMessages"]) => Promise<PeekReport>;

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
      .option("--group-by <expression>", "count the messages by the value of a CEL expression, such as headers.task")
      .option("--list", "show every selected message, and not one example of each group")
      .option("--full", "show whole bodies and stacks, and every header");
  },
  examples: [
    "lazaret peek orders.dlq",
    "lazaret peek orders.dlq --group 3fa94c1e --limit 3 --full",
    `lazaret peek orders.dlq --since 2h --where 'body.total > 100 && failure.errorType == "TimeoutError"' --list`,
    "lazaret peek orders.dlq --group-by failure.originalRoutingKey",
    "lazaret peek orders.dlq --search 7f3a-4411 --json",
    "lazaret peek orders.dlq --archived --state discarded --list",
  ],

  async run([queue = ""], options, context) {
    const { list, groupBy, full = false } = options;
    const { signal, json } = context;
    const request = { ...requestOf(context, queue, options), groupBy };
    const read = (controls: PeekControls): Promise<PeekReport> =>
      withOperations(context, options, (operations) =>
        list || json || groupBy !== undefined
          ? operations.peek(request, controls)
          : overview(operations, request, controls),
      );
    // A bar would be drawn in among the messages.
    const streamsToTerminal = (list || json) && process.stdout.isTTY;
    const peek: Peek = async (onMessages) => {
      const report = await (streamsToTerminal
        ? read({ signal, onMessages })
        : withProgress("Reading", context, (controls) => read({ ...controls, onMessages })));
      warn(report.warnings);
      return withFlags(report);
    };
    const shown = (examined: Examined): Shown => show(examined, full ? Infinity : BODY_BYTES[json ? "json" : "text"]);
    if (json) return asJson(peek, shown);
    const text = ({ letter: { detail }, examined }: Selected): string =>
      `${messageText(shown(examined), full)}\n${detail ? `${historyText(detail)}\n` : ""}`;
    const report = await (list ? listing(peek, text) : withExamples(peek, text));
    print(summary(report, options));
    if (report.values?.length) print(`\n${valuesText(report)}`);
    return exitCodeOf(report);
  },
};

/** A large part of the archive is counted from its sums, and only an example of each of its largest groups is read. */
async function overview(operations: Operations, request: PeekRequest, controls: PeekControls): Promise<PeekReport> {
  const { group: _, ...conditions } = request.selection;
  const isBySums = request.from === "archive" && Object.values(conditions).every((given) => given === undefined);
  const sums = isBySums ? await operations.summarize(request) : undefined;
  if (!sums || sums.total <= FEW_MESSAGES) return operations.peek(request, controls);
  for (const { id } of sums.groups.slice(0, EXAMPLES)) {
    await operations.peek({ ...request, selection: { group: [id], limit: 1 } }, { onMessages: controls.onMessages });
  }
  return sums;
}

function exitCodeOf({ stopped }: PeekReport): ExitCode {
  return stopped === null ? EXIT.done : EXIT.undone;
}

async function asJson(peek: Peek, shown: (examined: Examined) => Shown): Promise<ExitCode> {
  const output = new JsonList("messages");
  try {
    const report = await peek(async (batch) => {
      for (const { letter, examined } of batch) {
        await output.add({ ...shown(examined), ...(letter.detail && { archive: historyJson(letter.detail) }) });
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

function listing(peek: Peek, text: (message: Selected) => string): Promise<PeekReport> {
  return peek(async (batch) => {
    for (const message of batch) {
      print(text(message));
      await drained();
    }
  });
}

async function withExamples(peek: Peek, text: (message: Selected) => string): Promise<PeekReport> {
  const first: string[] = [];
  const examples = new Map<string, string>();
  const report = await peek((batch) => {
    for (const message of batch) {
      const { id } = message.examined.group;
      if (first.length < FEW_MESSAGES) first.push(text(message));
      if (examples.size < EXAMPLES_KEPT && !examples.has(id)) examples.set(id, text(message));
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
  const hidden = groups.slice(GROUPS_SHOWN).reduce((sum, { count }) => sum + count, 0);
  const counted = `${figure(groups.length)} ${groups.length === 1 ? "group" : "groups"}`;
  const among = selected < total ? ` selected from ${scanned < total ? "the first " : ""}${figure(scanned)}` : "";
  const lines = [
    ...(hidden > 0 ? [`${messages(hidden)} are in smaller groups, which --json lists.`] : []),
    `${messages(selected)}${among} in ${place}, in ${ungrouped > 0 ? "more than " : ""}${counted}.` +
      (scanned < total ? ` It holds ${figure(total)}.` : ""),
    ...(ungrouped > 0 ? [`Only ${counted} were counted. The others hold ${messages(ungrouped)}.`] : []),
    ...(stopped === null ? [] : [stopped]),
    ...(selected > FEW_MESSAGES
      ? ["Add --group ID --list to see a group's messages. Replay takes the same options."]
      : []),
  ];
  const drawn = rows.length > 0 ? [table(["Group", "Count", "Failed in", "Error", "Latest"], rows)] : [];
  return [...drawn, ...lines.map(printable)].join("\n");
}

function valuesText({ values = [], otherValues = 0 }: PeekReport): string {
  const rows = values
    .slice(0, GROUPS_SHOWN)
    .map(({ value, count, where }) => [value ?? "(no value)", count, where ?? ""]);
  const hidden = values.slice(GROUPS_SHOWN).reduce((sum, { count }) => sum + count, 0);
  return [
    table(["Value", "Count", "Select with --where"], rows),
    ...(hidden > 0 ? [`Rarer values, which --json lists, hold ${messages(hidden)}.`] : []),
    ...(otherValues > 0
      ? [`Only ${figure(values.length)} values were counted. The others hold ${messages(otherValues)}.`]
      : []),
  ].join("\n");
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
