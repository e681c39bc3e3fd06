import { operationsOf, readRequestOf } from "../parts.js";
import { type Routes, VIEWER, whileWanted } from "../route.js";
import { whyQuery, whyReport } from "../schemas/why.js";

/** How many of a group's messages one request reads. */
const NEWEST = 2000;

export const whyRoutes: Routes = (api, parts) => {
  api.get(
    "/api/why",
    {
      config: VIEWER,
      schema: {
        operationId: "explainGroup",
        summary: "What sets a failure group's messages apart from the queue's other dead letters",
        querystring: whyQuery,
        response: { 200: whyReport },
      },
    },
    (request, reply) =>
      parts.scans.hold(request.caller.name, async () => {
        const { query } = request;
        // A look is small, and its other groups are only seen by reading all of it.
        const limit = query.look === undefined ? NEWEST : undefined;
        const messages = readRequestOf(parts, request, query, { group: query.group, limit });
        const signal = whileWanted(reply, parts);
        const report = await operationsOf(parts, request).why({ ...messages, order: "newest" }, { signal });
        signal.throwIfAborted();
        return report;
      }),
  );
};
