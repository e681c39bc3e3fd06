import { Readable } from "node:stream";
import { finished } from "node:stream/promises";
import type { Redactor } from "../../auth/caller.js";
import { isFinished } from "../../jobs/job.js";
import type { Jobs } from "../../jobs/jobs.js";
import { Condition, pause } from "../../waiting.js";
import { ConcurrencyLimit } from "../concurrency-limit.js";
import { callerOf, jobsOf } from "../parts.js";
import { type Routes, VIEWER, whileWanted } from "../route.js";
import { byId } from "../schemas/fields.js";
import { job } from "../schemas/jobs.js";
import { LIMITS } from "../schemas/limits.js";
import { jobOf } from "../views/job.js";

const SHORTEST_GAP_MS = 200;
/** It keeps a proxy from closing a quiet stream, and shows what another process did to the job. */
const LONGEST_GAP_MS = { sqlite: 5000, postgres: 1000 };

export const jobEventRoutes: Routes = (api, parts) => {
  const streams = new ConcurrencyLimit(LIMITS.streams, "streams of progress");

  async function* eventsOf(jobs: Jobs, id: string, redactor: Redactor, signal: AbortSignal): AsyncIterable<string> {
    const news = new Condition();
    let isStale = false;
    const wake = (): void => {
      isStale = true;
      news.notify();
    };
    const stopListening = parts.jobs.onChange((changed) => changed === id && wake());
    signal.addEventListener("abort", wake);
    try {
      while (!signal.aborted) {
        isStale = false;
        const current = await jobs.get(id);
        // Parsing drops what the schema does not name, as it does for any other reply.
        yield `data: ${JSON.stringify(job.parse(await jobOf(current, redactor)))}\n\n`;
        if (isFinished(current.state)) return;
        await pause(SHORTEST_GAP_MS, signal);
        await news.until(() => isStale, LONGEST_GAP_MS[parts.archive.kind]);
      }
    } finally {
      stopListening();
    }
  }

  api.get(
    "/api/jobs/:id/events",
    {
      config: VIEWER,
      schema: {
        operationId: "followJob",
        summary: "Server-sent events, each the whole job, until it has ended",
        params: byId,
        produces: ["text/event-stream"],
      },
    },
    (request, reply) =>
      streams.hold(request.caller.name, async () => {
        const events = eventsOf(
          jobsOf(parts, request),
          request.params.id,
          callerOf(parts, request).redactor,
          whileWanted(reply, parts),
        );
        const stream = Readable.from(events, { objectMode: false });
        reply.type("text/event-stream").header("x-accel-buffering", "no").send(stream);
        // The reply reports a failure, as an error or by breaking off.
        await finished(stream).catch(() => {});
        return reply;
      }),
  );
};
