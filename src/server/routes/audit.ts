import { audit } from "../../audit/audit.js";
import { graphOf } from "../../topology/model/graph.js";
import type { Model } from "../../topology/model/model.js";
import { callerOf, vhostOf } from "../parts.js";
import { Refusal } from "../refusal.js";
import { type Routes, VIEWER } from "../route.js";
import { auditQuery, auditReport } from "../schemas/audit.js";
import { type VhostAudit, visibleAudit } from "../views/audit.js";
import { iso } from "../views/time.js";

export const auditRoutes: Routes = (api, parts) => {
  /** However often it is asked for, each poll's model is audited once. */
  const audited = new WeakMap<Model, VhostAudit>();

  api.get(
    "/api/audit",
    {
      config: VIEWER,
      schema: {
        operationId: "getAudit",
        summary: "Where a vhost can lose messages, with its dead-letter routes",
        querystring: auditQuery,
        response: { 200: auditReport },
      },
    },
    (request) => {
      const vhost = vhostOf(parts, request, request.query.vhost).name;
      const snapshot = parts.monitor.snapshot(vhost);
      if (!snapshot) throw new Refusal("UNREACHABLE", "The broker has not answered yet. Try again in a moment.");
      const { model, management, at } = snapshot;
      if (!model) {
        throw new Refusal(
          "UNREACHABLE",
          management?.error ??
            'The audit needs the management API. Give its address as "managementUrl" in the config, or with --management-url.',
        );
      }
      const report = audited.get(model) ?? { ...audit([model]), graph: graphOf(model) };
      audited.set(model, report);
      const stale = management?.ok === false;
      return {
        ...visibleAudit(report, model, callerOf(parts, request)),
        vhost,
        stale,
        at: iso(stale ? management.since : at),
      };
    },
  );
};
