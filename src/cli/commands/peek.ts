import { formatDuration } from "../../duration.js";
import type { Selection } from "../../operations/filter/filter.js";
import type { GroupCount, PeekReport } from "../../operations/peek.js";
import type { Controls } from "../../operations/select.js";
import { EXAMPLES, FEW_MESSAGES, type ShownLetter, type ShownPeekControls } from "../../operations/shown.js";
import { type ArchiveOptions, addArchiveOptions, requestOf } from "../archive.js";
import type { CliCommand } from "../command.js";
import { EXIT, type ExitCode, errorJson, reportError } from "../exit.js";
import { figure, messages } from "../figures.js";
import { withFlags } from "../flags.js";
import { JsonList } from "../json-list.js";
import { historyText, messageText } from "../message-text.js";
import { drained, print, warn } from "../output.js";
import { printable } from "../printable.js";
import { withProgress } from "../progress.js";
import { addSelectionOptions } from "../selection.js";
import { addServerOptions } from "../server-options.js";
import { table } from "../table.js";
import { withBackend } from "../with-backend.js";

interface Options extends Selection, ArchiveOptions {
  groupBy?: string;
  list?: boolean;
  full?: boolean;
}

type Peek = (onMessage: ShownPeekControls["onMessage"]) => Promise<PeekReport>;

const BODY_BYTES = { text: 1000, json: 65_536 };
const GROUPS_SHOWN = 20;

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
    addServerOptions(program);
  },
  examples: [
    "lazaret peek orders.dlq",
    "lazaret peek orders.dlq --group 3fa94c1e --limit 3 --full",
    `lazaret peek orders.dlq --since 2h --where 'body.total > 100 && failure.errorType == "TimeoutError"' --list`,
    "lazaret peek orders.dlq --group-by failure.originalRoutingKey",
    "lazaret peek orders.dlq --search 7f3a-4411 --json",
    "lazaret peek orders.dlq --archived --state discarded --list",
    "lazaret peek orders.dlq --archived --server https://lazaret.example.com",
  ],

  async run([queue = ""], options, context) {
    const { list, groupBy, full = false } = options;
    const { signal, json } = context;
    const bodyBytes = full ? undefined : BODY_BYTES[json ? "json" : "text"];
    const request = { ...requestOf(context, queue, options), groupBy, bodyBytes, examplesOnly: !list && !json };
    // A bar would be drawn in among the messages.
    const streamsToTerminal = (list || json) && process.stdout.isTTY;
    const peek: Peek = async (onMessage) => {
      const read = (controls: Controls): Promise<PeekReport> =>
        withBackend(context, options, (backend) => backend.peek(request, { ...controls, onMessage }));
      const report = await (streamsToTerminal ? read({ signal }) : withProgress("Reading", context, read));
      warn(report.warnings);
      return withFlags(report);
    };
    if (json) return asJson(peek);
    const text = (message: ShownLetter): string =>
      `${messageText(message, full)}\n${message.archive ? `${historyText(message.archive)}\n` : ""}`;
    const report = await (list ? listing(peek, text) : withExamples(peek, text));
    print(summary(report, options));
    if (report.values?.length) print(`\n${valuesText(report)}`);
    return exitCodeOf(report);
  },
};

function exitCodeOf({ stopped }: PeekReport): ExitCode {
  return stopped === null ? EXIT.done : EXIT.undone;
}

async function asJson(peek: Peek): Promise<ExitCode> {
  const output = new JsonList("messages");
  try {
    const report = await peek((message) => output.add(message));
    output.end(report);
    return exitCodeOf(report);
  } catch (error) {
    if (!output.begun) throw error;
    output.end(errorJson(error));
    return reportError(error, false);
  }
}

function listing(peek: Peek, text: (message: ShownLetter) => string): Promise<PeekReport> {
  return peek((message) => {
    print(text(message));
    return drained();
  });
}

async function withExamples(peek: Peek, text: (message: ShownLetter) => string): Promise<PeekReport> {
  const first: string[] = [];
  const examples = new Map<string, string>();
  const report = await peek((message) => {
    if (first.length < FEW_MESSAGES) first.push(text(message));
    if (!examples.has(message.group)) examples.set(message.group, text(message));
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
