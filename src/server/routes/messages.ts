import { readNotes } from "../../archive/notes.js";
import { HOUR_MS, startOf } from "../../archive/overview.js";
import { redactorOn } from "../../auth/caller.js";
import { cursorOf, positionOf } from "../count-cursor.js";
import { isLookedId } from "../looks.js";
import { callerOf, operationsOf, readRequestOf } from "../parts.js";
import { type Routes, VIEWER, whileWanted } from "../route.js";
import { byId } from "../schemas/fields.js";
import {
  countQuery,
  groupList,
  groupsQuery,
  message,
  messageCount,
  messagePage,
  messagesQuery,
  valuePage,
  valuesQuery,
} from "../schemas/messages.js";
import { archivedGroups, groupListOf, lookedGroups } from "../views/groups.js";
import { archivedDetailOf, detailOf, rowsOf } from "../views/message.js";
import { retryOf } from "../views/rule.js";

export const messageRoutes: Routes = (api, parts) => {
  api.get(
    "/api/groups",
    {
      config: VIEWER,
      schema: {
        operationId: "listGroups",
        summary: "A queue's failure groups, largest first",
        querystring: groupsQuery,
        response: { 200: groupList },
      },
    },
    (request) =>
      parts.scans.hold(request.caller.name, async () => {
        const { hours } = request.query;
        const from = startOf(Date.now(), HOUR_MS) - (hours - 1) * HOUR_MS;
        const messages = readRequestOf(parts, request, request.query, {});
        const caller = callerOf(parts, request);
        const groups = await (messages.from
          ? lookedGroups(
              messages.from,
              messages.queue,
              redactorOn(caller, messages),
              await readNotes(parts.archive, messages),
              parts.formats,
            )
          : archivedGroups(parts.archive, messages, caller, from));
        return groupListOf(groups, from, hours);
      }),
  );

  api.get(
    "/api/messages",
    {
      config: VIEWER,
      schema: {
        operationId: "listMessages",
        summary: "Search a queue's dead letters",
        querystring: messagesQuery,
        response: { 200: messagePage },
      },
    },
    (request, reply) =>
      parts.scans.hold(request.caller.name, async () => {
        const { query } = request;
        const messages = { ...readRequestOf(parts, request, query, query), order: query.order, cursor: query.cursor };
        const page = await operationsOf(parts, request).page(messages, whileWanted(reply, parts));
        return { ...page, messages: await rowsOf(page.messages, messages) };
      }),
  );

  api.get(
    "/api/count",
    {
      config: VIEWER,
      schema: {
        operationId: "countMessages",
        summary: "Count the dead letters that a search finds, for about a second at a time",
        querystring: countQuery,
        response: { 200: messageCount },
      },
    },
    (request, reply) =>
      parts.scans.hold(request.caller.name, async () => {
        const { query } = request;
        const position = query.cursor === undefined ? undefined : positionOf(query.cursor);
        const messages = readRequestOf(parts, request, query, query);
        const { next, ...count } = await operationsOf(parts, request).count(
          messages,
          whileWanted(reply, parts),
          position,
        );
        return { ...count, cursor: next && cursorOf(next) };
      }),
  );

  api.get(
    "/api/values",
    {
      config: VIEWER,
      schema: {
        operationId: "countValues",
        summary: "Count dead letters by the value of an expression, for about a second at a time",
        querystring: valuesQuery,
        response: { 200: valuePage },
      },
    },
    (request, reply) =>
      parts.scans.hold(request.caller.name, () => {
        const { query } = request;
        const messages = {
          ...readRequestOf(parts, request, query, query),
          groupBy: query.groupBy,
          cursor: query.cursor,
        };
        return operationsOf(parts, request).values(messages, whileWanted(reply, parts));
      }),
  );

  api.get(
    "/api/messages/:id",
    {
      config: VIEWER,
      schema: {
        operationId: "getMessage",
        summary: "One dead letter, with its journey and history",
        params: byId,
        response: { 200: message },
      },
    },
    async (request) => {
      const { id } = request.params;
      const caller = callerOf(parts, request);
      if (!isLookedId(id)) {
        const letter = await operationsOf(parts, request).letters.get(id);
        return {
          ...archivedDetailOf(letter, redactorOn(caller, letter)),
          retry: retryOf(await parts.rules.ofLetter(letter)),
        };
      }
      const { look, message } = parts.looks.find(caller, id);
      return detailOf(message, look, redactorOn(caller, look));
    },
  );
};
