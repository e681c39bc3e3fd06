import type { Archive } from "../../archive/database.js";
import { type Note, readNotes } from "../../archive/notes.js";
import { groupHistograms, HOUR_MS } from "../../archive/overview.js";
import { type Redactor, redactorOn } from "../../auth/caller.js";
import { Examined } from "../../message/examined.js";
import { type MessageFormats, NO_FORMATS } from "../../message/formats.js";
import type { ReadRequest } from "../../operations/operations.js";
import type { GroupCount } from "../../operations/peek.js";
import { select } from "../../operations/select.js";
import { ArchiveStore } from "../../operations/store/archive.js";
import type { DeadLetter, Readable } from "../../operations/store/store.js";
import type { RequestCaller } from "../parts.js";
import { LIMITS } from "../schemas/limits.js";
import type { ApiGroupList } from "../schemas/messages.js";
import type { ApiNote } from "../schemas/notes.js";
import { iso } from "./time.js";

/** Some or all of a group's messages. Masking can give several parts the same id. */
interface GroupPart extends GroupCount {
  /** Failures by their time, in no order. */
  failures: { at: number; count: number }[];
  note: ApiNote | null;
}

interface GroupParts {
  parts: GroupPart[];
  /** Whether smaller groups were left out. */
  more: boolean;
}

/** `failures` leaves out those before `since`. */
export async function archivedGroups(
  archive: Archive,
  { vhost, queue, state }: ReadRequest,
  caller: RequestCaller,
  since: number,
): Promise<GroupParts> {
  const place = { vhost, queue };
  const all = await new ArchiveStore(archive, place, caller).groups({ state }, LIMITS.groups + 1);
  const largest = all.slice(0, LIMITS.groups);
  const histograms = await groupHistograms(archive, { ...place, groups: largest.map(({ id }) => id), since });
  const notes = await readNotes(archive, place);
  const parts: GroupPart[] = [];
  for (const group of largest) {
    const { count, firstAt, lastAt } = group;
    const failures = histograms.get(group.id) ?? [];
    const seen = await redactorOn(caller, place).group(group, place);
    parts.push({
      ...seen,
      count,
      firstAt: iso(firstAt),
      lastAt: iso(lastAt),
      failures,
      note: noteOf(notes.get(group.id)),
    });
  }
  return { parts, more: all.length > largest.length };
}

export async function lookedGroups(
  look: Readable,
  queue: string,
  redactor: Redactor,
  notes: ReadonlyMap<string, Note> = new Map(),
  formats: MessageFormats = NO_FORMATS,
): Promise<GroupParts> {
  const parts: GroupPart[] = [];
  const match = (letter: DeadLetter): undefined => {
    const { group, time } = redactor.examine(letter, queue);
    const failures = time === null ? [] : [{ at: Date.parse(time), count: 1 }];
    // Masks can change a group's id, and a note is stored under the real one.
    const { id } = redactor.masks && notes.size > 0 ? new Examined(letter, queue, formats).group : group;
    parts.push({ ...group, count: 1, firstAt: time, lastAt: time, failures, note: noteOf(notes.get(id)) });
  };
  await select(look, { match }, {}, () => {});
  return { parts, more: false };
}

/** Joins the parts of each group, largest first, with their failures counted in `hours` steps from `from`. */
export function groupListOf({ parts, more }: GroupParts, from: number, hours: number): ApiGroupList {
  const byId = new Map<string, GroupPart>();
  for (const part of parts) {
    const group = byId.get(part.id) ?? { ...part, count: 0, failures: [] };
    byId.set(part.id, group);
    const times = [group.firstAt, group.lastAt, part.firstAt, part.lastAt].filter((time) => time !== null).sort();
    Object.assign(group, { count: group.count + part.count, firstAt: times[0] ?? null, lastAt: times.at(-1) ?? null });
    group.note ??= part.note;
    group.failures.push(...part.failures);
  }
  const largest = [...byId.values()]
    .sort((a, b) => b.count - a.count || a.id.localeCompare(b.id))
    .slice(0, LIMITS.groups);
  const groups = largest.map(({ failures, ...group }) => {
    const histogram = Array<number>(hours).fill(0);
    for (const { at, count } of failures) {
      // A publisher's clock can be ahead of ours.
      const step = Math.min(hours - 1, Math.floor((at - from) / HOUR_MS));
      if (step >= 0) histogram[step] = (histogram[step] ?? 0) + count;
    }
    return { ...group, histogram };
  });
  return { groups, more: more || byId.size > groups.length, histogram: { from: iso(from), stepMs: HOUR_MS } };
}

/** Masks do not apply to a note, which a person wrote for everybody who sees the queue. */
export function noteOf(note: Note | undefined): ApiNote | null {
  return note ? { ...note, at: iso(note.at) } : null;
}
