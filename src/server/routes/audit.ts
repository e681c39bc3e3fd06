import { audit } from "../../audit/audit.js";
import { graphOf } from "../../topology/model/graph.js";
import type { Model } from "../../topology/model/model.js";
import { vhostOf } from "../parts.js";
import { Refusal } from "../refusal.js";
import { type Routes, VIEWER } from "../route.js";
import { type ApiAudit, auditQuery, auditReport } from "../schemas/audit.js";
import { iso } from "../views/time.js";

export const auditRoutes: Routes = (api, parts) => {
  /** However often it is asked for, each poll's model is audited once. */
  const audited = new WeakMap<Model, Omit<ApiAudit, "vhost" | "at" | "stale">>();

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
    ({ query }) => {
      const vhost = vhostOf(parts, query.vhost).name;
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
      return { ...report, vhost, stale, at: iso(stale ? management.since : at) };
    },
  );
};
