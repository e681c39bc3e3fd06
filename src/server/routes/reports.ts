import type { FastifyReply, FastifyRequest } from "fastify";
import { authorize } from "../../auth/caller.js";
import { countedLook } from "../../operations/look.js";
import { type MessageRequest, Operations } from "../../operations/operations.js";
import { shownFind, shownPeek } from "../../operations/shown.js";
import { rangesOf } from "../id-ranges.js";
import { callerOf, checkIsDlq, operationsOf, redactorOf, selectionOf, vhostOf } from "../parts.js";
import { Refusal } from "../refusal.js";
import { type ReportControls, streamReport } from "../report-stream.js";
import { OPERATOR, type Routes, VIEWER } from "../route.js";
import { reason } from "../schemas/fields.js";
import { type ApiReportRequest, findReportRequest, peekReportRequest, reportRequest } from "../schemas/reports.js";

const produces = ["application/x-ndjson"];
const MASKED_EXPORT = "Masks apply to your token, so these lines are not the messages' exact bytes.";

/** What the commands print, for `--server`. None of these routes changes a message. */
export const reportRoutes: Routes = (api, parts) => {
  /** Streams the report of a reading of the archive, or of a watched queue with the care of a look. */
  function reading(
    request: FastifyRequest & { body: ApiReportRequest },
    reply: FastifyReply,
    read: (
      operations: Operations,
      messages: MessageRequest,
      controls: ReportControls,
    ) => Promise<{ stopped: string | null }>,
  ): Promise<FastifyReply> {
    const { queue, from, state, selection } = request.body;
    const caller = callerOf(parts, request);
    const vhost = vhostOf(parts, request, request.body.vhost);
    const messages = { vhost: vhost.name, queue, from, state, selection: selectionOf(selection) };
    authorize(caller, "viewer", messages);
    if (from === "archive") {
      return streamReport(parts, reply, (controls) => read(operationsOf(parts, request), messages, controls));
    }
    checkIsDlq(parts, vhost, queue);
    if (vhost.archive.includes(queue)) {
      throw new Refusal("CONFLICT", `"${queue}" is drained into the archive. Read its messages there.`, "from");
    }
    // A live queue's ids are hashes of content, against which a masked value could be guessed.
    if (messages.selection.ids) throw new Refusal("INVALID_INPUT", "Only archived messages have ids.", "ids");
    request.log.info({ actor: caller.name, vhost: vhost.name, queue }, "Looking at a queue");
    const { options } = parts.jobs;
    return streamReport(parts, reply, (controls) =>
      parts.looks.include(
        countedLook(parts.archive, messages, (access) => {
          const brokers = new Map([...options.brokers].map(([name, broker]) => [name, { ...broker, ...access }]));
          return read(new Operations({ ...options, brokers }, caller), messages, controls);
        }),
      ),
    );
  }

  api.post(
    "/api/reports/peek",
    {
      config: VIEWER,
      schema: {
        operationId: "reportPeek",
        summary: "The messages and the report of `lazaret peek`, as JSON lines",
        body: peekReportRequest,
        produces,
      },
    },
    (request, reply) =>
      reading(request, reply, (operations, messages, { send, ...controls }) => {
        const { groupBy, examplesOnly, bodyBytes } = request.body;
        return shownPeek(
          operations,
          { ...messages, groupBy, examplesOnly, bodyBytes },
          { ...controls, onMessage: (message) => send({ message }) },
          redactorOf(parts, request, messages),
        );
      }),
  );

  api.post(
    "/api/reports/why",
    {
      config: VIEWER,
      schema: {
        operationId: "reportWhy",
        summary: "The report of `lazaret why`, as JSON lines",
        body: reportRequest,
        produces,
      },
    },
    (request, reply) => reading(request, reply, (operations, messages, controls) => operations.why(messages, controls)),
  );

  api.post(
    "/api/reports/export",
    {
      config: VIEWER,
      schema: {
        operationId: "reportExport",
        summary: "The lines and the report of `lazaret export`, as JSON lines",
        body: reportRequest.extend({ reason }),
        produces,
      },
    },
    (request, reply) =>
      reading(request, reply, async (operations, messages, { send, ...controls }) => {
        async function write(chunk: Buffer): Promise<void> {
          await send({ lines: chunk.toString() });
        }
        const report = await operations.export(messages, { write }, controls);
        if (redactorOf(parts, request, messages).masks) report.warnings.push(MASKED_EXPORT);
        return report;
      }),
  );

  api.post(
    "/api/reports/discard",
    {
      config: OPERATOR,
      schema: {
        operationId: "reportDiscard",
        summary: "What a discard would remove, with its `idRanges`, as JSON lines",
        body: reportRequest.omit({ from: true, state: true }),
        produces,
      },
    },
    (request, reply) => {
      const { vhost, queue, selection } = request.body;
      const place = { vhost: vhostOf(parts, request, vhost).name, queue };
      const messages: MessageRequest = { ...place, from: "archive", selection: selectionOf(selection) };
      return streamReport(parts, reply, async (controls) => {
        const { plan, report } = await operationsOf(parts, request).planDiscard(messages, controls);
        return { ...report, idRanges: rangesOf(plan.positions) };
      });
    },
  );

  api.post(
    "/api/reports/find",
    {
      config: VIEWER,
      schema: {
        operationId: "reportFind",
        summary: "One step of `lazaret find`, with whole messages, as JSON lines",
        body: findReportRequest,
        produces,
      },
    },
    (request, reply) =>
      streamReport(parts, reply, ({ signal }) => shownFind(operationsOf(parts, request), request.body, signal)),
  );
};
