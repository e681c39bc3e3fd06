import { generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import { createServer, type RequestListener, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import Provider from "oidc-provider";
import { onTestFinished } from "vitest";

export const CLIENT = { clientId: "lazaret", clientSecret: "client-s3cret_~+/0123456789" };

const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

/** The same ID token as if it had been issued an hour ago. oidc-provider will not issue one that has expired. */
function anHourOld(token: string): string {
  const [header, payload = ""] = token.split(".");
  const claims = JSON.parse(Buffer.from(payload, "base64url").toString());
  const old = JSON.stringify({ ...claims, iat: claims.iat - 3600, exp: claims.exp - 3600 });
  const signed = `${header}.${Buffer.from(old).toString("base64url")}`;
  return `${signed}.${sign("sha256", Buffer.from(signed), privateKey).toString("base64url")}`;
}

export function employee(name: string, groups?: unknown): Record<string, unknown> {
  return { email: `${name}@example.com`, email_verified: true, groups };
}

/** An HTTP server on loopback, for this test alone. */
export async function listening(handler: RequestListener): Promise<{ server: Server; port: number }> {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { server, port: (server.address() as AddressInfo).port };
}

/**
 * A real oidc-provider. It is on "localhost", which to a browser is another site than the service's 127.0.0.1.
 * `accounts` holds the claims of each subject. Call `register` once the console's address is known.
 */
export async function identityProvider(accounts: Record<string, Record<string, unknown>>) {
  const state = { isDown: false, sendsExpiredTokens: false, paths: [] as string[] };
  let handle: RequestListener | undefined;
  const { port } = await listening((request, response) => {
    state.paths.push(request.url?.split("?")[0] ?? "");
    if (state.isDown || !handle) request.socket.destroy();
    else void handle(request, response);
  });
  const issuer = `http://localhost:${port}`;

  /** By default, claims are only in userinfo. */
  function register(home: string, { inIdToken = false, method = "client_secret_post" } = {}): void {
    const provider = new Provider(issuer, {
      clients: [
        {
          client_id: CLIENT.clientId,
          client_secret: method === "none" ? undefined : CLIENT.clientSecret,
          token_endpoint_auth_method: method,
          redirect_uris: [home],
        },
      ],
      clientAuthMethods: [method],
      jwks: { keys: [privateKey.export({ format: "jwk" })] },
      cookies: { keys: ["for-tests"] },
      pkce: { required: () => true },
      conformIdTokenClaims: !inIdToken,
      claims: {
        email: ["email", "email_verified"],
        profile: ["groups", "hasgroups", "preferred_username", "realm_access"],
      },
      ttl: { IdToken: 600, AccessToken: 600, Grant: 600, Interaction: 600, Session: 600 },
      // Its own pages load a font from the internet.
      features: { devInteractions: { enabled: false } },
      renderError: (context, out) => {
        context.body = JSON.stringify(out);
      },
      findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ ...accounts[sub], sub }) }),
    });
    provider.use(async (context, next) => {
      await next();
      if (state.sendsExpiredTokens && context.body?.id_token) context.body.id_token = anHourOld(context.body.id_token);
    });
    const callback = provider.callback();
    handle = async (request, response) => {
      if (!request.url?.startsWith("/interaction/")) return callback(request, response);
      if (request.method === "GET") {
        response.setHeader("content-type", "text/html");
        return response.end('<form method="post"><label>Account <input name="account"></label></form>');
      }
      const accountId = new URLSearchParams((await request.toArray()).join("")).get("account") ?? "";
      if (!accounts[accountId]) return provider.interactionFinished(request, response, { error: "access_denied" });
      const grant = new provider.Grant({ accountId, clientId: CLIENT.clientId });
      grant.addOIDCScope("openid profile email");
      const consent = { grantId: await grant.save() };
      return provider.interactionFinished(request, response, { login: { accountId }, consent });
    };
  }

  /** Does what a browser would at the provider, from `url` on. Gives the query that it comes back with. */
  async function signIn(url: string, account: string): Promise<string> {
    const cookies = new Map<string, string>();
    let next = new URL(url);
    while (next.origin === issuer) {
      const form = next.pathname.startsWith("/interaction/") && { method: "POST", body: `account=${account}` };
      const headers = { cookie: [...cookies.values()].join("; ") };
      const response = await fetch(next, { ...form, headers, redirect: "manual" });
      for (const [pair = ""] of response.headers.getSetCookie().map((line) => line.split(";"))) {
        cookies.set(pair.split("=")[0] ?? "", pair);
      }
      const location = response.headers.get("location");
      if (!location) throw new Error(await response.text());
      next = new URL(location, next);
    }
    return next.search;
  }

  return Object.assign(state, { issuer, register, signIn });
}
