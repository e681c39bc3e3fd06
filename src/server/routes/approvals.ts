import type { FastifyRequest } from "fastify";
import { Approvals } from "../../jobs/approvals/approvals.js";
import { callerOf, redactorOf, vhostOf } from "../parts.js";
import { OPERATOR, type Routes, VIEWER } from "../route.js";
import {
  approval,
  approvalDetail,
  approvalMessagePage,
  approvalMessagesQuery,
  approvalPage,
  approvalRules,
  approvalRulesQuery,
  approvalsQuery,
} from "../schemas/approvals.js";
import { byId, reasonOnly } from "../schemas/fields.js";
import { approvalDetailOf, approvalOf } from "../views/approval.js";

export const approvalRoutes: Routes = (api, parts) => {
  const approvalsOf = (request: FastifyRequest): Approvals => new Approvals(parts.jobs, callerOf(parts, request));

  api.get(
    "/api/approvals",
    {
      config: VIEWER,
      schema: {
        operationId: "listApprovals",
        summary: "The changes that wait for a second person, or have waited, newest first",
        querystring: approvalsQuery,
        response: { 200: approvalPage },
      },
    },
    async (request) => {
      const page = await approvalsOf(request).list(request.query);
      return { ...page, approvals: page.approvals.map(approvalOf) };
    },
  );

  api.get(
    "/api/approval-rules",
    {
      config: VIEWER,
      schema: {
        operationId: "getApprovalRules",
        summary: "Which changes to a queue need an approval",
        querystring: approvalRulesQuery,
        response: { 200: approvalRules },
      },
    },
    async (request) => {
      const { vhost, queue } = request.query;
      return approvalsOf(request).thresholds({ vhost: vhostOf(parts, request, vhost).name, queue });
    },
  );

  api.get(
    "/api/approvals/:id",
    {
      config: VIEWER,
      schema: {
        operationId: "getApproval",
        summary: "An approval's state, and what it would change",
        params: byId,
        response: { 200: approvalDetail },
      },
    },
    async (request) => {
      const detail = await approvalsOf(request).get(request.params.id);
      return approvalDetailOf(detail, redactorOf(parts, request, detail.approval));
    },
  );

  api.get(
    "/api/approvals/:id/messages",
    {
      config: VIEWER,
      schema: {
        operationId: "listApprovalMessages",
        summary: "The messages that a waiting approval is about",
        params: byId,
        querystring: approvalMessagesQuery,
        response: { 200: approvalMessagePage },
      },
    },
    async (request) => {
      const { messages, cursor, ...place } = await approvalsOf(request).messages(request.params.id, request.query);
      const redactor = redactorOf(parts, request, place);
      return { messages: messages.map((one) => ({ ...one, messageId: redactor.quote(one.messageId) })), cursor };
    },
  );

  for (const [decision, summary] of [
    ["approve", "Approve somebody else's request, which makes the change"],
    ["reject", "Refuse somebody else's request"],
    ["withdraw", "Take back your own request"],
  ] as const) {
    api.post(
      `/api/approvals/:id/${decision}`,
      {
        config: OPERATOR,
        schema: {
          operationId: `${decision}Request`,
          summary,
          params: byId,
          body: reasonOnly,
          response: { 200: approval },
        },
      },
      async (request) => approvalOf(await approvalsOf(request)[decision](request.params.id, parts.closing)),
    );
  }
};
