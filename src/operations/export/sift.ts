import { type Letter, type Source, whyIncomplete } from "../../queue/source.js";

export interface SiftControls {
  /** Stops at the next safe point. The report then says what was done. */
  signal?: AbortSignal;
  onProgress?(progress: { done: number; total: number }): void;
}

/** Which messages of a source to take. A `Selection` is one. */
export interface Choice {
  readonly limit: number | undefined;
  selects(letter: Letter): boolean;
}

/**
 * Hands the chosen messages of a source to `take`, batch by batch and still in hand, and leaves the others.
 * Gives the reason why it ended early, or `null`.
 */
export async function sift(
  source: Source,
  choice: Choice,
  { signal, onProgress }: SiftControls,
  take: (letters: Letter[]) => Promise<void>,
): Promise<string | null> {
  const { total } = source;
  let wanted = choice.limit ?? Number.POSITIVE_INFINITY;
  let read = 0;
  while (wanted > 0 && !signal?.aborted) {
    const batch = await source.next(wanted);
    if (batch.length === 0) break;
    const chosen = new Set(batch.filter((letter) => choice.selects(letter)));
    await source.leave(batch.filter((letter) => !chosen.has(letter)));
    await take([...chosen]);
    wanted -= chosen.size;
    read += batch.length;
    onProgress?.({ done: read, total });
  }
  return wanted === 0 ? null : whyIncomplete(source, read);
}
