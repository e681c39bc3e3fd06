import { createWriteStream } from "node:fs";
import { Socket } from "node:net";
import type { Writable } from "node:stream";
import { LazaretError } from "../errors.js";
import type { Sink } from "../queue/export-file.js";

/** Standard output for an export. A write waits for the reader, and fails with `signal`'s reason once that aborts. */
export class StdoutSink implements Sink {
  /** Whether anything has been sent. */
  begun = false;
  /** Whether the reader went away, as `head` does. */
  closed = false;
  readonly #signal: AbortSignal;
  // Into a file, process.stdout does not notice when a full disk takes only part of a write.
  readonly #stream: Writable =
    process.stdout instanceof Socket
      ? process.stdout
      : createWriteStream("", { fd: 1, autoClose: false }).on("error", () => {});

  constructor(signal: AbortSignal) {
    this.#signal = signal;
  }

  write(lines: Buffer): Promise<void> {
    const signal = this.#signal;
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const stop = (): void => reject(signal.reason);
      signal.addEventListener("abort", stop);
      this.begun = true;
      this.#stream.write(lines, (cause?: NodeJS.ErrnoException | null) => {
        signal.removeEventListener("abort", stop);
        if (!cause) return resolve();
        this.closed = cause.code === "EPIPE";
        const problem = `Cannot write the export: ${cause.message}. No message was removed. Make room and run it again.`;
        reject(new LazaretError("UNSAFE", problem, { cause }));
      });
    });
  }
}
