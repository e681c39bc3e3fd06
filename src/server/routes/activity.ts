import type { Alert } from "../../alerts/alert.js";
import { callerOf, operationsOf } from "../parts.js";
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
      const { actions, cursor } = await operationsOf(parts, request).log.list(request.query);
      const { masks } = callerOf(parts, request).redactor;
      return {
        actions: actions.map((action) => ({
          ...action,
          at: iso(action.at),
          detail: masks ? withoutFreeText(action.detail) : action.detail,
        })),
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
      const { letters, cursor } = await operationsOf(parts, request).log.lettersOf(request.params.id, request.query);
      const { quote } = callerOf(parts, request).redactor;
      return { messages: letters.map((letter) => ({ ...letter, messageId: quote(letter.messageId) })), cursor };
    },
  );
};

/** The keys of a detail whose text is an id or a fixed word. Any other may hold a filter as its author typed it. */
const FIXED_TEXT = ["job", "undoes", "from", "reader", "rule"];

function withoutFreeText(detail: Record<string, unknown>): Record<string, unknown> {
  const isSafe = ([key, value]: [string, unknown]): boolean =>
    FIXED_TEXT.includes(key) || typeof value === "number" || typeof value === "boolean";
  return Object.fromEntries(Object.entries(detail).filter(isSafe));
}

/** It was masked when it was raised. */
function alertOf(alert: Alert): ApiAlert {
  return { ...alert, startedAt: iso(alert.startedAt), endedAt: iso(alert.endedAt) };
}
