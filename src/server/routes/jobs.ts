import { Readable } from "node:stream";
import { finished } from "node:stream/promises";
import { setImmediate } from "node:timers/promises";
import type { FastifyRequest } from "fastify";
import type { Archive } from "../../archive/database.js";
import { readLetters } from "../../archive/read.js";
import { authorize, maySee, redactorOn } from "../../auth/caller.js";
import { isFinished, type Job } from "../../jobs/job.js";
import type { Jobs } from "../../jobs/jobs.js";
import type { Group } from "../../message/group.js";
import type { ReplayRequest } from "../../operations/operations.js";
import { fingerprint } from "../../queue/fingerprint.js";
import { Condition, pause } from "../../waiting.js";
import { ConcurrencyLimit } from "../concurrency-limit.js";
import { isLookedId } from "../looks.js";
import { callerOf, checkIsDlq, jobsOf, type Parts, type RequestCaller, selectionOf, vhostOf } from "../parts.js";
import { Refusal } from "../refusal.js";
import { OPERATOR, type Routes, VIEWER, whileWanted } from "../route.js";
import { awaitsApproval } from "../schemas/approvals.js";
import { byId, reasonOnly } from "../schemas/fields.js";
import {
  type ApiJob,
  type ApiJobRequest,
  job,
  jobMessagePage,
  jobMessagesQuery,
  jobPage,
  jobRequest,
  jobsQuery,
  startRequest,
} from "../schemas/jobs.js";
import { LIMITS } from "../schemas/limits.js";
import { jobOf } from "../views/job.js";

export const jobRoutes: Routes = (api, parts) => {
  const shown = async (request: FastifyRequest, one: Job | Promise<Job>): Promise<ApiJob> =>
    viewOf(parts, await one, callerOf(parts, request));

  api.post(
    "/api/jobs",
    {
      config: OPERATOR,
      schema: {
        operationId: "planJob",
        summary: "Plan a replay. Nothing is sent until it is started",
        body: jobRequest,
        response: { 201: job },
      },
    },
    async (request, reply) => {
      const planned = await shown(request, jobsOf(parts, request).plan(requestOf(parts, request, request.body)));
      return reply.code(201).send(planned);
    },
  );

  api.post(
    "/api/jobs/:id/start",
    {
      config: OPERATOR,
      schema: {
        operationId: "startJob",
        summary: "Start a planned replay",
        params: byId,
        body: startRequest.nullish(),
        response: { 200: job, 202: awaitsApproval },
      },
    },
    (request) => shown(request, jobsOf(parts, request).start(request.params.id, request.body ?? {})),
  );

  for (const [change, summary] of [
    ["pause", "Pause a replay"],
    ["resume", "Resume a paused replay"],
    ["cancel", "End a replay. What it has not sent stays open"],
  ] as const) {
    api.post(
      `/api/jobs/:id/${change}`,
      {
        config: OPERATOR,
        schema: { operationId: `${change}Job`, summary, params: byId, body: reasonOnly, response: { 200: job } },
      },
      (request) => shown(request, jobsOf(parts, request)[change](request.params.id)),
    );
  }

  api.get(
    "/api/jobs",
    {
      config: VIEWER,
      schema: {
        operationId: "listJobs",
        summary: "Started replays, newest first",
        querystring: jobsQuery,
        response: { 200: jobPage },
      },
    },
    async (request) => {
      const page = await jobsOf(parts, request).list(request.query);
      return { ...page, jobs: await Promise.all(page.jobs.map((each) => shown(request, each))) };
    },
  );

  api.get(
    "/api/jobs/:id",
    {
      config: VIEWER,
      schema: { operationId: "getJob", summary: "A replay's plan and progress", params: byId, response: { 200: job } },
    },
    (request) => shown(request, jobsOf(parts, request).get(request.params.id)),
  );

  api.get(
    "/api/jobs/:id/messages",
    {
      config: VIEWER,
      schema: {
        operationId: "listJobMessages",
        summary: "What became of each message of a replay",
        params: byId,
        querystring: jobMessagesQuery,
        response: { 200: jobMessagePage },
      },
    },
    async (request) => {
      const { id } = request.params;
      const jobs = jobsOf(parts, request);
      const { request: replay } = await jobs.get(id);
      const isArchived = replay.from === "archive";
      const { messages, cursor } = await jobs.messages(id, request.query);
      const caller = callerOf(parts, request);
      const redactor = redactorOn(caller, replay);
      const groups = await groupsOf(
        parts.archive,
        messages.flatMap(({ diedAgainAs }) => diedAgainAs ?? []),
        caller,
      );
      // In a queue, a job knows a message by a hash of its content, against which a masked value could be guessed.
      return {
        messages: messages.map((one) => ({
          ...one,
          id: isArchived ? one.id : null,
          messageId: redactor.quote(one.messageId),
          diedAgainAs: groups.get(one.diedAgainAs ?? "") === null ? null : one.diedAgainAs,
          diedAgainOf: groups.get(one.diedAgainAs ?? "") ?? null,
        })),
        cursor,
      };
    },
  );
};

function viewOf(parts: Parts, one: Job, caller: RequestCaller): Promise<ApiJob> {
  const { vhost, queue } = one.request;
  const isArchived = parts.vhosts.some(({ name, archive }) => name === vhost && archive.includes(queue));
  return jobOf(one, caller, isArchived);
}

function requestOf(
  parts: Parts,
  request: FastifyRequest,
  { selection, canary = true, ...body }: ApiJobRequest,
): ReplayRequest {
  const { queue } = body;
  const { ids } = selection;
  const vhost = vhostOf(parts, request, body.vhost);
  const caller = callerOf(parts, request);
  authorize(caller, "operator", { vhost: vhost.name, queue });
  const named = ids && (ids.some(isLookedId) ? "queue" : "archive");
  const from = body.from ?? named ?? (vhost.archive.includes(queue) ? "archive" : "queue");
  if (from === "queue") {
    checkIsDlq(parts, vhost, queue);
    if (vhost.archive.includes(queue))
      throw new Refusal("CONFLICT", `"${queue}" is drained into the archive. Replay from there.`, "from");
  }
  const prints =
    from === "queue" && ids && [...new Set(ids)].map((id) => fingerprint(parts.looks.find(caller, id).message));
  return { ...body, vhost: vhost.name, from, canary, selection: selectionOf({ ...selection, ids: prints || ids }) };
}

/** The failure group of each of these letters that still exists, by its id. It is `null` for one that the caller may not see. */
async function groupsOf({ db }: Archive, ids: string[], caller: RequestCaller): Promise<Map<string, Group | null>> {
  const groups = new Map<string, Group | null>();
  for (const id of ids) {
    for (const stored of await readLetters(db, [id])) {
      const seen = maySee(caller, stored)
        ? redactorOn(caller, stored).examine({ ...stored.message, stored }, stored.queue)
        : null;
      groups.set(id, seen?.group ?? null);
    }
    await setImmediate();
  }
  return groups;
}

const SHORTEST_GAP_MS = 200;
/** It keeps a proxy from closing a quiet stream, and shows what another process did to the job. */
const LONGEST_GAP_MS = { sqlite: 5000, postgres: 1000 };

export const jobEventRoutes: Routes = (api, parts) => {
  const streams = new ConcurrencyLimit(LIMITS.streams, "streams of progress");

  async function* eventsOf(jobs: Jobs, id: string, caller: RequestCaller, signal: AbortSignal): AsyncIterable<string> {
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
        yield `data: ${JSON.stringify(job.parse(await viewOf(parts, current, caller)))}\n\n`;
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
          callerOf(parts, request),
          // After a reload the client connects again, and so passes the new config's checks.
          AbortSignal.any([whileWanted(reply, parts), parts.replaced]),
        );
        const stream = Readable.from(events, { objectMode: false });
        reply.type("text/event-stream").header("x-accel-buffering", "no").send(stream);
        // The reply reports a failure, as an error or by breaking off.
        await finished(stream).catch(() => {});
        return reply;
      }),
  );
};
