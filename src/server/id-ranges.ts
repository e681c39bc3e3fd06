/** The first and the last of a run of archived messages' ids. A plan in this form fits in one request. */
export type IdRange = [number, number];

/** `ids` must be in rising order. */
export function rangesOf(ids: readonly number[]): IdRange[] {
  const ranges: IdRange[] = [];
  for (const id of ids) {
    const latest = ranges.at(-1);
    if (latest?.[1] === id - 1) latest[1] = id;
    else ranges.push([id, id]);
  }
  return ranges;
}

export function sizeOf(ranges: readonly IdRange[]): number {
  return ranges.reduce((sum, [first, last]) => sum + Math.max(0, last - first + 1), 0);
}

export function idsIn(ranges: readonly IdRange[]): string[] {
  return ranges.flatMap(([first, last]) => Array.from({ length: last - first + 1 }, (_, step) => String(first + step)));
}
