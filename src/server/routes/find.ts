import { maySee } from "../../auth/caller.js";
import type { FindPosition } from "../../operations/find.js";
import { callerOf, operationsOf, type Parts } from "../parts.js";
import { Refusal } from "../refusal.js";
import { type Routes, VIEWER, whileWanted } from "../route.js";
import { type ApiFindPage, findPage, findPosition, findQuery } from "../schemas/find.js";
import type { ApiMessageRow } from "../schemas/messages.js";
import { rowsOf } from "../views/message.js";

export const findRoutes: Routes = (api, parts) => {
  api.get(
    "/api/find",
    {
      config: VIEWER,
      schema: {
        operationId: "findMessages",
        summary: "Search every queue of the archive, for a second or two at a time",
        querystring: findQuery,
        response: { 200: findPage },
      },
    },
    (request, reply) =>
      parts.scans.hold(request.caller.name, async () => {
        const { search: text, state, limit, cursor } = request.query;
        const position = cursor === undefined ? undefined : positionOf(cursor);
        const { found, next, ...counts } = await operationsOf(parts, request).find(
          { text, state, limit, position },
          whileWanted(reply, parts),
        );
        const messages: ApiMessageRow[] = [];
        for (const inQueue of found) messages.push(...(await rowsOf(inQueue.messages, inQueue)));
        const caller = callerOf(parts, request);
        return {
          ...counts,
          messages,
          notSearched: notSearched(parts).filter((place) => maySee(caller, place)),
          cursor: next && Buffer.from(JSON.stringify(next)).toString("base64url"),
        };
      }),
  );
};

function positionOf(cursor: string): FindPosition {
  try {
    return findPosition.parse(JSON.parse(Buffer.from(cursor, "base64url").toString()));
  } catch {
    throw new Refusal("INVALID_INPUT", "That cursor is not of a search. Start again without one.", "cursor");
  }
}

/** Before the first poll, only the config says which queues there are. */
function notSearched({ vhosts, monitor }: Parts): ApiFindPage["notSearched"] {
  return vhosts.flatMap(({ name: vhost, watch, archive }) => {
    const configured = [...new Set([...watch, ...archive])].map((name) => ({ name, archived: false, inBroker: null }));
    const dlqs = monitor.snapshot(vhost)?.dlqs ?? configured;
    return dlqs
      .filter(({ archived, inBroker }) => !archived || inBroker !== 0)
      .map(({ name: queue, inBroker }) => ({ vhost, queue, inBroker }));
  });
}
