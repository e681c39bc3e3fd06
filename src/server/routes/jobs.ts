import { Refusal } from "../../auth/refusal.js";
import { queuedId } from "../../jobs/from-queue.js";
import type { JobRequest } from "../../jobs/job.js";
import { checkIsDlq, type Parts, redactorOf, vhostOf } from "../parts.js";
import { OPERATOR, type Routes, VIEWER } from "../route.js";
import { byId } from "../schemas/fields.js";
import {
  type ApiJobRequest,
  job,
  jobMessagePage,
  jobMessagesQuery,
  jobPage,
  jobRequest,
  jobsQuery,
  pace,
} from "../schemas/jobs.js";
import { LIMITS } from "../schemas/limits.js";
import { groupsOf } from "../shelves/archived.js";
import { requestFilter } from "../shelves/filter.js";
import { isLookedId } from "../shelves/looks.js";
import { jobOf } from "../views/job.js";

export const jobRoutes: Routes = (api, parts) => {
  const { jobs } = parts;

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
      const planned = await jobs.plan(await requestOf(parts, request.body), request.caller.name);
      return reply.code(201).send(await jobOf(planned, redactorOf(parts, request)));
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
        body: pace.nullish(),
        response: { 200: job },
      },
    },
    async (request) =>
      jobOf(await jobs.start(request.params.id, request.body ?? {}, request.caller.name), redactorOf(parts, request)),
  );

  for (const [change, summary] of [
    ["pause", "Pause a replay"],
    ["resume", "Resume a paused replay"],
    ["cancel", "End a replay. What it has not sent stays open"],
  ] as const) {
    api.post(
      `/api/jobs/:id/${change}`,
      { config: OPERATOR, schema: { operationId: `${change}Job`, summary, params: byId, response: { 200: job } } },
      async (request) => jobOf(await jobs[change](request.params.id, request.caller.name), redactorOf(parts, request)),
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
      const page = await jobs.list(request.query);
      return { ...page, jobs: await Promise.all(page.jobs.map((each) => jobOf(each, redactorOf(parts, request)))) };
    },
  );

  api.get(
    "/api/jobs/:id",
    {
      config: VIEWER,
      schema: { operationId: "getJob", summary: "A replay's plan and progress", params: byId, response: { 200: job } },
    },
    async (request) => jobOf(await jobs.get(request.params.id), redactorOf(parts, request)),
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
      const isArchived = (await jobs.get(id)).request.from === "archive";
      const { messages, cursor } = await jobs.messages(id, request.query);
      const lens = redactorOf(parts, request);
      const groups = await groupsOf(
        parts.archive,
        messages.flatMap(({ diedAgainAs }) => diedAgainAs ?? []),
        lens,
      );
      // In a queue, a job knows a message by a hash of its content, against which a masked value could be guessed.
      return {
        messages: messages.map((one) => ({
          ...one,
          id: isArchived ? one.id : null,
          messageId: lens.quote(one.messageId),
          diedAgainOf: groups.get(one.diedAgainAs ?? "") ?? null,
        })),
        cursor,
      };
    },
  );
};

async function requestOf(parts: Parts, { selection, canary = true, ...body }: ApiJobRequest): Promise<JobRequest> {
  const { queue } = body;
  const { ids, group, where, search, since, limit } = selection;
  const vhost = vhostOf(parts, body.vhost);
  const named = ids && (ids.some(isLookedId) ? "queue" : "archive");
  const from = body.from ?? named ?? (vhost.archive.includes(queue) ? "archive" : "queue");
  if (from === "queue") {
    checkIsDlq(parts, vhost, queue);
    if (vhost.archive.includes(queue))
      throw new Refusal("CONFLICT", `"${queue}" is drained into the archive. Replay from there.`, "from");
  }
  await requestFilter(selection, queue);
  return {
    ...{ ...body, vhost: vhost.name, from, canary },
    selection: {
      ...{ where, search, since, limit, group: group === undefined ? undefined : [group], deadlineMs: LIMITS.filterMs },
      ids: from === "queue" ? ids?.map((id) => queuedId(parts.looks.find(id).message)) : ids,
    },
  };
}
