import type { Action } from "../../archive/actions.js";
import { type Caller, redactorOn, visibleTo } from "../../auth/caller.js";
import type { ReplayTo } from "../../operations/replay/request.js";
import { callerOf, operationsOf, redactorOf } from "../parts.js";
import { type Routes, VIEWER } from "../route.js";
import { actionMessagePage, actionMessagesQuery, actionPage, actionsQuery } from "../schemas/actions.js";
import { alertPage, alertsQuery } from "../schemas/alerts.js";
import { byId } from "../schemas/fields.js";
import { alertView } from "../views/alert.js";
import { shownName } from "../views/other-queues.js";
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
      const isVisible = visibleTo(callerOf(parts, request));
      const { alerts, cursor } =
        state === "firing"
          ? { alerts: parts.alerts.firing().filter((one) => isVisible?.(one) ?? true), cursor: null }
          : await parts.alerts.history(paging, isVisible);
      return { alerts: alerts.map(await alertView(parts, callerOf(parts, request))), cursor };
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
      const caller = callerOf(parts, request);
      return {
        actions: actions.map((action) => ({
          ...action,
          at: iso(action.at),
          detail: detailOf(action, caller),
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
      const { letters, cursor, subject } = await operationsOf(parts, request).log.lettersOf(
        request.params.id,
        request.query,
      );
      const { quote } = redactorOf(parts, request, subject);
      return { messages: letters.map((letter) => ({ ...letter, messageId: quote(letter.messageId) })), cursor };
    },
  );
};

/** The keys of a detail whose text is an id or a fixed word. Any other may hold a filter as its author typed it. */
const FIXED_TEXT = ["job", "undoes", "from", "reader", "rule", "alert", "until"];

function detailOf(action: Action, caller: Caller): Action["detail"] {
  const { vhost, detail } = action;
  if (redactorOn(caller, action)?.masks) return withoutFreeText(detail);
  const to = detail.to as ReplayTo | undefined;
  return vhost !== null && typeof to === "object"
    ? { ...detail, to: { queue: shownName(caller, vhost, to.queue) } }
    : detail;
}

function withoutFreeText(detail: Record<string, unknown>): Record<string, unknown> {
  const isSafe = ([key, value]: [string, unknown]): boolean =>
    FIXED_TEXT.includes(key) || typeof value === "number" || typeof value === "boolean";
  return Object.fromEntries(Object.entries(detail).filter(isSafe));
}
