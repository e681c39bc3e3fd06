import { SingleBar } from "cli-progress";
import type { Controls } from "../operations/select.js";
import { note } from "./output.js";
import { printable } from "./printable.js";

export interface ProgressDisplay {
  /** Cheap enough to call for every message. `detail` follows the count, as in "waiting for room in orders". */
  update(done: number, detail?: string): void;
  /** Call it in a `finally`, and before printing anything else. */
  stop(): void;
}

const PLAIN_LINE_EVERY_MS = 5000;

/** Shows progress on standard error: a bar on a terminal, and otherwise a plain line now and then. */
export function startProgress(label: string, total: number): ProgressDisplay {
  const line = (done: number, detail: string, bar = ""): string =>
    printable(`${label} ${bar}${done}/${total} ${detail}`).trimEnd();
  return process.stderr.isTTY ? drawBar(line, total) : writeLines(line);
}

interface ProgressControls extends Required<Controls> {
  /** Call it before printing in mid-work. The next progress starts a new bar. */
  endProgress(): void;
}

/** Runs an operation with its progress shown, and stopped by Ctrl-C. */
export async function withProgress<T>(
  label: string,
  { signal }: { signal: AbortSignal },
  work: (controls: ProgressControls) => Promise<T>,
): Promise<T> {
  let progress: ProgressDisplay | undefined;
  let shownTotal = 0;
  const endProgress = (): void => {
    progress?.stop();
    progress = undefined;
  };
  try {
    return await work({
      signal,
      endProgress,
      onProgress: ({ done, total, waitingFor, detail }) => {
        if (total !== shownTotal) endProgress();
        shownTotal = total;
        if (total > 0) progress ??= startProgress(label, total);
        progress?.update(done, detail ?? (waitingFor && `waiting for room in ${waitingFor}`));
      },
    });
  } finally {
    endProgress();
  }
}

type Line = (done: number, detail: string, bar?: string) => string;

function drawBar(line: Line, total: number): ProgressDisplay {
  const width = 30;
  const bar = new SingleBar({
    stream: process.stderr,
    // Leaves the terminal's modes alone, so that a killed process has nothing to restore.
    linewrap: true,
    format: (_, { progress, value }, { detail }: { detail: string }) =>
      line(value, detail, `${"█".repeat(Math.round(progress * width)).padEnd(width, "░")} `),
  });
  bar.start(total, 0, { detail: "" });
  return { update: (done, detail = "") => bar.update(done, { detail }), stop: () => bar.stop() };
}

function writeLines(line: Line): ProgressDisplay {
  let latest = { done: 0, detail: "" };
  const timer = setInterval(() => note(line(latest.done, latest.detail)), PLAIN_LINE_EVERY_MS).unref();
  return {
    update: (done, detail = "") => {
      latest = { done, detail };
    },
    stop: () => clearInterval(timer),
  };
}
