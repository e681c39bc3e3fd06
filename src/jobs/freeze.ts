import type { Archive } from "../archive/database.js";
import type { Item } from "../archive/jobs.js";
import type { WireMessage } from "../message/message.js";
import { checkShelf } from "../operations/archive/look.js";
import { ArchiveSource } from "../operations/archive/source.js";
import { storedAs } from "../operations/archive/stored-as.js";
import { compileFilter } from "../operations/filter/filter.js";
import { MAX_CANARIES } from "../operations/replay/canaries.js";
import { rehearse } from "../operations/replay/engine.js";
import { plannedReport } from "../operations/replay/send-canaries.js";
import type { BrokerAccess } from "../queue/session.js";
import type { Letter, Source } from "../queue/source.js";
import { queuedId } from "./from-queue.js";
import type { JobRequest } from "./job.js";
import type { JobJournal } from "./journal.js";
import { ListedLetters } from "./listed.js";
import { replayRequestOf } from "./record.js";
import { removeItems } from "./remove.js";
import type { JobControls } from "./send.js";

/** The messages that a plan chooses from. */
interface Candidates {
  /** Default: the queue. */
  source?: Source;
  hints?: string[];
  admits?(message: WireMessage): boolean;
  /** Asked once for each selected message, in order. */
  identify(letter: Letter): Pick<Item, "position" | "print">;
}

/** Stores a job's selection and its plan. `undefined` where the signal stopped it; the next try begins afresh. */
export async function freeze(
  books: JobJournal,
  broker: BrokerAccess,
  controls: JobControls,
): Promise<"planned" | undefined> {
  const { archive, standing } = books;
  const { id, request } = books.record;
  const { signal } = controls;
  await books.save();
  if (!(await removeItems(archive, id, signal))) return undefined;
  standing.span = [0, 0];

  const selection = await compileFilter(request.selection, request.queue);
  const { source, hints = [], admits = () => true, identify } = await candidatesOf(archive, request);
  const where = (message: WireMessage): boolean => admits(message) && selection.selects(message);
  const firstSendable = new Map<string, number>();
  const { report, sendable, groups, canaries } = await rehearse(
    broker,
    { ...replayRequestOf(request), where, limit: selection.limit, canary: false },
    {
      signal,
      onProgress(progress) {
        standing.progress = { done: progress.done, total: progress.total, waitingFor: null };
        controls.onProgress?.(progress);
      },
    },
    {
      source,
      onSelected(letter, groupId) {
        const messageId = letter.properties.get("messageId")?.replaceAll("\0", "") ?? null;
        books.select({ ...identify(letter), group_id: groupId, message_id: messageId, outcome: "pending" });
      },
      onSendable(groupId) {
        if (firstSendable.size <= MAX_CANARIES && !firstSendable.has(groupId))
          firstSendable.set(groupId, standing.span[1]);
      },
    },
  );
  if (signal.aborted) return undefined;
  // An archive is always read to its end: what is missing from it is no longer open.
  const stopped = source ? null : report.stopped;
  if (stopped === null) selection.assertDecided();

  const warnings = [...hints, ...unselectedIds(request, report.selected), ...selection.warnings(), ...report.warnings];
  const planned = canaries?.map(plannedReport) ?? null;
  const shown = (request.canary && planned) || [];
  standing.problem = null;
  standing.plan = { report: { ...report, canaries: shown, stopped, warnings }, sendable, canaries: planned };
  standing.canaries = (canaries ?? []).map((canary) => ({
    ...plannedReport(canary),
    ...{ id: canary.id, sentAt: null, deadline: null },
    position: firstSendable.get(canary.group.id) ?? 0,
    pending: groups.get(canary.group.id) ?? 0,
  }));
  return "planned";
}

async function candidatesOf(archive: Archive, { from, vhost, queue, selection }: JobRequest): Promise<Candidates> {
  if (from === "queue") {
    const ids = selection.ids && new Set(selection.ids);
    let position = 0;
    return {
      admits: (message) => ids?.has(queuedId(message)) ?? true,
      identify: (letter) => ({ position: ++position, print: queuedId(letter) }),
    };
  }
  const identify: Candidates["identify"] = (letter) => ({ position: Number(storedAs(letter)?.id), print: null });
  if (selection.ids) return { source: new ListedLetters(archive, { vhost, queue }, selection.ids), identify };
  const shelf = { vhost, queue, groups: selection.group };
  return { hints: await checkShelf(archive, shelf), source: await ArchiveSource.open(archive, shelf), identify };
}

function unselectedIds({ queue, selection }: JobRequest, selected: number): string[] {
  const missing = new Set(selection.ids).size - selected;
  return missing > 0 ? [`Named, but not open in "${queue}" or left out by another condition: ${missing}.`] : [];
}
