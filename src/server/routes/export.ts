import { Readable } from "node:stream";
import { finished } from "node:stream/promises";
import { ExportWriter } from "../../queue/export-writer.js";
import { redactorOf, shelfOf } from "../parts.js";
import { type Routes, VIEWER, whileWanted } from "../route.js";
import { exportQuery } from "../schemas/messages.js";
import { selected } from "../shelves/selected.js";
import type { Entry, Shelf } from "../shelves/shelf.js";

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
        const { ids, where, search, since, group } = request.query;
        const shelf = shelfOf(parts, request, request.query);
        const selection = { ids: ids?.split(","), where, search, since, group };
        const pages = await selected(shelf, selection, "oldest", whileWanted(reply, parts));
        const name = `${shelf.queue.replace(/[^\w.-]/g, "_")}${redactorOf(parts, request).masks ? "-masked" : ""}.ndjson`;
        const lines = Readable.from(linesOf(shelf, pages), { objectMode: false });
        reply.type("application/x-ndjson").header("content-disposition", `attachment; filename="${name}"`).send(lines);
        // The reply reports a failure, as an error or by breaking off.
        await finished(lines).catch(() => {});
        return reply;
      }),
  );
};

async function* linesOf(shelf: Shelf, pages: AsyncIterable<Entry[]>): AsyncIterable<Buffer> {
  const ready: Buffer[] = [];
  const writer = new ExportWriter({ write: async (lines) => void ready.push(lines) }, shelf);
  for await (const entries of pages) {
    await writer.add(entries.map(({ seen }) => ({ ...seen.message, ack: () => false })));
    yield* ready.splice(0);
  }
  await writer.end(true);
  yield* ready;
}
