import { createHmac } from "node:crypto";
import type { Archive } from "../archive/database.js";
import { Refusal } from "./refusal.js";
import { type ConsoleSession, MAX_PER_TOKEN, SESSION_MS, type SessionStore } from "./sessions.js";
import { type Identity, newSecret, sha256Of, type TokenHash } from "./tokens.js";

/** Sessions in the archive, which every instance on it accepts for as long as it has the token that signed in. */
export class SharedSessions implements SessionStore {
  readonly #archive: Archive;
  readonly #keys: readonly TokenHash[];

  constructor(archive: Archive, keys: readonly TokenHash[]) {
    this.#archive = archive;
    this.#keys = keys;
  }

  async open({ name, role }: Identity, now: number): Promise<{ id: string; session: ConsoleSession }> {
    const key = this.#keys.find((each) => each.name === name);
    if (!key) throw new Refusal("UNAUTHENTICATED", "The token is no longer valid.");
    const id = newSecret();
    const expiresAt = now + SESSION_MS;
    await this.#archive.write(async (trx) => {
      const own = trx.selectFrom("sessions").select("digest").where("name", "=", name);
      const kept = own.orderBy("expires_at", "desc").limit(MAX_PER_TOKEN - 1);
      await trx
        .deleteFrom("sessions")
        .where((eb) => eb("expires_at", "<=", now).or(eb("name", "=", name).and("digest", "not in", kept)))
        .execute();
      const row = { digest: sha256Of(id), name, proof: derive(id, key.sha256), expires_at: expiresAt };
      await trx.insertInto("sessions").values(row).execute();
    });
    return { id, session: { name, role, csrfToken: derive(id, "csrf"), expiresAt } };
  }

  async find(id: string, now: number): Promise<ConsoleSession | undefined> {
    if (id === "") return undefined;
    const row = await this.#archive.db
      .selectFrom("sessions")
      .selectAll()
      .where("digest", "=", sha256Of(id))
      .where("expires_at", ">", now)
      .executeTakeFirst()
      .catch(() => {
        // The archive's own error says where it is, and the caller is not known yet.
        throw new Refusal("UNREACHABLE", "The archive does not answer, so the sign-in cannot be checked. Try again.");
      });
    if (!row) return undefined;
    const key = this.#keys.find(({ name, sha256 }) => name === row.name && derive(id, sha256) === row.proof);
    return key && { name: key.name, role: key.role, csrfToken: derive(id, "csrf"), expiresAt: row.expires_at };
  }

  async close(id: string): Promise<void> {
    await this.#archive.write((trx) => trx.deleteFrom("sessions").where("digest", "=", sha256Of(id)).execute());
  }
}

function derive(id: string, purpose: string): string {
  return createHmac("sha256", id).update(purpose).digest("base64url");
}
