import * as oidc from "openid-client";
import { LazaretError } from "../../errors.js";
import { HttpFailure, httpRequest, isTransientStatus } from "../../http.js";
import { type Account, accountOf } from "./claims.js";
import { isSafeAddress, type SsoSettings } from "./settings.js";

/** The values that tie the provider's answer to the browser that asked. */
export interface Checks {
  state: string;
  nonce: string;
  codeVerifier: string;
}

const TIMEOUT_MS = 10_000;
const MAX_BYTES = 2 ** 20;

/**
 * The OpenID Connect provider. Its errors are UNREACHABLE or FORBIDDEN, and quote no secret, code or token.
 * Import this file only where single sign-on is configured, since it loads openid-client.
 */
export class Provider {
  readonly settings: SsoSettings;
  readonly #closing: AbortSignal;
  #discovering: Promise<oidc.Configuration> | undefined;

  constructor(settings: SsoSettings, closing: AbortSignal) {
    this.settings = settings;
    this.#closing = closing;
  }

  /** Where to send the browser. */
  async authorizationUrl(redirectUri: string, { state, nonce, codeVerifier }: Checks): Promise<string> {
    try {
      return oidc.buildAuthorizationUrl(await this.#discover(), {
        redirect_uri: redirectUri,
        scope: [...new Set(["openid", ...this.settings.scopes])].join(" "),
        state,
        nonce,
        code_challenge: await oidc.calculatePKCECodeChallenge(codeVerifier),
        code_challenge_method: "S256",
      }).href;
    } catch (error) {
      throw explained(error);
    }
  }

  /** Trades the code in `returnedTo`, the redirect URI with the provider's query, for the account. */
  async account(returnedTo: URL, { state, nonce, codeVerifier }: Checks): Promise<Account> {
    try {
      const client = await this.#discover();
      const checks = { expectedState: state, expectedNonce: nonce, pkceCodeVerifier: codeVerifier };
      const tokens = await oidc.authorizationCodeGrant(client, returnedTo, checks);
      // With a nonce to check, the library has refused an answer without an ID token.
      const claims = tokens.claims() as oidc.IDToken;
      const account = accountOf(this.settings, claims.sub, [claims]);
      const isComplete = account.hasTooManyGroups || (account.groups && account.label);
      if (isComplete || !client.serverMetadata().userinfo_endpoint) return account;
      const userinfo = await oidc.fetchUserInfo(client, tokens.access_token, claims.sub);
      return accountOf(this.settings, claims.sub, [claims, userinfo]);
    } catch (error) {
      throw explained(error);
    }
  }

  /**
   * Asks anew each time, so that nobody is sent to a provider that is down, and no key or endpoint is ever stale.
   * Requests that arrive together share one answer.
   */
  #discover(): Promise<oidc.Configuration> {
    const { issuer, clientId, clientSecret } = this.settings;
    const url = new URL(issuer);
    this.#discovering ??= oidc
      .discovery(url, clientId, undefined, authenticationWith(clientSecret), {
        [oidc.customFetch]: (address, options) => this.#fetch(address, options),
        execute: [oidc.enableNonRepudiationChecks, ...(url.protocol === "http:" ? [oidc.allowInsecureRequests] : [])],
      })
      .catch((error: unknown) => {
        if (failureIn(error)) throw error;
        throw new LazaretError(
          "UNREACHABLE",
          `The identity provider's discovery document cannot be used: ${detailOf(error)}. Ask whoever runs this service to check "sso.issuer".`,
        );
      })
      .finally(() => {
        this.#discovering = undefined;
      });
    return this.#discovering;
  }

  async #fetch(url: string, { method, headers, body }: oidc.CustomFetchOptions): Promise<Response> {
    if (!isSafeAddress(new URL(url))) throw new HttpFailure("it names a plain http address on another machine");
    const response = await httpRequest(url, {
      method,
      headers,
      body: body?.toString(),
      useProxy: true,
      newConnection: true,
      timeoutMs: TIMEOUT_MS,
      maxBytes: MAX_BYTES,
      signal: this.#closing,
    });
    const { status, text } = response;
    if (isTransientStatus(status)) throw new HttpFailure(`HTTP ${status}`);
    return new Response(text || null, { status, headers: { "content-type": response.headers["content-type"] ?? "" } });
  }
}

/** The secret goes in the body where the provider allows that, since providers disagree on how a Basic header is encoded. */
function authenticationWith(secret: string | undefined): oidc.ClientAuth {
  if (secret === undefined) return oidc.None();
  return (server, ...request) => {
    const takesPost = server.token_endpoint_auth_methods_supported?.includes("client_secret_post");
    return (takesPost ? oidc.ClientSecretPost : oidc.ClientSecretBasic)(secret)(server, ...request);
  };
}

const CHECK_CLIENT = 'Ask whoever runs this service to check "sso.clientId" and "sso.clientSecret".';

/** By the error codes of OAuth 2.0. */
const ADVICE = new Map([
  ["access_denied", "It was cancelled, or your account is not assigned to this application."],
  ["invalid_grant", "Its code has expired or was used before. Sign in again."],
  ["invalid_client", CHECK_CLIENT],
  ["unauthorized_client", CHECK_CLIENT],
  ["invalid_scope", 'Ask whoever runs this service to check "sso.scopes".'],
]);

/** The library's own errors hold the whole response, so none is kept as a cause. */
function explained(error: unknown): LazaretError {
  if (error instanceof LazaretError) return error;
  const failure = failureIn(error);
  if (failure) {
    return new LazaretError(
      "UNREACHABLE",
      `The identity provider cannot be reached: ${failure.message}. Try again later.`,
    );
  }
  if (error instanceof oidc.AuthorizationResponseError || error instanceof oidc.ResponseBodyError) {
    const code = /^[a-z_]{1,40}$/.test(error.error) ? error.error : "unknown error";
    const advice = ADVICE.get(code) ?? "Its own log has the details.";
    return new LazaretError("FORBIDDEN", `The identity provider refused the sign-in (${code}). ${advice}`);
  }
  if (error instanceof oidc.ClientError && error.code === "OAUTH_JWT_TIMESTAMP_CHECK_FAILED") {
    return new LazaretError(
      "FORBIDDEN",
      "The identity provider's ID token has expired, or is not valid yet. Sign in again. If that fails too, the clock of this service or of the provider is wrong.",
    );
  }
  return new LazaretError("FORBIDDEN", `The identity provider's answer is not valid: ${detailOf(error)}.`);
}

function failureIn(error: unknown): HttpFailure | undefined {
  if (error instanceof HttpFailure) return error;
  return error instanceof Error ? failureIn(error.cause) : undefined;
}

/** The library's messages are fixed texts, and the inner one names the claim or the field at fault. */
function detailOf(error: unknown): string {
  if (!(error instanceof oidc.ClientError)) return error instanceof Error ? error.message : "unknown error";
  const { cause, message } = error;
  if (cause instanceof Response) return `${message} (HTTP ${cause.status})`;
  return cause instanceof Error && cause.name === "OperationProcessingError" ? cause.message : message;
}
