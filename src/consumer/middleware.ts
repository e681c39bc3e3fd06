import { LazaretError } from "../errors.js";
import { checkList, quote, refuse } from "../topology/validation.js";
import type { Handler, HandlerContext, Message } from "./handler.js";
import { refusalOf } from "./handler-errors.js";

/**
 * Runs around a handler. `next` runs the later middleware and the handler, and must be called once. Throwing fails the
 * attempt, as in a handler. Nothing that a middleware does can ack a message whose handler has not returned.
 */
export type Middleware<Body = unknown> = (
  message: Message<Body>,
  context: HandlerContext,
  next: () => Promise<void>,
) => unknown;

export function checkMiddleware(value: unknown, option: string): readonly Middleware[] {
  return checkList(value, option).map((each, index) =>
    typeof each === "function"
      ? (each as Middleware)
      : refuse(`${option}[${index}] must be a function, not ${quote(each)}.`),
  );
}

/** `handler` inside its middleware, of which the first is outermost. With none, it is `handler` itself. */
export function withMiddleware(handler: Handler, middleware: readonly Middleware[]): Handler {
  return middleware.reduceRight<Handler>((inner, each, index) => around(inner, each, `middleware[${index}]`), handler);
}

type Thrown = { readonly error: unknown } | undefined;

function around(inner: Handler, middleware: Middleware, name: string): Handler {
  const misuse = (text: string): LazaretError => new LazaretError("INVALID_INPUT", `${name} ${text}`);

  return async (message, context) => {
    let innerEnded: Promise<Thrown> | undefined;
    let returned = false;
    const run = async (): Promise<void> => {
      if (returned) throw misuse("called next() after it had returned.");
      if (innerEnded) throw misuse("called next() twice. To run the handler again, throw.");
      // After a timeout or a lost connection, the message may be running elsewhere.
      context.signal.throwIfAborted();
      await inner(message, context);
    };
    const next = (): Promise<void> => {
      const running = run();
      // Observed here, so that a middleware that ignores the promise causes no unhandled rejection.
      const ended = thrownBy(() => running);
      innerEnded ??= ended;
      return running;
    };

    const ownFailure = await thrownBy(() => middleware(message, context, next));
    returned = true;
    const started = innerEnded !== undefined;
    // The attempt lasts as long as the handler, whether or not the middleware waited for it.
    const innerFailure = await innerEnded;
    if (innerFailure && (!ownFailure || refusalOf(innerFailure.error))) throw innerFailure.error;
    if (ownFailure) throw ownFailure.error;
    if (!started) throw misuse("returned without calling next(), so the handler did not run. Call it, or throw.");
  };
}

async function thrownBy(work: () => unknown): Promise<Thrown> {
  try {
    await work();
    return undefined;
  } catch (error) {
    return { error };
  }
}
