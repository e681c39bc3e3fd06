import { isDeepStrictEqual } from "node:util";
import type { FastifyInstance, FastifyReply } from "fastify";
import type { Parts } from "./parts.js";

type Admitting = Pick<Parts, "keys" | "config">;

/** The requests that are being answered. They outlast a reload, unless it removes or changes what let them in. */
export class OpenRequests {
  /** For each, its token's entry, or else the settings of single sign-on. */
  readonly #admittedBy = new Map<FastifyReply, object>();
  #current: Admitting | undefined;

  /** Follows the requests that pass the gate of `app`. Call it before the app is ready. */
  follow(app: FastifyInstance, parts: Admitting): void {
    app.addHook("preParsing", async ({ caller }, reply) => {
      const entry = caller && (parts.keys.find(({ name }) => name === caller.name) ?? parts.config.sso);
      if (!entry || reply.raw.destroyed) return;
      this.#admittedBy.set(reply, entry);
      reply.raw.once("close", () => this.#admittedBy.delete(reply));
      // The reload can have come while the gate was looking up a session.
      if (this.#current && this.#current !== parts) this.allowOnly(this.#current);
    });
  }

  /** Breaks off the requests that were let in by anything else than these tokens and this single sign-on. */
  allowOnly(parts: Admitting): void {
    this.#current = parts;
    const entries = [...parts.keys, parts.config.sso];
    for (const [reply, entry] of this.#admittedBy) {
      if (!entries.some((kept) => isDeepStrictEqual(kept, entry))) reply.raw.destroy();
    }
  }
}
