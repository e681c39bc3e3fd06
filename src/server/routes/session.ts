import type { FastifyReply, FastifyRequest } from "fastify";
import { z } from "zod";
import { grantsOf } from "../../auth/caller.js";
import type { OpenSession } from "../../auth/sessions.js";
import { sha256Of } from "../../auth/tokens.js";
import { messageOf } from "../../errors.js";
import { isSetUpForTeams } from "../config/config.js";
import { cookieNameOf, findSession } from "../gate.js";
import { callerOf, vhostsOf } from "../parts.js";
import { Refusal } from "../refusal.js";
import { type Routes, VIEWER } from "../route.js";
import { type ApiSession, session } from "../schemas/session.js";
import { signInMethods, ssoFinish, ssoStart } from "../schemas/sso.js";
import { iso } from "../views/time.js";

/** How long somebody may take at the provider. */
const SSO_SECONDS = 15 * 60;
/** The console calls these before anybody has signed in. They are of no use to a program, so the OpenAPI document omits them. */
const PUBLIC = { access: "public" } as const;

/** One for each sign-in under way, so that two tabs do not overwrite each other's. */
function ssoCookieOf(state: string): string {
  return `lazaret_sso_${sha256Of(state).slice(0, 12)}`;
}

export const sessionRoutes: Routes = (api, parts) => {
  const { config, keys, sessions, sso, version } = parts;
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
      teams: isSetUpForTeams(config),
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
  const isSecure = ({ headers }: FastifyRequest): boolean =>
    (headers.origin ?? config.publicUrl ?? "").startsWith("https:");
  const signIn = async (
    request: FastifyRequest,
    reply: FastifyReply,
    open: (now: number) => Promise<OpenSession>,
  ): Promise<ApiSession> => {
    await closeCurrent(request);
    const now = Date.now();
    const { id, session } = await open(now);
    request.caller = session;
    const maxAge = Math.ceil((session.expiresAt - now) / 1000);
    reply.setCookie(cookieNameOf(request), id, { ...cookie, secure: isSecure(request), maxAge });
    return describe(request);
  };
  const logFailure = ({ log, ip }: FastifyRequest, error: unknown): never => {
    log.warn({ address: ip }, `A single sign-on failed: ${messageOf(error)}`);
    throw error;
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
      return signIn(request, reply, (now) => sessions.open(request.caller, now));
    },
  );

  api.get("/api/sign-in-methods", { config: PUBLIC, schema: { hide: true, response: { 200: signInMethods } } }, () => ({
    ssoHome: sso.redirectUri,
    hasTokens: keys.length > 0,
  }));

  // These two are directly under /api, since their folder is the path of the cookies that they set.
  api.post(
    "/api/sso-start",
    { config: PUBLIC, schema: { hide: true, response: { 200: ssoStart } } },
    async (request, reply) => {
      const { url, state, secret } = await sso.start().catch((error: unknown) => logFailure(request, error));
      reply.setCookie(ssoCookieOf(state), secret, { ...cookie, secure: isSecure(request), maxAge: SSO_SECONDS });
      return { url };
    },
  );

  api.post(
    "/api/sso-finish",
    { config: PUBLIC, schema: { hide: true, body: ssoFinish, response: { 200: session } } },
    async (request, reply) => {
      const query = new URLSearchParams(request.body.query);
      const name = ssoCookieOf(query.get("state") ?? "");
      reply.header("set-cookie", api.serializeCookie(name, "", { ...cookie, maxAge: 0 }));
      const person = await sso
        .finish(query, request.cookies[name])
        .catch((error: unknown) => logFailure(request, error));
      return signIn(request, reply, (now) => sessions.openForPerson(person, now));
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
