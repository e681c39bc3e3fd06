import { once } from "node:events";
import { PassThrough } from "node:stream";
import { finished } from "node:stream/promises";
import type { FastifyError, FastifyReply } from "fastify";
import type { Controls, Progress } from "../operations/select.js";
import { errorBodyOf } from "./error-reply.js";
import type { Parts } from "./parts.js";
import { whileWanted } from "./route.js";

/** Progress is sent this often even when it stands still, which keeps a proxy from closing a quiet stream. */
const PROGRESS_EVERY_MS = 500;

export interface ReportControls extends Required<Controls> {
  /** Sends one line, and waits while the reader is behind. */
  send(line: object): Promise<void>;
}

/**
 * Answers with JSON lines while `work` runs: `{progress}`, whatever it sends, and at last `{report}` or `{error}`.
 * An error before the first line is an ordinary reply, with its status.
 */
export function streamReport(
  parts: Parts,
  reply: FastifyReply,
  work: (controls: ReportControls) => Promise<object>,
): Promise<FastifyReply> {
  return parts.scans.hold(reply.request.caller.name, async () => {
    const signal = whileWanted(reply, parts);
    const lines = new PassThrough();
    const sent = finished(lines).catch(() => {});
    let hasBegun = false;
    function write(line: object): boolean {
      if (!hasBegun) reply.type("application/x-ndjson").header("x-accel-buffering", "no").send(lines);
      hasBegun = true;
      return lines.write(`${JSON.stringify(line)}\n`);
    }
    let progress: Progress = { done: 0, total: 0 };
    const timer = setInterval(() => lines.writableNeedDrain || write({ progress }), PROGRESS_EVERY_MS);
    try {
      const report = await work({
        signal,
        onProgress(latest) {
          progress = latest;
        },
        async send(line) {
          if (!write(line)) await once(lines, "drain", { signal });
        },
      });
      signal.throwIfAborted();
      write({ report });
    } catch (error) {
      if (!hasBegun) throw error;
      write(errorBodyOf(error as FastifyError, reply.request));
    } finally {
      clearInterval(timer);
    }
    lines.end();
    if (!signal.aborted) await Promise.race([sent, once(signal, "abort")]);
    return reply;
  });
}
