import { once } from "node:events";
import { PassThrough } from "node:stream";
import { finished } from "node:stream/promises";
import { operationsOf, readRequestOf, redactorOf } from "../parts.js";
import { type Routes, VIEWER, whileWanted } from "../route.js";
import { exportQuery } from "../schemas/messages.js";

export const exportRoutes: Routes = (api, parts) => {
  api.get(
    "/api/export",
    {
      config: VIEWER,
      schema: {
        operationId: "exportMessages",
        summary: "Download messages as the JSON lines of `lazaret export`",
        querystring: exportQuery,
        produces: ["application/x-ndjson"],
      },
    },
    (request, reply) =>
      parts.scans.hold(request.caller.name, async () => {
        const { query } = request;
        const messages = readRequestOf(parts, request, query, { ...query, ids: query.ids?.split(",") });
        const signal = whileWanted(reply, parts);
        const masked = redactorOf(parts, request, messages).masks ? "-masked" : "";
        const name = `${query.queue.replace(/[^\w.-]/g, "_")}${masked}.ndjson`;
        const lines = new PassThrough();
        reply.type("application/x-ndjson").header("content-disposition", `attachment; filename="${name}"`).send(lines);
        const write = async (chunk: Buffer): Promise<void> => {
          if (!lines.write(chunk)) await once(lines, "drain", { signal });
        };
        // The reply reports a failure, as an error or by breaking off.
        const sent = finished(lines).catch(() => {});
        await operationsOf(parts, request)
          .export(messages, { write }, { signal })
          .then(() => signal.throwIfAborted())
          .then(
            () => lines.end(),
            (error: Error) => lines.destroy(error),
          );
        await sent;
        return reply;
      }),
  );
};
