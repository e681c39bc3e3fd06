import { PublishError } from "../errors.js";
import { type ConnectionSource, type Publication, PublishChannel } from "./publish-channel.js";

export const DEFAULT_CONFIRM_TIMEOUT_MS = 30_000;
const MAX_IDLE_LANES = 32;

/**
 * Pipelined, mandatory, confirmed publishing. Each exchange has a channel of its own, since the broker closes the
 * whole channel over one missing or forbidden exchange. Give it a connection that does not consume: an alarm blocks
 * a connection that publishes, its acks included.
 */
export class Publisher {
  readonly #source: ConnectionSource;
  readonly #deadlineMs: number;
  readonly #lanes = new Map<string | null, PublishChannel>();
  #alone: Promise<unknown> = Promise.resolve();
  #closed = false;

  constructor(source: ConnectionSource, confirmTimeoutMs: number = DEFAULT_CONFIRM_TIMEOUT_MS) {
    this.#source = source;
    this.#deadlineMs = confirmTimeoutMs;
  }

  /** Resolves once a queue holds the message. Fails with a `PublishError` only. */
  publish(publication: Publication): Promise<void> {
    return this.#send(publication.exchange, publication);
  }

  /** Like `publish`, with no other message in flight on its channel, so that a refusal is its own. */
  publishAlone(publication: Publication): Promise<void> {
    const done = this.#alone.then(() => this.#send(null, publication));
    this.#alone = done.catch(() => {});
    return done;
  }

  /** Fails every publish that has no answer yet. */
  close(): void {
    this.#closed = true;
    for (const lane of this.#lanes.values()) lane.close("the client was closed");
    this.#lanes.clear();
  }

  #send(key: string | null, publication: Publication): Promise<void> {
    if (this.#closed) return Promise.reject(new PublishError("refused", "The client is closed."));
    let lane = this.#lanes.get(key);
    if (!lane) {
      this.#closeIdleLanes();
      lane = new PublishChannel(this.#source, this.#deadlineMs);
      this.#lanes.set(key, lane);
    }
    return lane.publish(publication);
  }

  #closeIdleLanes(): void {
    for (const [key, lane] of this.#lanes) {
      if (this.#lanes.size < MAX_IDLE_LANES) return;
      if (lane.pending > 0) continue;
      lane.close("it was idle");
      this.#lanes.delete(key);
    }
  }
}
