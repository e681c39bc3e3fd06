import type { BreakerSettings } from "./options.js";

/** `closed`: messages flow. `open`: paused for the cooldown. `probing`: one message at a time may try. */
export type BreakerState = "closed" | "open" | "probing";

/** Tells an outage from a bad message: a run of failures opens it, and a probe that succeeds closes it. */
export class CircuitBreaker {
  state: BreakerState = "closed";
  readonly #settings: BreakerSettings | undefined;
  readonly #changed: (from: BreakerState) => void;
  #failuresInARow = 0;
  #timer: NodeJS.Timeout | undefined;

  /** Without settings it never opens. */
  constructor(settings: BreakerSettings | undefined, changed: (from: BreakerState) => void) {
    this.#settings = settings;
    this.#changed = changed;
  }

  succeeded(): void {
    this.#failuresInARow = 0;
    if (this.state === "probing") this.#become("closed");
  }

  /** Notes a failure that a retry might cure. True if the outage is to blame, so that it must not use an attempt. */
  failed(): boolean {
    if (!this.#settings) return false;
    if (this.state === "closed" && ++this.#failuresInARow < this.#settings.failures) return false;
    if (this.state !== "open") {
      this.#timer = setTimeout(() => this.#become("probing"), this.#settings.cooldownMs).unref();
      this.#become("open");
    }
    return true;
  }

  /** Closes it without a probe. */
  reset(): void {
    clearTimeout(this.#timer);
    this.#failuresInARow = 0;
    if (this.state !== "closed") this.#become("closed");
  }

  #become(state: BreakerState): void {
    const from = this.state;
    this.state = state;
    this.#changed(from);
  }
}
