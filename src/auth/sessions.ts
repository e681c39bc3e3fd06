import { createHmac } from "node:crypto";
import { addSession, readSession, removeSession } from "../archive/credentials.js";
import type { Archive } from "../archive/database.js";
import { LazaretError } from "../errors.js";
import type { Identity } from "./caller.js";
import { newSecret, sha256Of, type TokenHash } from "./tokens.js";

export const SESSION_MS = 12 * 3_600_000;
export const MAX_PER_TOKEN = 200;

export interface ConsoleSession extends Identity {
  /** A request that changes something must repeat it in a header, which another site's page cannot do. */
  csrfToken: string;
  expiresAt: number;
}

/**
 * The browsers that are signed in. Sessions are in the archive, so they outlast a restart, and every instance accepts
 * one for as long as it has the token that signed in.
 */
export class Sessions {
  readonly #archive: Archive;
  readonly #keys: readonly TokenHash[];

  constructor(archive: Archive, keys: readonly TokenHash[]) {
    this.#archive = archive;
    this.#keys = keys;
  }

  /** `id` is for the cookie. Past the limit, the same token's oldest session ends. */
  async open({ name, role, grants }: Identity, now: number): Promise<{ id: string; session: ConsoleSession }> {
    const key = this.#keys.find((each) => each.name === name);
    if (!key) throw new LazaretError("FORBIDDEN", "The token is no longer valid.");
    const id = newSecret();
    const expiresAt = now + SESSION_MS;
    const row = { digest: sha256Of(id), name, proof: derive(id, key.sha256), expires_at: expiresAt };
    await addSession(this.#archive, row, MAX_PER_TOKEN, now);
    return { id, session: { name, role, grants, csrfToken: derive(id, "csrf"), expiresAt } };
  }

  async find(id: string, now: number): Promise<ConsoleSession | undefined> {
    const row = await readSession(this.#archive, sha256Of(id), now).catch(() => {
      // The archive's own error says where it is, and the caller is not known yet.
      throw new LazaretError(
        "UNREACHABLE",
        "The archive does not answer, so the sign-in cannot be checked. Try again.",
      );
    });
    if (!row) return undefined;
    const key = this.#keys.find(({ name, sha256 }) => name === row.name && derive(id, sha256) === row.proof);
    return (
      key && {
        name: key.name,
        role: key.role,
        grants: key.grants,
        csrfToken: derive(id, "csrf"),
        expiresAt: row.expires_at,
      }
    );
  }

  async close(id: string): Promise<void> {
    await removeSession(this.#archive, sha256Of(id));
  }
}

function derive(id: string, purpose: string): string {
  return createHmac("sha256", id).update(purpose).digest("base64url");
}
