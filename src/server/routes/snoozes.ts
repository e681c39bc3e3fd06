import { endSnooze, snoozeAlert } from "../../alerts/snooze.js";
import { callerOf } from "../parts.js";
import { OPERATOR, type Routes } from "../route.js";
import { alert, endSnoozeQuery, snoozeRequest } from "../schemas/alerts.js";
import { byId } from "../schemas/fields.js";
import { alertView } from "../views/alert.js";

export const snoozeRoutes: Routes = (api, parts) => {
  api.post(
    "/api/alerts/:id/snooze",
    {
      config: OPERATOR,
      schema: {
        operationId: "snoozeAlert",
        summary: "Send nothing of this alert, or of later ones of its rule and queue, for a time",
        params: byId,
        body: snoozeRequest,
        response: { 200: alert },
      },
    },
    async (request) => {
      const caller = callerOf(parts, request);
      const snoozed = await snoozeAlert(parts.archive, caller, request.params.id, request.body.duration);
      return (await alertView(parts, caller))(snoozed);
    },
  );

  api.delete(
    "/api/alerts/:id/snooze",
    {
      config: OPERATOR,
      schema: {
        operationId: "endSnooze",
        summary: "End a snooze now. An alert that still fires is sent again",
        params: byId,
        querystring: endSnoozeQuery,
        response: { 200: alert },
      },
    },
    async (request) => {
      const caller = callerOf(parts, request);
      const ended = await endSnooze(parts.archive, caller, request.params.id);
      return (await alertView(parts, caller))(ended);
    },
  );
};
