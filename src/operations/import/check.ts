import type { Controls } from "../select.js";
import type { Input } from "./input.js";
import { type LineRange, LineSet } from "./line-set.js";
import { entriesOf, wrongLine } from "./lines.js";

/** An export of which every line has been read and found good. */
export interface CheckedInput {
  readonly input: Input;
  readonly total: number;
  /** The queues that the messages came from. */
  readonly queues: readonly string[];
  /** The line of the last message. */
  readonly lastLine: number;
  /** The messages whose body, properties or headers are not as they were exported. */
  readonly edited: { count: number; lines: LineRange[] };
  /** Whether it looks as if its end is missing. `warnings` say why. */
  readonly incomplete: boolean;
  readonly warnings: string[];
}

export interface CheckOptions extends Controls {
  /** The vhost that every line must name. Default: any. */
  vhost?: string;
  /** Pass over an unfinished last line. */
  skipCutEnd?: boolean;
}

const MAX_WARNINGS = 10;

/** Reads a whole export without a broker. Throws INVALID_INPUT, naming the first line that is wrong. */
export async function checkInput(input: Input, options: CheckOptions = {}): Promise<CheckedInput> {
  const { vhost, skipCutEnd, signal, onProgress } = options;
  const warnings: string[] = [];
  const onCutEnd = (line: number): void => void warnings.push(`Line ${line} is cut off, and is passed over.`);
  const edited = new LineSet();
  // The exports that run from their first line without a gap. One with a gap was filtered, and may lack any line.
  const unfinished = new Map<string, { number: number; line: number }>();
  const queues = new Set<string>();
  let [total, lastLine] = [0, 0];
  for await (const entry of entriesOf(input, skipCutEnd ? onCutEnd : undefined)) {
    signal?.throwIfAborted();
    const { line, position } = entry;
    if (vhost !== undefined && entry.vhost !== vhost) throw wrongLine(input, line, otherVhost(entry.vhost, vhost));
    total++;
    queues.add(entry.queue);
    lastLine = line;
    if (entry.isEdited) edited.add(line);
    if (position) {
      const { id, number, last } = position;
      if (!last && number === (unfinished.get(id)?.number ?? 0) + 1) unfinished.set(id, { number, line });
      else unfinished.delete(id);
    }
    onProgress?.(input.progress ?? { done: 0, total: 0 });
  }
  for (const { line } of [...unfinished.values()].slice(0, MAX_WARNINGS)) {
    warnings.push(
      `The export stops at line ${line}, before its last message. Unless you left the rest out, the file was cut ` +
        "short or its writer was stopped.",
    );
  }
  const incomplete = warnings.length > 0;
  return {
    input,
    total,
    queues: [...queues],
    lastLine,
    edited: { count: edited.count, lines: edited.ranges() },
    incomplete,
    warnings,
  };
}

function otherVhost(exported: string, connected: string): string {
  return (
    `It came from vhost ${JSON.stringify(exported)}, and the URL names ${JSON.stringify(connected)}. ` +
    `Give that vhost's URL, or name a queue of this one with the option "to".`
  );
}
