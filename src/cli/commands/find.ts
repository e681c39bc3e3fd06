import { Option } from "commander";
import { LETTER_STATES } from "../../archive/letter.js";
import type { Unarchived } from "../../archive/samples.js";
import type { FindPosition, FindRequest } from "../../operations/find.js";
import type { Controls } from "../../operations/select.js";
import type { Match } from "../../operations/shown.js";
import { dbOption } from "../archive.js";
import type { Backend } from "../backend.js";
import type { CliCommand } from "../command.js";
import { EXIT } from "../exit.js";
import { figure, messages } from "../figures.js";
import { configOption, type FormatOptions } from "../formats.js";
import { print, printJson } from "../output.js";
import { printable } from "../printable.js";
import { withProgress } from "../progress.js";
import { parseCount } from "../selection.js";
import { addServerOptions } from "../server-options.js";
import { table } from "../table.js";
import { withBackend } from "../with-backend.js";

interface Options extends Pick<FindRequest, "state" | "limit">, FormatOptions {
  db: string;
}

interface Report {
  messages: Match[];
  scanned: number;
  total: number;
  queues: number;
  /** Why not all of the archive was searched, if it was not. */
  stopped: string | null;
  /** `null` where no service has polled a broker for this archive. */
  notSearched: Unarchived[] | null;
}

const ERROR_CHARACTERS = 60;

export const command: CliCommand<Options> = {
  configure(program) {
    program
      .description("Looks for a text in every queue and vhost of the archive. It does not connect to the broker.")
      .argument("<text>", "text in the body, the error or a header's or property's value, in any letter case")
      .addOption(dbOption())
      .addOption(configOption())
      .addOption(
        new Option("--state <state>", "only messages in this state").choices([...LETTER_STATES, "any"]).default("any"),
      )
      .option("--limit <count>", "stop after so many matches", parseCount, 100);
    addServerOptions(program, { vhost: false });
  },
  examples: ["lazaret find 4711", "lazaret find ann@example.com --state open --db lazaret.db --json"],

  async run([text = ""], options, context) {
    const { state, limit } = options;
    const report = await withBackend(context, { ...options, archived: true }, (backend) =>
      withProgress("Searching", context, (controls) => search(backend, { text, state, limit }, controls)),
    );
    if (context.json) printJson(report);
    else print(reportText(report));
    return context.signal.aborted && report.stopped !== null ? EXIT.undone : EXIT.done;
  },
};

async function search(
  backend: Backend,
  request: FindRequest,
  { signal, onProgress }: Required<Controls>,
): Promise<Report> {
  const report: Report = { messages: [], scanned: 0, total: 0, queues: 0, stopped: null, notSearched: null };
  let position: FindPosition | undefined;
  do {
    const limit = request.limit - report.messages.length;
    if (limit === 0) return { ...report, stopped: "Stopped at the limit. There may be more: raise --limit." };
    const step = await backend.find({ ...request, limit, position }, signal).catch((error: unknown) => {
      if (error !== signal.reason) throw error;
    });
    if (!step) return { ...report, stopped: "Interrupted. There may be more." };
    for (const match of step.messages) report.messages.push(match);
    report.notSearched ??= step.notSearched ?? null;
    report.scanned += step.scanned;
    report.total = Math.max(step.total, report.scanned);
    report.queues = step.queues;
    onProgress({ done: report.scanned, total: report.total });
    position = step.next ?? undefined;
  } while (position);
  return report;
}

function reportText({ messages: matches, scanned, total, queues, stopped, notSearched }: Report): string {
  const rows = matches.map(({ vhost, queue, archive, messageId, failure }) => {
    const error = [failure.errorType, failure.errorMessage].filter(Boolean).join(": ") || (failure.reason ?? "");
    const brief = error.length > ERROR_CHARACTERS ? `${error.slice(0, ERROR_CHARACTERS)}…` : error;
    return [vhost, queue, messageId ?? `letter ${archive.id}`, archive.state ?? "?", failure.failedAt ?? "?", brief];
  });
  const among = stopped === null ? messages(scanned) : `${figure(scanned)} of the ${messages(total)}`;
  const found = `${figure(rows.length)} ${rows.length === 1 ? "match" : "matches"}`;
  const lines = [
    `${found} among ${among} in ${figure(queues)} archived ${queues === 1 ? "queue" : "queues"}.`,
    ...(stopped === null ? [] : [stopped]),
    ...(notSearched ?? []).map(({ vhost, queue, count, polledAt }) => {
      const held = count === null ? "an unknown number of messages" : `about ${messages(count)}`;
      return `Not searched: "${queue}" in vhost "${vhost}", which had ${held} in the broker at ${polledAt}.`;
    }),
    ...(notSearched === null ? ['No service has noted which queues are watched. "lazaret ls" lists the DLQs.'] : []),
    'Messages that are still in the broker were not searched. For those: "lazaret peek QUEUE --search TEXT".',
  ];
  const drawn = rows.length > 0 ? [table(["Vhost", "Queue", "Message", "State", "Failed", "Error"], rows)] : [];
  return [...drawn, ...lines.map(printable)].join("\n");
}
