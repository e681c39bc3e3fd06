import { isDeepStrictEqual } from "node:util";
import type { FastifyInstance, FastifyReply } from "fastify";
import type { TokenHash } from "../auth/tokens.js";

/** The requests that are being answered. They outlast a reload, unless it removes or changes their token. */
export class OpenRequests {
  readonly #byToken = new Map<FastifyReply, TokenHash>();
  #keys: readonly TokenHash[] = [];

  /** Follows the requests that pass the gate of `app`, whose tokens are `keys`. Call it before the app is ready. */
  follow(app: FastifyInstance, keys: readonly TokenHash[]): void {
    app.addHook("preParsing", async ({ caller }, reply) => {
      const key = keys.find(({ name }) => name === caller?.name);
      if (!key || reply.raw.destroyed) return;
      this.#byToken.set(reply, key);
      reply.raw.once("close", () => this.#byToken.delete(reply));
      // The reload can have come while the gate was looking up a session.
      if (keys !== this.#keys) this.allowOnly(this.#keys);
    });
  }

  /** Breaks off the requests of every other token. */
  allowOnly(keys: readonly TokenHash[]): void {
    this.#keys = keys;
    for (const [reply, key] of this.#byToken) {
      if (!keys.some((kept) => isDeepStrictEqual(kept, key))) reply.raw.destroy();
    }
  }
}
