import { idsIn } from "../id-ranges.js";
import { isLookedId } from "../looks.js";
import { operationsOf, readRequestOf } from "../parts.js";
import { Refusal } from "../refusal.js";
import { OPERATOR, type Routes, VIEWER } from "../route.js";
import { awaitsApproval } from "../schemas/approvals.js";
import { byId, reasonOnly } from "../schemas/fields.js";
import { LIMITS } from "../schemas/limits.js";
import { changed, discardRequest } from "../schemas/messages.js";
import { discardSummary } from "../schemas/reports.js";

export const discardRoutes: Routes = (api, parts) => {
  for (const [path, operationId, summary, state] of [
    ["/api/discards", "discard", "Discard open messages in the archive", "open"],
    ["/api/restores", "restore", "Open discarded messages again", "discarded"],
  ] as const) {
    const response = { 200: changed, ...(state === "open" && { 202: awaitsApproval }) };
    api.post(
      path,
      {
        config: OPERATOR,
        bodyLimit: LIMITS.editBytes,
        schema: { operationId, summary, body: discardRequest, response },
      },
      (request) => {
        const { selection: given, ...place } = request.body;
        const { idRanges, ...selection } = given;
        if (idRanges && selection.ids) throw new Refusal("INVALID_INPUT", "Give ids or idRanges, and not both.", "ids");
        if (idRanges) selection.ids = idsIn(idRanges);
        const { ids, ...detail } = selection;
        if (ids?.some(isLookedId)) {
          const advice = 'Archive the queue, or use "lazaret discard".';
          throw new Refusal("CONFLICT", `Only archived messages can be discarded here. ${advice}`);
        }
        const messages = {
          ...readRequestOf(parts, request, { ...place, state }, selection),
          from: "archive" as const,
          detail,
        };
        return parts.scans.hold(request.caller.name, async () => {
          // It goes on when the caller has gone.
          const report = await operationsOf(parts, request).discard(messages, { signal: parts.closing });
          parts.closing.throwIfAborted();
          return { actionId: report.actionId ?? null, count: report.discarded };
        });
      },
    );
  }

  api.get(
    "/api/discards/:id",
    {
      config: VIEWER,
      schema: {
        operationId: "getDiscard",
        summary: "Who made a discard, and of how many messages",
        params: byId,
        response: { 200: discardSummary },
      },
    },
    (request) => operationsOf(parts, request).log.getDiscard(request.params.id),
  );

  api.post(
    "/api/discards/:id/undo",
    {
      config: OPERATOR,
      schema: {
        operationId: "undoDiscard",
        summary: "Open again what one discard closed",
        params: byId,
        body: reasonOnly,
        response: { 200: changed },
      },
    },
    (request) => operationsOf(parts, request).log.undoDiscard(request.params.id),
  );
};
