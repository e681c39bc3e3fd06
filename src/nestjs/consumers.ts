import type { Client } from "../consumer/client.js";
import type { Consumer } from "../consumer/consumer.js";
import { type Health, unhealthy, worstOf } from "../consumer/health.js";
import type { CloseOptions } from "../consumer/options.js";
import type { FoundHandler } from "./consume.js";

/** The consumers that `@Consume` made, as a provider. */
export class LazaretConsumers {
  readonly #client: Client;
  readonly #closeOptions: CloseOptions;
  readonly #consumers: Consumer[] = [];
  #state: "starting" | "running" | "shutting down" = "starting";

  /** For `LazaretModule` alone: inject it. */
  constructor(client: Client, closeOptions: CloseOptions) {
    this.#client = client;
    this.#closeOptions = closeOptions;
  }

  /** The consumers, to pause or resume. Empty until the application has started. */
  all(): readonly Consumer[] {
    return [...this.#consumers];
  }

  /** The client's health, except that it is not ready before every handler consumes, or once shutdown has begun. */
  health(): Health {
    return worstOf([
      this.#state !== "running" && unhealthy("yellow", `The application is ${this.#state}.`, { ready: false }),
      this.#client.health(),
    ]);
  }

  /** For `LazaretModule` alone. */
  async start(find: () => FoundHandler[]): Promise<void> {
    try {
      for (const { queue, handler, options } of find()) {
        this.#consumers.push(await this.#client.consume(queue, handler, options));
      }
      this.#state = "running";
    } catch (error) {
      // Nest calls no shutdown hook after a failed start, so the earlier handlers would go on consuming.
      await this.#client.close(this.#closeOptions);
      throw error;
    }
  }

  /** For `LazaretModule` alone. The client stays open, for whatever still publishes. */
  async stop(): Promise<void> {
    this.#state = "shutting down";
    await Promise.all(this.#consumers.map((consumer) => consumer.close(this.#closeOptions)));
  }
}
