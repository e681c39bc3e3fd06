import type { Place } from "../archive/letter.js";
import type { LetterDetail } from "../archive/read.js";
import type { Unarchived } from "../archive/samples.js";
import { type Redactor, UNMASKED } from "../auth/caller.js";
import { type Shown, show } from "../message/shown.js";
import type { FindRequest, FindStep } from "./find.js";
import type { Operations, PeekRequest } from "./operations.js";
import type { PeekControls, PeekReport } from "./peek.js";
import type { Controls, Selected } from "./select.js";

// Peek and find with their messages as plain data, which a command prints itself or gets from the service.

/** What the archive adds to a message. */
export interface ShownHistory extends Pick<LetterDetail, "id" | "state" | "earlierId" | "laterIds"> {
  edited: boolean;
  history: (Omit<LetterDetail["history"][number], "at"> & { at: string })[];
}

export interface ShownLetter extends Shown {
  archive?: ShownHistory;
}

export interface ShownPeekRequest extends PeekRequest {
  /** Gives only the first few messages and an example of each group, and not every selected one. */
  examplesOnly: boolean;
  /** Where a body is cut. Default: nowhere. */
  bodyBytes?: number;
}

export interface ShownPeekControls extends Controls {
  /** The reading waits for it. */
  onMessage(message: ShownLetter): void | Promise<void>;
}

export interface Match extends Shown, Place {
  archive: { id: string | undefined; state: string | undefined };
}

export interface ShownFindStep extends Omit<FindStep, "found"> {
  messages: Match[];
  /** Only in the first step. `null` where no service has polled a broker for this archive. */
  notSearched?: Unarchived[] | null;
}

/** A selection this small is shown whole. A larger one is shown by one example of each of its largest groups. */
export const FEW_MESSAGES = 10;
export const EXAMPLES = 5;
/** Examples are given for this many groups, which bounds their memory. */
const EXAMPLES_KEPT = 200;
const MATCH_BODY_BYTES = 65_536;

/** `redactor` is the caller's on this queue. */
export async function shownPeek(
  operations: Operations,
  request: ShownPeekRequest,
  { onMessage, ...controls }: ShownPeekControls,
  redactor: Redactor = UNMASKED,
): Promise<PeekReport> {
  const { examplesOnly, bodyBytes = Number.POSITIVE_INFINITY, groupBy } = request;
  const groups = new Set<string>();
  let count = 0;
  function isExample({ examined: { group } }: Selected): boolean {
    const isFirstOfGroup = groups.size < EXAMPLES_KEPT && !groups.has(group.id);
    if (isFirstOfGroup) groups.add(group.id);
    return ++count <= FEW_MESSAGES || isFirstOfGroup;
  }
  async function onMessages(batch: readonly Selected[]): Promise<void> {
    for (const { letter, examined } of examplesOnly ? batch.filter(isExample) : batch) {
      const archive = letter.detail && historyOf(letter.detail, redactor);
      await onMessage({ ...show(examined, bodyBytes), archive });
    }
  }
  // The archive's sums are by unmasked groups.
  const maySum = examplesOnly && groupBy === undefined && !redactor.masks;
  const reading = { ...controls, onMessages };
  return maySum ? overview(operations, request, reading) : operations.peek(request, reading);
}

/** A large part of the archive is counted from its sums, and only an example of each of its largest groups is read. */
async function overview(operations: Operations, request: PeekRequest, controls: PeekControls): Promise<PeekReport> {
  const { group: _, deadlineMs: __, ...conditions } = request.selection;
  const isBySums = request.from === "archive" && Object.values(conditions).every((given) => given === undefined);
  const sums = isBySums ? await operations.summarize(request) : undefined;
  if (!sums || sums.total <= FEW_MESSAGES) return operations.peek(request, controls);
  for (const { id } of sums.groups.slice(0, EXAMPLES)) {
    await operations.peek({ ...request, selection: { group: [id], limit: 1 } }, { onMessages: controls.onMessages });
  }
  return sums;
}

function historyOf(
  { id, state, earlierId, laterIds, original, history }: LetterDetail,
  redactor: Redactor,
): ShownHistory {
  const entries = history.map((entry) => ({
    ...entry,
    at: new Date(entry.at).toISOString(),
    note: redactor.quote(entry.note),
  }));
  return { id, state, edited: original !== null, earlierId, laterIds, history: entries };
}

/** One step of `Operations.find`. */
export async function shownFind(
  operations: Operations,
  request: FindRequest,
  signal: AbortSignal,
): Promise<ShownFindStep> {
  const notSearched = request.position ? undefined : await operations.unarchived();
  const { found, ...step } = await operations.find(request, signal);
  const messages = found.flatMap(({ vhost, queue, messages }) =>
    messages.map(({ letter, examined }) => ({
      vhost,
      queue,
      archive: { id: letter.id, state: letter.stored?.state },
      ...show(examined, MATCH_BODY_BYTES),
    })),
  );
  return { ...step, messages, notSearched };
}
