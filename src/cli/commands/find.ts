import { Option } from "commander";
import { LETTER_STATES } from "../../archive/letter.js";
import type { Unarchived } from "../../archive/samples.js";
import { type Shown, show } from "../../message/shown.js";
import type { FindPosition, FindRequest } from "../../operations/find.js";
import type { Operations } from "../../operations/operations.js";
import type { Controls } from "../../operations/select.js";
import { dbOption, withOperations } from "../archive.js";
import type { CliCommand } from "../command.js";
import { EXIT } from "../exit.js";
import { figure, messages } from "../figures.js";
import { configOption, type FormatOptions } from "../formats.js";
import { print, printJson } from "../output.js";
import { printable } from "../printable.js";
import { withProgress } from "../progress.js";
import { parseCount } from "../selection.js";
import { table } from "../table.js";

interface Options extends Pick<FindRequest, "state" | "limit">, FormatOptions {
  db: string;
}

interface Match extends Shown {
  vhost: string;
  queue: string;
  archive: { id: string | undefined; state: string | undefined };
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

const BODY_BYTES = 65_536;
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
  },
  examples: ["lazaret find 4711", "lazaret find ann@example.com --state open --db lazaret.db --json"],

  async run([text = ""], options, context) {
    const { state, limit } = options;
    const report = await withOperations(context, { ...options, archived: true }, (operations) =>
      withProgress("Searching", context, (controls) => search(operations, { text, state, limit }, controls)),
    );
    if (context.json) printJson(report);
    else print(reportText(report));
    return context.signal.aborted && report.stopped !== null ? EXIT.undone : EXIT.done;
  },
};

async function search(
  operations: Operations,
  request: FindRequest,
  { signal, onProgress }: Required<Controls>,
): Promise<Report> {
  const notSearched = await operations.unarchived();
  const report: Report = { messages: [], scanned: 0, total: 0, queues: 0, stopped: null, notSearched };
  let position: FindPosition | undefined;
  do {
    const limit = request.limit - report.messages.length;
    if (limit === 0) return { ...report, stopped: "Stopped at the limit. There may be more: raise --limit." };
    const step = await operations.find({ ...request, limit, position }, signal).catch((error: unknown) => {
      if (error !== signal.reason) throw error;
    });
    if (!step) return { ...report, stopped: "Interrupted. There may be more." };
    for (const { vhost, queue, messages: selected } of step.found) {
      for (const { letter, examined } of selected) {
        const archive = { id: letter.id, state: letter.stored?.state };
        report.messages.push({ vhost, queue, archive, ...show(examined, BODY_BYTES) });
      }
    }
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
