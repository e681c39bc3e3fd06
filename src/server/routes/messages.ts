import { HOUR_MS, startOf } from "../../archive/overview.js";
import { getLetter, type LetterDetail } from "../../archive/read.js";
import { Refusal } from "../../auth/refusal.js";
import { covers, type Parts, redactorOf, shelfOf } from "../parts.js";
import { type Routes, VIEWER, whileWanted } from "../route.js";
import { byId } from "../schemas/fields.js";
import { groupList, groupsQuery, message, messagePage, messagesQuery } from "../schemas/messages.js";
import { entryOf } from "../shelves/archived.js";
import { requestFilter } from "../shelves/filter.js";
import { isLookedId } from "../shelves/looks.js";
import { groupListOf } from "../views/groups.js";
import { detailOf, rowsOf } from "../views/message.js";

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
        const { groups, more } = await shelfOf(parts, request, request.query).groups(from);
        return groupListOf(groups, more, from, hours);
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
        const { queue, group, order, cursor, limit, where, search, since } = request.query;
        const shelf = shelfOf(parts, request, request.query);
        const filter = await requestFilter(request.query, queue);
        const selects = (where ?? search ?? since) === undefined ? undefined : filter.selects;
        const page = await shelf.page({ group, selects, order, cursor, limit, signal: whileWanted(reply, parts) });
        if (cursor === undefined && page.cursor === null) filter.assertDecided();
        return {
          messages: await rowsOf(page.entries),
          cursor: page.cursor,
          scanned: page.scanned,
          warnings: filter.warnings(),
        };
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
      const lens = redactorOf(parts, request);
      if (isLookedId(id)) {
        const { look, message } = parts.looks.find(id);
        return detailOf({ id, vhost: look.vhost, queue: look.queue, seen: lens.examine(message, look.queue) }, lens);
      }
      const letter = await letterOf(parts, id);
      return detailOf(entryOf(letter, lens), lens, letter);
    },
  );
};

export async function letterOf(parts: Parts, id: string): Promise<LetterDetail> {
  const letter = await getLetter(parts.archive, id);
  if (letter && covers(parts, letter)) return letter;
  throw new Refusal("NOT_FOUND", `The archive has no message ${id}. Retention may have removed it.`);
}
