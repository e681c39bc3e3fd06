import type { Archive } from "../../archive/database.js";
import { countLetters, listGroups, summarizeQueues } from "../../archive/overview.js";
import { LazaretError } from "../../errors.js";
import { Examined } from "../../message/examined.js";
import type { Sink } from "../../queue/export-writer.js";
import type { SiftControls } from "../export/sift.js";
import { type ExportReport, exportFrom } from "../export.js";
import type { Filter } from "../filter/filter.js";
import { MAX_GROUPS, type PeekControls, type PeekReport, peekAt } from "../peek.js";
import { ArchiveSource, type Shelf } from "./source.js";

/** `peek` over archived letters. */
export async function peekArchived(
  archive: Archive,
  shelf: Shelf,
  selection: Filter,
  controls: PeekControls = {},
): Promise<PeekReport> {
  const hints = await checkShelf(archive, shelf);
  const report = await peekAt(await ArchiveSource.open(archive, shelf), shelf.queue, selection, controls);
  return { ...report, warnings: [...hints, ...report.warnings] };
}

/** The report of a peek at a whole shelf, from the archive's sums. It reads only one letter of each of the largest groups. */
export async function surveyArchived(
  archive: Archive,
  shelf: Shelf,
  { examples, onMessages }: Pick<PeekControls, "onMessages"> & { examples: number },
): Promise<PeekReport> {
  const warnings = await checkShelf(archive, shelf);
  const { state = "open", queue } = shelf;
  const total = await countLetters(archive, shelf);
  const groups = (await listGroups(archive, { ...shelf, limit: MAX_GROUPS })).map(
    ({ counts, firstArchivedAt: _, ...group }) => ({
      ...group,
      count: state === "any" ? Object.values(counts).reduce((sum, count) => sum + count) : counts[state],
      firstAt: new Date(group.firstAt).toISOString(),
      lastAt: new Date(group.lastAt).toISOString(),
    }),
  );
  for (const { id } of groups.slice(0, examples)) {
    const source = await ArchiveSource.open(archive, { ...shelf, groups: [id] });
    await onMessages?.((await source.next(1)).map((letter) => new Examined(letter, queue)));
  }
  const ungrouped = groups.reduce((rest, { count }) => rest - count, total);
  return { queue, total, scanned: total, selected: total, undecided: 0, groups, ungrouped, stopped: null, warnings };
}

/** `export` over archived letters. An edited letter is written as edited. */
export async function exportArchived(
  archive: Archive,
  shelf: Shelf,
  selection: Filter,
  sink: Sink,
  controls: SiftControls = {},
): Promise<ExportReport> {
  const hints = await checkShelf(archive, shelf);
  const report = await exportFrom(await ArchiveSource.open(archive, shelf), shelf, selection, sink, controls);
  if (report.stopped === null) selection.assertDecided();
  return { ...report, warnings: [...hints, ...selection.warnings()] };
}

/** Throws INVALID_INPUT for groups that look like a typo. Gives a hint where the archive has nothing of the queue. */
export async function checkShelf(archive: Archive, shelf: Shelf): Promise<string[]> {
  const { vhost, queue, groups } = shelf;
  if ((await countLetters(archive, { vhost, queue, state: "any" })) === 0) {
    const known = (await summarizeQueues(archive))
      .slice(0, 10)
      .map((each) => `"${each.queue}" in vhost "${each.vhost}"`);
    const has = known.length > 0 ? `It has ${known.join(", ")}. The vhost comes from --url.` : "It is empty.";
    return [`The archive "${archive.name}" has nothing of "${queue}" in vhost "${vhost}". ${has}`];
  }
  if (groups?.length && (await countLetters(archive, { ...shelf, state: "any" })) === 0) {
    const text = `No archived message of "${queue}" is in group ${groups.join(" or ")}.`;
    throw new LazaretError("INVALID_INPUT", `${text} "lazaret peek --archived" shows the groups.`);
  }
  return [];
}
