import cookie from "@fastify/cookie";
import helmet from "@fastify/helmet";
import swagger from "@fastify/swagger";
import fastify, { type FastifyBaseLogger, type FastifyInstance, LogController } from "fastify";
import { serializerCompiler, validatorCompiler } from "fastify-type-provider-zod";
import { replyWithError } from "./error-reply.js";
import { addGate } from "./gate.js";
import { openApiOptions } from "./openapi.js";
import type { Parts } from "./parts.js";
import { Refusal } from "./refusal.js";
import type { Routes } from "./route.js";
import { activityRoutes } from "./routes/activity.js";
import { approvalRoutes } from "./routes/approvals.js";
import { auditRoutes } from "./routes/audit.js";
import { consoleRoutes } from "./routes/console.js";
import { decodeRoutes } from "./routes/decode.js";
import { discardRoutes } from "./routes/discards.js";
import { editRoutes } from "./routes/edits.js";
import { exportRoutes } from "./routes/export.js";
import { findRoutes } from "./routes/find.js";
import { jobEventRoutes, jobRoutes } from "./routes/jobs.js";
import { lookRoutes } from "./routes/looks.js";
import { messageRoutes } from "./routes/messages.js";
import { monitoringRoutes } from "./routes/monitoring.js";
import { openApiRoutes } from "./routes/openapi.js";
import { queueRoutes } from "./routes/queues.js";
import { reportRoutes } from "./routes/reports.js";
import { ruleRoutes } from "./routes/rules.js";
import { sessionRoutes } from "./routes/session.js";
import { snoozeRoutes } from "./routes/snoozes.js";
import { stopRoutes } from "./routes/stops.js";
import { whyRoutes } from "./routes/why.js";
import { LIMITS } from "./schemas/limits.js";

/** New routes are one file in `routes/` and one entry here. Each is put under the path prefix, and behind the gate. */
const ROUTES: readonly Routes[] = [
  monitoringRoutes,
  sessionRoutes,
  queueRoutes,
  stopRoutes,
  messageRoutes,
  findRoutes,
  whyRoutes,
  lookRoutes,
  editRoutes,
  discardRoutes,
  exportRoutes,
  reportRoutes,
  jobRoutes,
  jobEventRoutes,
  approvalRoutes,
  ruleRoutes,
  auditRoutes,
  decodeRoutes,
  activityRoutes,
  snoozeRoutes,
  openApiRoutes,
  consoleRoutes,
];

const SELF = ["'self'"];
const NONE = ["'none'"];
const POLICY = {
  defaultSrc: NONE,
  baseUri: NONE,
  frameAncestors: NONE,
  formAction: NONE,
  scriptSrc: SELF,
  styleSrc: SELF,
  connectSrc: SELF,
  fontSrc: SELF,
  imgSrc: [...SELF, "data:"],
};

/** The HTTP side of the service, to which the listener passes requests. Routes are added when it becomes ready. */
export function buildApp(parts: Parts, loggerInstance: FastifyBaseLogger): FastifyInstance {
  const app = fastify({
    loggerInstance,
    // Its own lines hold the URL, whose query can hold what somebody searched for.
    logController: new LogController({ disableRequestLogging: true }),
    bodyLimit: LIMITS.requestBytes,
    // A HEAD of an export would do all its work.
    exposeHeadRoutes: false,
    frameworkErrors: replyWithError,
  });
  app.setValidatorCompiler(validatorCompiler).setSerializerCompiler(serializerCompiler);
  app.setErrorHandler(replyWithError);
  // A form on another site can send this type without asking first.
  app.removeContentTypeParser("text/plain");
  app.register(helmet, {
    contentSecurityPolicy: { useDefaults: false, directives: POLICY },
    // That is for whoever ends TLS to decide, for all that shares the host's name.
    strictTransportSecurity: false,
    xFrameOptions: { action: "deny" },
  });
  app.register(cookie);
  app.register(swagger, openApiOptions(parts));
  app.after(() => {
    app.addHook("onRequest", async (_, reply) => void reply.header("cache-control", "no-store"));
    addGate(app, parts);
    app.addHook("onResponse", async ({ method, routeOptions, caller, log }, { statusCode, elapsedTime }) => {
      const line = {
        method,
        route: routeOptions.url,
        status: statusCode,
        ms: Math.round(elapsedTime),
        actor: caller?.name,
      };
      log[method === "GET" ? "debug" : "info"](line, "Request");
    });
    app.setNotFoundHandler(() => {
      throw new Refusal("NOT_FOUND", `There is no such route. ${parts.config.pathPrefix}/api/openapi.json lists them.`);
    });
  });
  for (const routes of ROUTES) {
    app.register(async (scope) => routes(scope.withTypeProvider(), parts), { prefix: parts.config.pathPrefix });
  }
  return app;
}
