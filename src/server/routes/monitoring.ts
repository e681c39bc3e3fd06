import { z } from "zod";
import { authorize } from "../../auth/caller.js";
import { metricsNeedToken } from "../config/config.js";
import type { Access } from "../gate.js";
import { createMetrics } from "../metrics.js";
import type { Routes } from "../route.js";

const PUBLIC = { access: "public" } as const;

/** These need no token, so they name no vhost and quote no error. */
const health = z.object({ ok: z.boolean() });
const readiness = health.extend({ archive: z.boolean(), broker: z.boolean(), archivers: z.boolean() });

export const monitoringRoutes: Routes = (api, { config, vhosts, monitor, alerts, archivers, cold }) => {
  const needsToken = metricsNeedToken(config);
  const metrics = createMetrics({
    monitor,
    alerts,
    archivers: () => archivers.statuses(),
    shippers: () => cold.statuses(),
  });

  api.get(
    "/healthz",
    {
      config: PUBLIC,
      exposeHeadRoute: true,
      schema: { operationId: "getHealth", summary: "The process answers", response: { 200: health } },
    },
    () => ({ ok: true }),
  );

  api.get(
    "/readyz",
    {
      config: PUBLIC,
      exposeHeadRoute: true,
      schema: {
        operationId: "getReadiness",
        summary: "The archive and every vhost answer, and every archiver consumes",
        response: { 200: readiness, 503: readiness },
      },
    },
    async (_, reply) => {
      const checks = {
        archive: monitor.archive.ok,
        broker: vhosts.every(({ name }) => monitor.snapshot(name)?.broker.ok),
        archivers: archivers.statuses().every(({ state }) => state === "consuming"),
      };
      const ok = Object.values(checks).every(Boolean);
      return reply.code(ok ? 200 : 503).send({ ok, ...checks });
    },
  );

  api.get(
    "/metrics",
    {
      config: { access: needsToken ? "viewer" : "public" } as { access: Access },
      schema: { operationId: "getMetrics", summary: "Metrics for Prometheus", produces: ["text/plain"] },
    },
    async (request, reply) => {
      if (needsToken) authorize(request.caller, "viewer", { vhost: null });
      return reply.type(metrics.contentType).send(await metrics.metrics());
    },
  );
};
