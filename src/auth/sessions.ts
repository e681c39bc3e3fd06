import { type Identity, newSecret, sha256Of } from "./tokens.js";

export const SESSION_MS = 12 * 3_600_000;
export const MAX_PER_TOKEN = 200;

export interface ConsoleSession extends Identity {
  /** A request that changes something must repeat it in a header, which another site's page cannot do. */
  csrfToken: string;
  expiresAt: number;
}

/** The browsers that are signed in. */
export interface SessionStore {
  /** `id` is for the cookie. Past the limit, the same token's oldest session ends. */
  open(who: Identity, now: number): Opened | Promise<Opened>;
  find(id: string, now: number): ConsoleSession | undefined | Promise<ConsoleSession | undefined>;
  close(id: string): void | Promise<void>;
}

type Opened = { id: string; session: ConsoleSession };

/** Sessions in memory, so a restart revokes them with any removed token. */
export class Sessions implements SessionStore {
  readonly #byDigest = new Map<string, ConsoleSession>();

  open({ name, role }: Identity, now: number): Opened {
    const own = [...this.#byDigest].filter(([, session]) => session.name === name);
    for (const [digest] of own.slice(0, 1 - MAX_PER_TOKEN)) this.#byDigest.delete(digest);
    const id = newSecret();
    const session = { name, role, csrfToken: newSecret(), expiresAt: now + SESSION_MS };
    this.#byDigest.set(sha256Of(id), session);
    return { id, session };
  }

  find(id: string, now: number): ConsoleSession | undefined {
    const session = this.#byDigest.get(sha256Of(id));
    return session && session.expiresAt > now ? session : undefined;
  }

  close(id: string): void {
    this.#byDigest.delete(sha256Of(id));
  }
}
