import { formatDuration } from "../duration.js";
import { LazaretError } from "../errors.js";
import type { QueueDefinition } from "../topology/definition.js";
import { readMessage } from "./body.js";
import type { Failed } from "./decide.js";
import { AttemptContext, type Handler } from "./handler.js";
import { refusalOf } from "./handler-errors.js";
import type { Arrival, History } from "./history.js";

/** How an attempt ended. An interrupted one says nothing about the message, and is not counted. */
export type AttemptResult = { readonly kind: "handled" } | { readonly kind: "interrupted" } | Failed;

/** What a consumer does with each message. */
export interface HandlerSettings<Body = unknown> {
  readonly definition: QueueDefinition<Body>;
  readonly handler: Handler<Body>;
  readonly timeoutMs: number;
}

class HandlerTimeoutError extends LazaretError {
  override name = "HandlerTimeoutError";
}

/** One run of a handler on one message, which starts at once. It touches no broker. */
export class Attempt {
  /** The first of: the handler's end, the timeout, an interruption. Whatever comes later is ignored. */
  readonly result: Promise<AttemptResult>;
  /** Resolves when the handler really returns. For one that ignores its signal, that may be never. */
  readonly returned: Promise<void>;
  /** False once the handler has ended. */
  running = true;
  readonly #controller = new AbortController();
  readonly #timer: NodeJS.Timeout;
  #resolve: ((result: AttemptResult) => void) | undefined;

  constructor(work: HandlerSettings, arrival: Arrival, history: History) {
    this.result = new Promise((resolve) => {
      this.#resolve = resolve;
    });
    this.#timer = setTimeout(() => {
      const text = `The handler of "${work.definition.name}" did not finish in ${formatDuration(work.timeoutMs)}.`;
      const error = new HandlerTimeoutError("HANDLER_TIMEOUT", text);
      this.#end({ kind: "failed", cause: "timeout", error }, error);
    }, work.timeoutMs);
    this.returned = this.#run(work, arrival, history).then((result) => {
      this.running = false;
      this.#end(result);
    });
  }

  /** Aborts the handler's signal with `reason`, unless the attempt has its result already. */
  interrupt(reason: LazaretError): void {
    this.#end({ kind: "interrupted" }, reason);
  }

  async #run({ definition, handler }: HandlerSettings, arrival: Arrival, history: History): Promise<AttemptResult> {
    try {
      const context = new AttemptContext(this.#controller, history);
      const read = await readMessage(definition, arrival, history, context);
      if (read.kind === "failed") return read;
      if (!this.#resolve) return { kind: "interrupted" };
      await handler(read.message, context);
      return { kind: "handled" };
    } catch (error) {
      return { kind: "failed", cause: refusalOf(error) ?? "error", error };
    }
  }

  #end(result: AttemptResult, abortWith?: LazaretError): void {
    const resolve = this.#resolve;
    if (!resolve) return;
    this.#resolve = undefined;
    clearTimeout(this.#timer);
    resolve(result);
    if (abortWith) this.#controller.abort(abortWith);
  }
}
