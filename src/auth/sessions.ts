import { addSession, readSession, removeSession, type SessionRow } from "../archive/credentials.js";
import type { Archive } from "../archive/database.js";
import { LazaretError } from "../errors.js";
import { type Identity, identityOf } from "./caller.js";
import { grantsOfGroups, type SsoSettings } from "./sso/settings.js";
import type { Person } from "./sso/sso.js";
import { derive, newSecret, sha256Of, type TokenHash } from "./tokens.js";

/** For a session that a token opened. */
export const SESSION_MS = 12 * 3_600_000;
/** For one token or one person. */
export const MAX_PER_TOKEN = 200;

export interface ConsoleSession extends Identity {
  /** A request that changes something must repeat it in a header, which another site's page cannot do. */
  csrfToken: string;
  expiresAt: number;
}

export interface OpenSession {
  /** For the cookie. */
  id: string;
  session: ConsoleSession;
}

/** What the column `sso` holds. */
interface SsoSession {
  groups: readonly string[];
  startedAt: number;
}

/**
 * The browsers that are signed in. Sessions are in the archive, so they outlast a restart, and every instance accepts
 * one for as long as it has the token or the provider that signed in. Roles are not stored: each request takes them
 * from the config. Opening a session writes to the action log, and past the limit ends the same name's oldest.
 */
export class Sessions {
  readonly #archive: Archive;
  readonly #keys: readonly TokenHash[];
  readonly #sso: SsoSettings | undefined;

  constructor(archive: Archive, keys: readonly TokenHash[], sso?: SsoSettings) {
    this.#archive = archive;
    this.#keys = keys;
    this.#sso = sso;
  }

  /** For the holder of a token. */
  async open({ name }: Identity, now: number): Promise<OpenSession> {
    const key = this.#keys.find((each) => each.name === name);
    if (!key) throw new LazaretError("FORBIDDEN", "The token is no longer valid.");
    return this.#add({ name, sso: null, expires_at: now + SESSION_MS }, key.sha256, { method: "token" }, now);
  }

  async openForPerson({ name, subject, groups }: Person, now: number): Promise<OpenSession> {
    const settings = this.#sso;
    if (!settings) throw new LazaretError("FORBIDDEN", "This service has no single sign-on.");
    const sso = JSON.stringify({ groups, startedAt: now } satisfies SsoSession);
    const matched = [...new Set(grantsOfGroups(settings, groups).map(({ group }) => group))];
    const detail = { method: "sso", subject, groups: matched };
    return this.#add({ name, sso, expires_at: now + settings.sessionLength }, sourceOf(settings), detail, now);
  }

  async find(id: string, now: number): Promise<ConsoleSession | undefined> {
    const row = await readSession(this.#archive, sha256Of(id), now).catch(() => {
      // The archive's own error says where it is, and the caller is not known yet.
      throw new LazaretError(
        "UNREACHABLE",
        "The archive does not answer, so the sign-in cannot be checked. Try again.",
      );
    });
    return row && this.#sessionOf(id, row, now);
  }

  async close(id: string): Promise<void> {
    await removeSession(this.#archive, sha256Of(id));
  }

  /** The session lasts only while `source` stays in the config. */
  async #add(
    given: Omit<SessionRow, "digest" | "proof">,
    source: string,
    detail: Record<string, unknown>,
    now: number,
  ): Promise<OpenSession> {
    const id = newSecret();
    const row = { ...given, digest: sha256Of(id), proof: derive(id, source) };
    const session = this.#sessionOf(id, row, now);
    if (!session) throw new LazaretError("FORBIDDEN", "You no longer have a role in Lazaret.");
    await addSession(this.#archive, row, detail, MAX_PER_TOKEN, now);
    return { id, session };
  }

  #sessionOf(id: string, row: SessionRow, now: number): ConsoleSession | undefined {
    const csrfToken = derive(id, "csrf");
    if (row.sso === null) {
      const key = this.#keys.find(({ name, sha256 }) => name === row.name && derive(id, sha256) === row.proof);
      return key && { name: key.name, role: key.role, grants: key.grants, csrfToken, expiresAt: row.expires_at };
    }
    const settings = this.#sso;
    if (!settings || derive(id, sourceOf(settings)) !== row.proof) return undefined;
    const { groups, startedAt }: SsoSession = JSON.parse(row.sso);
    const grants = grantsOfGroups(settings, groups);
    const expiresAt = Math.min(row.expires_at, startedAt + settings.sessionLength);
    return grants.length > 0 && expiresAt > now ? { ...identityOf(row.name, grants), csrfToken, expiresAt } : undefined;
  }
}

/** Where a session's groups came from. A group of the same name from elsewhere is another group. */
function sourceOf({ issuer, clientId, groupsClaim }: SsoSettings): string {
  return JSON.stringify([issuer, clientId, groupsClaim]);
}
