import { getAction } from "../../archive/actions.js";
import { discardLetters, restoreLetters, undoDiscard } from "../../archive/discard.js";
import { UNMASKED } from "../../auth/redactor.js";
import { Refusal } from "../../auth/refusal.js";
import { covers, vhostOf } from "../parts.js";
import { OPERATOR, type Routes } from "../route.js";
import { type ApiSelection, byId } from "../schemas/fields.js";
import { changed, discardRequest } from "../schemas/messages.js";
import { archivedShelf } from "../shelves/archived.js";
import { isLookedId } from "../shelves/looks.js";
import { selected } from "../shelves/selected.js";
import type { Shelf } from "../shelves/shelf.js";

export const discardRoutes: Routes = (api, parts) => {
  const { archive, closing } = parts;

  /** Newest first, so that what arrives meanwhile is not swept up. It goes on when the caller has gone. */
  async function* idsOf(shelf: Shelf, selection: ApiSelection): AsyncIterable<string[]> {
    for await (const entries of await selected(shelf, selection, "newest", closing)) yield entries.map(({ id }) => id);
  }

  for (const [path, operationId, summary, state, change] of [
    ["/api/discards", "discard", "Discard open messages in the archive", "open", discardLetters],
    ["/api/restores", "restore", "Open discarded messages again", "discarded", restoreLetters],
  ] as const) {
    api.post(
      path,
      { config: OPERATOR, schema: { operationId, summary, body: discardRequest, response: { 200: changed } } },
      ({ body: { vhost, queue, selection }, caller }) => {
        if (selection.ids?.some(isLookedId)) {
          throw new Refusal(
            "CONFLICT",
            'Only archived messages can be discarded here. Archive the queue, or use "lazaret discard".',
          );
        }
        const place = { vhost: vhostOf(parts, vhost).name, queue };
        const { ids: _, ...detail } = selection;
        const ids = idsOf(archivedShelf(archive, place, state, UNMASKED), selection);
        return parts.scans.hold(caller.name, () => change(archive, ids, { actor: caller.name, ...place, detail }));
      },
    );
  }

  api.post(
    "/api/discards/:id/undo",
    {
      config: OPERATOR,
      schema: {
        operationId: "undoDiscard",
        summary: "Open again what one discard closed",
        params: byId,
        response: { 200: changed },
      },
    },
    async ({ params: { id }, caller }) => {
      const action = await getAction(archive, id);
      if (action && !covers(parts, action))
        throw new Refusal("NOT_FOUND", `Discard ${id} was in a vhost that this service does not cover.`);
      return undoDiscard(archive, id, caller.name);
    },
  );
};
