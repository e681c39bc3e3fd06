import type { EventEmitter } from "node:events";
import type { LazaretError } from "../errors.js";
import { describeError } from "./handler-errors.js";

/** `console`, pino and winston all fit. Each call gets one line of text. */
export interface Logger {
  info(message: string): void;
  warn(message: string): void;
  error(message: string): void;
}

/** Says nothing while all is well. */
export const DEFAULT_LOGGER: Logger = {
  info: () => {},
  warn: (message) => console.warn("%s", message),
  error: (message) => console.error("%s", message),
};

const REPEAT_AFTER_MS = 30_000;

/** Tells listeners and the log what happens. Nothing that they do can disturb a message's handling. */
export class Reporter<Events extends Record<keyof Events, unknown[]>> {
  readonly #logger: Logger;
  readonly #emitters: readonly EventEmitter[];
  readonly #recent = new Set<string>();
  #recentSince = 0;

  constructor(logger: Logger, emitters: readonly EventEmitter[]) {
    this.#logger = logger;
    this.#emitters = emitters;
  }

  emit<Name extends keyof Events & string>(name: Name, ...args: Events[Name]): void {
    const logFailure = (error: unknown): void =>
      this.log("error", `A listener for "${name}" threw: ${describeError(error).message}`);
    for (const emitter of this.#emitters) {
      for (const listener of emitter.rawListeners(name)) {
        new Promise((resolve) => resolve(listener.apply(emitter, args))).catch(logFailure);
      }
    }
  }

  /** Message content can be in `text`, so control characters are written as escapes. */
  log(level: keyof Logger, text: string): void {
    const line = text.replace(
      /[\p{Cc}\p{Bidi_Control}]/gu,
      (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`,
    );
    try {
      this.#logger[level](`lazaret: ${line}`);
    } catch {
      // There is nowhere left to report a broken logger.
    }
  }

  /** Logs and emits a problem. One that goes on is repeated every 30 seconds. */
  problem(error: LazaretError): void {
    if (performance.now() - this.#recentSince > REPEAT_AFTER_MS) {
      this.#recent.clear();
      this.#recentSince = performance.now();
    }
    if (this.#recent.has(error.message)) return;
    this.#recent.add(error.message);
    this.log("error", error.message);
    (this as unknown as Reporter<{ error: [LazaretError] }>).emit("error", error);
  }
}
