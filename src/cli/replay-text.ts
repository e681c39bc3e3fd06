import { formatDuration } from "../duration.js";
import { canarySubject } from "../operations/replay/canaries.js";
import type { CanaryReport, CountedReset, ReplayReport } from "../operations/replay/report.js";
import { figure, messages } from "./figures.js";
import { printable } from "./printable.js";
import { table } from "./table.js";

/** A replay's plan or result, for the terminal. */
export function replayText(report: ReplayReport): string {
  const { queue, dryRun, total, selected, replayed, destinations, reasons, resets, stopped } = report;
  if (total === 0 && selected === 0) return printable(`"${queue}" has no messages ready.`);
  const sendable = reasons.find(({ reason }) => reason === "dry-run")?.count ?? 0;
  const outcome = dryRun ? `Would replay ${figure(sendable)}` : `Replayed ${figure(replayed)}`;
  const rows = destinations.map((row) => [
    row.exchange === null
      ? row.queue
      : `exchange ${row.exchange}${row.queue === null ? "" : ` (failed in ${row.queue})`}`,
    row.selected,
    ...(dryRun ? [] : [row.replayed]),
  ]);
  const lines = [
    `${outcome} of ${messages(selected)}${selected < total ? ` selected from the ${figure(total)}` : ""} in "${queue}".`,
    ...reasons
      .filter(({ reason }) => reason !== "dry-run")
      .map(({ count, detail }) => `${figure(count)} ${dryRun ? "would stay" : "not replayed"}: ${detail}`),
    ...resets.map((reset) => describeReset(reset, dryRun)),
    ...(stopped === null ? [] : [stopped]),
  ].map(printable);
  const head = ["Destination", "Selected", ...(dryRun ? [] : ["Replayed"])];
  return [...(rows.length > 0 ? [table(head, rows)] : []), ...lines].join("\n");
}

/** One line for each canary: how long it is waited for, or its verdict. */
export function canariesText(canaries: readonly CanaryReport[]): string {
  const lines = canaries.map((canary) => {
    const { messageId, queue, waitMs, verdict, detail } = canary;
    const which = `Canary of ${canarySubject(canary)}${messageId === null ? "" : ` (message ${messageId})`}`;
    const waiting = `to ${queue === null ? "its exchange" : `"${queue}"`}, with a wait of ${formatDuration(waitMs)}.`;
    return printable(`${which}: ${verdict === null ? waiting : `${verdict}. ${detail}`}`);
  });
  return lines.join("\n");
}

/** A line of a plan, or of the report after it. */
function describeReset({ dialect, action, omitted, count }: CountedReset, isPlan: boolean): string {
  const subject = `${figure(count)} ${dialect} ${count === 1 ? "message" : "messages"}`;
  if (omitted === null) return `${subject}: the replay ${isPlan ? "will" : "did"} ${action}.`;
  return `${subject}: the replay ${isPlan ? "will" : "did"} NOT ${action}. ${omitted}`;
}
