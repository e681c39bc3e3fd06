import type { Alert } from "../../alerts/alert.js";
import { lettersOfAction, listActions } from "../../archive/actions.js";
import { covers, redactorOf } from "../parts.js";
import { type Routes, VIEWER } from "../route.js";
import { actionMessagePage, actionMessagesQuery, actionPage, actionsQuery } from "../schemas/actions.js";
import { type ApiAlert, alertPage, alertsQuery } from "../schemas/alerts.js";
import { byId } from "../schemas/fields.js";
import { iso } from "../views/time.js";

export const activityRoutes: Routes = (api, parts) => {
  api.get(
    "/api/alerts",
    {
      config: VIEWER,
      schema: {
        operationId: "listAlerts",
        summary: "Alerts, the latest first, or all that fire, the worst first",
        querystring: alertsQuery,
        response: { 200: alertPage },
      },
    },
    async (request) => {
      const { state, ...paging } = request.query;
      const { alerts, cursor } =
        state === "firing" ? { alerts: parts.alerts.firing(), cursor: null } : await parts.alerts.history(paging);
      return { alerts: alerts.map(alertOf), cursor };
    },
  );

  api.get(
    "/api/actions",
    {
      config: VIEWER,
      schema: {
        operationId: "listActions",
        summary: "The action log, newest first",
        querystring: actionsQuery,
        response: { 200: actionPage },
      },
    },
    async (request) => {
      const { actions, cursor } = await listActions(parts.archive, request.query);
      const { masks } = redactorOf(parts, request);
      const covered = actions.filter((action) => covers(parts, action));
      // The detail has the filter as its author typed it.
      return {
        actions: covered.map((action) => ({ ...action, at: iso(action.at), detail: masks ? {} : action.detail })),
        cursor,
      };
    },
  );

  api.get(
    "/api/actions/:id/messages",
    {
      config: VIEWER,
      schema: {
        operationId: "listActionMessages",
        summary: "Which messages an action changed",
        params: byId,
        querystring: actionMessagesQuery,
        response: { 200: actionMessagePage },
      },
    },
    async (request) => {
      const { letters, cursor } = await lettersOfAction(parts.archive, request.params.id, request.query);
      const { quote } = redactorOf(parts, request);
      return { messages: letters.map((letter) => ({ ...letter, messageId: quote(letter.messageId) })), cursor };
    },
  );
};

/** It was masked when it was raised. */
function alertOf(alert: Alert): ApiAlert {
  return { ...alert, startedAt: iso(alert.startedAt), endedAt: iso(alert.endedAt) };
}
