import { recordAction } from "../../archive/actions.js";
import type { Archive } from "../../archive/database.js";
import { keepPerson, nameOfPerson } from "../../archive/people.js";
import { LazaretError, messageOf } from "../../errors.js";
import { Throttle } from "../throttle.js";
import { derive, newSecret, sha256Of } from "../tokens.js";
import { type Account, preferredName, refusalOf } from "./claims.js";
import type { Checks, Provider } from "./provider.js";
import type { SsoSettings } from "./settings.js";

/** Somebody whom the provider has vouched for. */
export interface Person {
  name: string;
  subject: string;
  groups: readonly string[];
}

export interface SsoOptions {
  archive: Archive;
  /** Undefined where single sign-on is not configured. */
  settings: SsoSettings | undefined;
  /** The console's address, to which the provider sends the browser back. */
  redirectUri(): string;
  closing: AbortSignal;
}

/**
 * Single sign-on by the code flow. A sign-in under way is one secret in the browser's cookie, from which its state, nonce
 * and PKCE verifier are derived. So nothing is stored for a stranger, and any instance can finish what another began.
 */
export class Sso {
  readonly #options: SsoOptions;
  readonly #refusals = new Throttle();
  #provider: Provider | undefined;

  constructor(options: SsoOptions) {
    this.#options = options;
  }

  /** Null where single sign-on is not configured. */
  get redirectUri(): string | null {
    return this.#options.settings ? this.#options.redirectUri() : null;
  }

  /** `url` is the provider's page. The browser must bring `secret` back. */
  async start(): Promise<{ url: string; state: string; secret: string }> {
    const secret = newSecret();
    const checks = checksOf(secret);
    const provider = await this.#load();
    return { url: await provider.authorizationUrl(this.#options.redirectUri(), checks), state: checks.state, secret };
  }

  /** `query` is what the provider added to the redirect URI. A refusal is thrown, and written to the action log. */
  async finish(query: URLSearchParams, secret: string | undefined): Promise<Person> {
    const { archive, redirectUri } = this.#options;
    const provider = await this.#load();
    const { settings } = provider;
    let account: Account | undefined;
    try {
      if (secret === undefined || checksOf(secret).state !== query.get("state")) {
        throw new LazaretError(
          "FORBIDDEN",
          "This sign-in was not started in this browser, took too long, or is already over. Sign in again.",
        );
      }
      account = await provider.account(new URL(`${redirectUri()}?${query}`), checksOf(secret));
      const refusal = refusalOf(settings, account);
      if (refusal) throw new LazaretError("FORBIDDEN", refusal);
    } catch (error) {
      await this.#recordRefusal(settings, account, messageOf(error));
      throw error;
    }
    const name = await keepPerson(archive, personId(settings, account), preferredName(account)).catch(archiveIsAway);
    return { name, subject: account.subject, groups: account.groups ?? [] };
  }

  async #load(): Promise<Provider> {
    const { settings, closing } = this.#options;
    if (!settings) throw new LazaretError("NOT_FOUND", "This service has no single sign-on. Sign in with a token.");
    const { Provider } = await import("./provider.js");
    this.#provider ??= new Provider(settings, closing);
    return this.#provider;
  }

  /** Anybody can cause a refusal, so only some each minute are recorded for one account, and for all strangers together. */
  async #recordRefusal(settings: SsoSettings, account: Account | undefined, why: string): Promise<void> {
    const key = account?.subject ?? "";
    if (this.#refusals.waitOf(key, Date.now()) > 0) return;
    this.#refusals.failed(key, Date.now());
    await this.#options.archive
      .write(async (trx) => {
        const actor = account && (await nameOfPerson(trx, personId(settings, account), preferredName(account)));
        const detail = { method: "sso", subject: account?.subject, why };
        await recordAction(trx, { actor: actor ?? "lazaret", kind: "sign-in-refused", detail });
      })
      .catch(archiveIsAway);
  }
}

function checksOf(secret: string): Checks {
  return { state: derive(secret, "state"), nonce: derive(secret, "nonce"), codeVerifier: derive(secret, "verifier") };
}

/** A subject is unique only at its issuer. */
function personId({ issuer }: SsoSettings, { subject }: Account): string {
  return sha256Of(`${new URL(issuer).href} ${subject}`);
}

/** The archive's own error says where it is, which is not for somebody who has not signed in. */
function archiveIsAway(): never {
  throw new LazaretError("UNREACHABLE", "The archive does not answer, so the sign-in cannot be recorded. Try again.");
}
