import { Readable } from "node:stream";
import { finished } from "node:stream/promises";
import { setImmediate } from "node:timers/promises";
import type { FastifyRequest } from "fastify";
import type { Action, ActionQuery, Paging } from "../../archive/actions.js";
import { type Caller, redactorOn, visibleTo } from "../../auth/caller.js";
import { parseTime } from "../../operations/filter/filter.js";
import type { ReplayTo } from "../../operations/replay/request.js";
import { callerOf, operationsOf, redactorOf } from "../parts.js";
import { type Routes, VIEWER } from "../route.js";
import {
  type ApiActionFilter,
  type ApiActionPage,
  actionMessagePage,
  actionMessagesQuery,
  actionPage,
  actionsExportQuery,
  actionsQuery,
} from "../schemas/actions.js";
import { alertPage, alertsQuery } from "../schemas/alerts.js";
import { byId } from "../schemas/fields.js";
import { EXPORT_FORMATS, exportText } from "../views/action-export.js";
import { alertView } from "../views/alert.js";
import { shownName } from "../views/other-queues.js";
import { iso } from "../views/time.js";

const EXPORT_PAGE = 500;

export const activityRoutes: Routes = (api, parts) => {
  async function pageOf(request: FastifyRequest, query: ActionQuery): Promise<ApiActionPage> {
    const { actions, cursor } = await operationsOf(parts, request).log.list(query);
    const caller = callerOf(parts, request);
    return {
      actions: actions.map((action) => ({
        ...action,
        at: iso(action.at),
        detail: detailOf(action, caller),
      })),
      cursor,
    };
  }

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
    (request) => pageOf(request, withTimes(request.query)),
  );

  api.get(
    "/api/actions/export",
    {
      config: VIEWER,
      schema: {
        operationId: "exportActions",
        summary: "Download the action log, newest first. Only a whole file ends with a row of the kind `end-of-export`",
        querystring: actionsExportQuery,
        produces: ["application/x-ndjson", "text/csv"],
      },
    },
    (request, reply) =>
      parts.scans.hold(request.caller.name, async () => {
        const { format, ...filter } = request.query;
        const query = { ...withTimes(filter), limit: EXPORT_PAGE };
        const text = exportText(format, await pageOf(request, query), async (cursor) => {
          // SQLite answers at once, so other requests would get no turn.
          await setImmediate();
          return pageOf(request, { ...query, cursor });
        });
        const stream = Readable.from(text, { objectMode: false });
        reply
          .type(EXPORT_FORMATS[format].type)
          .header("content-disposition", `attachment; filename="action-log.${format}"`)
          .send(stream);
        // The reply reports a failure by breaking off.
        await finished(stream).catch(() => {});
        return reply;
      }),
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

function withTimes({ since, until, ...rest }: ApiActionFilter & Paging): ActionQuery {
  const now = Date.now();
  return {
    ...rest,
    since: since === undefined ? undefined : parseTime(since, now, "since"),
    until: until === undefined ? undefined : parseTime(until, now, "until"),
  };
}

/** The keys of a detail whose text is an id, a fixed word or a note. Any other may hold a filter as its author typed it. */
const FIXED_TEXT = ["job", "undoes", "from", "reader", "rule", "alert", "until", "note"];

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
