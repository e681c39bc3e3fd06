import type { FastifyRequest } from "fastify";
import { z } from "zod";
import { grantsOf } from "../../auth/caller.js";
import { SESSION_MS } from "../../auth/sessions.js";
import { cookieNameOf, findSession } from "../gate.js";
import { callerOf, vhostsOf } from "../parts.js";
import { Refusal } from "../refusal.js";
import { type Routes, VIEWER } from "../route.js";
import { type ApiSession, session } from "../schemas/session.js";
import { iso } from "../views/time.js";

export const sessionRoutes: Routes = (api, parts) => {
  const { config, sessions, version } = parts;
  const describe = (request: FastifyRequest): ApiSession => {
    const { name, role, csrfToken = null, expiresAt = null } = request.caller;
    const masked = callerOf(parts, request).redactor.masks;
    return {
      name,
      role,
      grants: grantsOf(request.caller).map(({ role, vhosts, queues }) => ({
        role,
        vhosts: vhosts?.slice(),
        queues: queues?.slice(),
      })),
      masked,
      approvals: config.approvals.length > 0,
      csrfToken,
      expiresAt: iso(expiresAt),
      vhosts: vhostsOf(parts, request).map(({ name }) => name),
      version,
    };
  };
  // Without a path, a browser keeps the cookie for the folder that it sees this route in, behind any proxy.
  const cookie = { httpOnly: true, sameSite: "strict" } as const;
  /** A browser has one session at a time, so no earlier one can come back when this one ends. */
  const closeCurrent = async (request: FastifyRequest): Promise<void> => {
    const current = await findSession(sessions, request);
    if (current) await sessions.close(current.id);
  };

  api.get(
    "/api/session",
    { config: VIEWER, schema: { operationId: "getSession", summary: "Who is asking", response: { 200: session } } },
    describe,
  );

  api.post(
    "/api/session",
    {
      config: VIEWER,
      schema: { operationId: "signIn", summary: "Trade a bearer token for a cookie", response: { 200: session } },
    },
    async (request, reply) => {
      // A cookie that could renew itself would never expire.
      if (request.caller.csrfToken !== undefined) {
        throw new Refusal("UNAUTHENTICATED", 'To sign in, send a token as "Authorization: Bearer TOKEN".');
      }
      await closeCurrent(request);
      const opened = await sessions.open(request.caller, Date.now());
      request.caller = opened.session;
      const secure = (request.headers.origin ?? config.publicUrl ?? "").startsWith("https:");
      reply.setCookie(cookieNameOf(request), opened.id, { ...cookie, secure, maxAge: SESSION_MS / 1000 });
      return describe(request);
    },
  );

  api.delete(
    "/api/session",
    {
      config: VIEWER,
      schema: { operationId: "signOut", summary: "End the cookie's session", response: { 200: z.object({}) } },
    },
    async (request, reply) => {
      await closeCurrent(request);
      reply.header("set-cookie", api.serializeCookie(cookieNameOf(request), "", { ...cookie, maxAge: 0 }));
      return {};
    },
  );
};
