import { randomUUID } from "node:crypto";
import { hasCode } from "../../errors.js";
import { tailCopy } from "../../message/copy.js";
import { Examined } from "../../message/examined.js";
import { UNKNOWN_FAILURE } from "../../message/failure.js";
import { HEADER } from "../../message/headers.js";
import type { QueueKnowledge } from "../../queue/inspector.js";
import type { BrokerSession } from "../../queue/session.js";
import type { Letter } from "../../queue/source.js";
import { LONG_TTL_MS } from "../replay/capacity.js";
import { ReplayPass } from "../replay/pass.js";
import { INTERRUPTED, type SkipReason, Tally } from "../replay/report.js";
import type { ReplayOptions } from "../replay/request.js";
import type { RoutedMessage } from "../replay/route.js";
import type { Controls, Filter } from "../select.js";
import { type FileLetter, fileStore } from "../store/file.js";
import type { CheckedInput } from "./check.js";
import { type LineRange, LineSet } from "./line-set.js";

export interface ImportOptions extends Pick<ReplayOptions, "allowKeyChange" | "roomTimeoutMs"> {
  /** One queue for all. Default: each message's own. */
  to?: string;
  dryRun?: boolean;
}

/** `total` is always `imported + failed + skipped`. */
export interface ImportReport {
  dryRun: boolean;
  total: number;
  imported: number;
  failed: number;
  /** Was not tried: a dry run or an interruption. */
  skipped: number;
  queues: { queue: string | null; total: number; imported: number }[];
  /** The lines that were not imported, or in a dry run could not be. */
  notImported: { count: number; lines: LineRange[] };
  edited: CheckedInput["edited"];
  incomplete: boolean;
  reasons: (SkipReason & { count: number })[];
  stopped: string | null;
  /** Whether it stopped because the connection was lost. */
  unreachable: boolean;
  warnings: string[];
}

const IN_DOUBT: SkipReason = {
  reason: "refused",
  detail: "The connection was lost, so it may or may not have arrived.",
};
/** In place of what a replay says for these reasons. */
const DETAILS: Partial<Record<SkipReason["reason"], string>> = {
  "dry-run": "It would be imported.",
  interrupted: "The import was stopped.",
};

/**
 * Sends the messages of an export back at a replay's pace, with their routing keys and their history. A lost connection
 * ends in a report too, since the lines that did not get there must be named.
 */
export async function importMessages(
  session: BrokerSession,
  checked: CheckedInput,
  { to, dryRun = false, ...options }: ImportOptions,
  controls: Controls,
): Promise<ImportReport> {
  const { total, lastLine, edited, incomplete } = checked;
  const { inspector } = session;
  const tally = new Tally(dryRun);
  const notImported = new LineSet();
  const unsettled = new Map<Letter, number>();
  const read = { count: 0, line: 0 };
  const everyLine: Filter<FileLetter> = {
    match(letter) {
      unsettled.set(letter, letter.line);
      read.count++;
      read.line = letter.line;
      return new Examined(letter, null, session.formats);
    },
  };
  const pass = new ReplayPass<FileLetter>({
    ...options,
    ...controls,
    id: randomUUID(),
    session,
    tally,
    inspector: { queue: (name) => inspector.queue(name).then(withoutRetention) },
    route: async ({ letter }) => routeTo(to ?? letter.queue, letter, await inspector.queue(to ?? letter.queue)),
    copyOf(letter, route) {
      const marks = { [HEADER.arrivalKey]: route.routingKey === letter.routingKey ? undefined : letter.routingKey };
      return { ...tailCopy(letter, route, marks), purpose: "import" };
    },
    onWouldSend: dryRun ? () => {} : undefined,
    onOutcome(letter, why) {
      if (why && why.reason !== "dry-run") notImported.add(unsettled.get(letter) ?? 0);
      unsettled.delete(letter);
    },
  });
  const ending = await pass.run(fileStore(checked), everyLine).then(
    ({ stopped }) => ({ stopped, unreachable: false }),
    (error: unknown) => {
      if (!hasCode(error, "UNREACHABLE")) throw error;
      if (unsettled.size > 0) tally.skipped(IN_DOUBT, undefined, unsettled.size);
      return { stopped: error.message, unreachable: true };
    },
  );
  for (const line of unsettled.values()) notImported.add(line);
  if (read.count < total) {
    notImported.add(read.line + 1, lastLine, total - read.count);
    tally.skipped(INTERRUPTED, undefined, total - read.count);
    ending.stopped ??= `Stopped after ${read.count} of ${total} messages.`;
  }
  const { replayed: imported, failed, skipped } = tally.counts;
  const { destinations, reasons } = tally.details();
  return {
    dryRun,
    total,
    imported,
    failed,
    skipped,
    queues: destinations.map(({ queue, selected, replayed }) => ({ queue, total: selected, imported: replayed })),
    notImported: { count: notImported.count, lines: notImported.ranges() },
    edited,
    incomplete,
    reasons: reasons.map((each) => ({ ...each, detail: DETAILS[each.reason] ?? each.detail })),
    ...ending,
    warnings: [...checked.warnings, ...session.warnings],
  };
}

function routeTo(queue: string, letter: Letter, { settings }: QueueKnowledge): RoutedMessage {
  const diesByKey = settings.deadLetterExchange !== undefined && settings.deadLetterRoutingKey === undefined;
  const route = { destination: { exchange: null, queue }, routingKey: letter.routingKey, diesByKey };
  return { ...route, origin: UNKNOWN_FAILURE, letter, fresh: letter, resets: [] };
}

/**
 * A long TTL is how many a DLQ limits its age, and a DLQ has no consumer. A replay would not send there, but an import
 * takes nothing out of its file, and has to be able to undo a discard.
 */
function withoutRetention(knowledge: QueueKnowledge): QueueKnowledge {
  const { settings } = knowledge;
  const isLong = (settings.messageTtlMs ?? 0) >= LONG_TTL_MS;
  return isLong ? { ...knowledge, settings: { ...settings, messageTtlMs: undefined } } : knowledge;
}
