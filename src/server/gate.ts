import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { type Identity, type Role, requireRole } from "../auth/caller.js";
import type { ConsoleSession, OpenSession, Sessions } from "../auth/sessions.js";
import { Throttle } from "../auth/throttle.js";
import { holderOf, STRONG_LENGTH, sha256Of, type TokenHash } from "../auth/tokens.js";
import type { Config } from "./config/config.js";
import { isCrossSite, isOwnHost } from "./origin.js";
import { Refusal } from "./refusal.js";

export type Access = Role | "public";

declare module "fastify" {
  interface FastifyContextConfig {
    /** Who may call the route. Default: only an operator, so that a route which forgets to say is not open. */
    access?: Access;
  }
  interface FastifyRequest {
    /** Set on every route that is not public. */
    caller: Identity & Partial<ConsoleSession>;
  }
}

export const SESSION_COOKIE = "lazaret_session";
const MAX_COOKIES = 10;

/** A browser shares its cookies among all the ports of a host, so the name has the port. */
export function cookieNameOf({ port }: FastifyRequest): string {
  return port ? `${SESSION_COOKIE}_${port}` : SESSION_COOKIE;
}

/**
 * The session of a request's cookie. The cookie for this port comes first. Another can be valid too, since a proxy may
 * spread one browser's requests over instances on several ports.
 */
export async function findSession(sessions: Sessions, request: FastifyRequest): Promise<OpenSession | undefined> {
  const all = Object.keys(request.cookies).filter((name) => name.startsWith(SESSION_COOKIE));
  for (const name of [...new Set([cookieNameOf(request), ...all])].slice(0, MAX_COOKIES)) {
    const id = request.cookies[name];
    const session = id && (await sessions.find(id, Date.now()));
    if (session) return { id, session };
  }
  return undefined;
}

export interface GateOptions {
  config: Pick<Config, "host" | "allowedHosts" | "publicUrl">;
  keys: readonly TokenHash[];
  sessions: Sessions;
}

/** Checks every request's host, origin, token and role, before its body is read. */
export function addGate(app: FastifyInstance, { config, keys, sessions }: GateOptions): void {
  const { host, allowedHosts, publicUrl } = config;
  const hosts = [host.toLowerCase(), ...allowedHosts, ...(publicUrl ? [new URL(publicUrl).hostname] : [])];
  const throttle = new Throttle();

  function byToken(request: FastifyRequest, reply: FastifyReply): Identity {
    const token = /^bearer +(\S+)$/i.exec(request.headers.authorization ?? "")?.[1] ?? "";
    const holder = holderOf(token, keys);
    if (holder && token.length >= STRONG_LENGTH) return holder;
    // A right guess that passed while the wrong ones are refused would make the limit useless.
    const wait = Math.ceil(throttle.waitOf(request.ip, Date.now()) / 1000);
    if (wait > 0) {
      reply.header("retry-after", wait);
      throw new Refusal("RATE_LIMITED", `Too many wrong tokens came from this address. Try again in ${wait} s.`);
    }
    if (holder) return holder;
    throttle.failed(request.ip, Date.now());
    request.log.warn({ address: request.ip }, "Refused a wrong token");
    throw new Refusal("UNAUTHENTICATED", "The token is not valid. Ask whoever runs this service for one.");
  }

  async function byCookie(request: FastifyRequest): Promise<ConsoleSession> {
    const { method, headers } = request;
    const session = (await findSession(sessions, request))?.session;
    if (!session) throw new Refusal("UNAUTHENTICATED", 'Sign in, or send a token as "Authorization: Bearer TOKEN".');
    const onlyReads = method === "GET" || method === "HEAD";
    if (onlyReads || sha256Of(String(headers["x-csrf-token"])) === sha256Of(session.csrfToken)) return session;
    throw new Refusal("CROSS_SITE", "Send the csrfToken of GET /api/session in the X-CSRF-Token header.");
  }

  app.decorateRequest("caller");
  app.addHook("onRequest", async (request, reply) => {
    const { headers, socket, routeOptions } = request;
    if (!isOwnHost(headers.host ?? "", socket.localAddress ?? "", hosts)) {
      throw new Refusal(
        "FOREIGN_HOST",
        'This service does not answer to that host name. Add it to "allowedHosts" in its config.',
      );
    }
    const access = routeOptions.config.access ?? "operator";
    // A link in an alert opens the console from another site, and so does the identity provider after a sign-in.
    const isLink = access === "public" && request.method === "GET" && headers["sec-fetch-dest"] === "document";
    if (!isLink && isCrossSite(headers, publicUrl)) {
      throw new Refusal(
        "CROSS_SITE",
        'A page of another site may not call this service. Behind a proxy, set "publicUrl".',
      );
    }
    if (access === "public" || request.is404) return;
    // A proxy's own Basic login travels in the same header.
    const hasToken = /^bearer\b/i.test(headers.authorization ?? "");
    request.caller = hasToken ? byToken(request, reply) : await byCookie(request);
    requireRole(request.caller, access);
  });
}
