import { constants } from "node:os";
import { note } from "./output.js";

/** npm and npx pass on a Ctrl-C that the terminal has also sent to us, so one key press can arrive twice. */
const SAME_PRESS_MS = 200;

/** Work that Ctrl-C has ended, with a message that says what was left behind. */
export class Interrupted extends Error {}

/**
 * A signal that aborts on Ctrl-C or SIGTERM, and quietly when the reader of our output goes away, as `head` does.
 * A second Ctrl-C exits at once.
 */
export function watchInterrupts(): AbortSignal {
  const controller = new AbortController();
  let firstAt: number | undefined;
  for (const name of ["SIGINT", "SIGTERM"] as const) {
    process.on(name, () => {
      if (firstAt === undefined) {
        firstAt = performance.now();
        note(`${process.stderr.isTTY ? "\n" : ""}Stopping. Press Ctrl-C again to exit at once.`);
        controller.abort();
      } else if (performance.now() - firstAt > SAME_PRESS_MS) {
        process.exit(128 + constants.signals[name]);
      }
    });
  }
  for (const stream of [process.stdout, process.stderr]) {
    stream.on("error", (error: NodeJS.ErrnoException) => {
      if (error.code !== "EPIPE") throw error;
      controller.abort();
    });
  }
  return controller.signal;
}
