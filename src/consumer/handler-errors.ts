import { inspect, types } from "node:util";
import { type Duration, parseDuration } from "../duration.js";
import { cutToBytes } from "../message/sendable.js";

// Brands rather than `instanceof`, so that an error from a second copy of this package means the same.
const PERMANENT: unique symbol = Symbol.for("lazaret.permanent");
const RETRY_AFTER: unique symbol = Symbol.for("lazaret.retryAfter");

/** Throw it from a handler to park the message now, because no retry could succeed. */
export class PermanentError extends Error {
  override name = "PermanentError";

  get [PERMANENT](): true {
    return true;
  }
}

/**
 * Throw it from a handler to wait at least `delay` before the next attempt. It uses up an attempt, so after the last
 * one the message is parked. The wait is rounded up to what the queue's wait queues can make.
 */
export class RetryAfterError extends Error {
  override name = "RetryAfterError";
  readonly delayMs: number;

  constructor(delay: Duration, options?: ErrorOptions & { message?: string }) {
    super(options?.message ?? `Retry after ${delay}`, options);
    this.delayMs = parseDuration(delay, "RetryAfterError's delay");
  }

  get [RETRY_AFTER](): number {
    return this.delayMs;
  }
}

/** True for a `PermanentError`. */
export function isPermanent(error: unknown): error is PermanentError {
  return brand(error, PERMANENT) === true;
}

/** The wait that a `RetryAfterError` asks for, in milliseconds. */
export function requestedDelay(error: unknown): number | undefined {
  const delay = brand(error, RETRY_AFTER);
  return typeof delay === "number" ? delay : undefined;
}

function brand(error: unknown, key: symbol): unknown {
  try {
    return (error as Record<symbol, unknown> | undefined)?.[key];
  } catch {
    // A handler can throw anything, a revoked proxy too.
    return undefined;
  }
}

/** A thrown value as text that fits in headers. */
export interface ErrorDescription {
  type: string;
  message: string;
  stack: string | undefined;
}

const MAX_TYPE_BYTES = 200;
const MAX_MESSAGE_BYTES = 2048;
const MAX_STACK_BYTES = 8192;
const MAX_CAUSES = 5;

/** Describes anything that a handler can throw, and never throws itself. */
export function describeError(thrown: unknown): ErrorDescription {
  try {
    const { type, message, stack } = isError(thrown) ? fromError(thrown) : fromValue(thrown);
    return {
      type: cutToBytes(type, MAX_TYPE_BYTES),
      message: cutToBytes(message, MAX_MESSAGE_BYTES),
      stack: stack === undefined ? undefined : cutToBytes(stack, MAX_STACK_BYTES),
    };
  } catch {
    return { type: typeof thrown, message: "The handler threw a value that cannot be read.", stack: undefined };
  }
}

function isError(value: unknown): value is Error {
  return types.isNativeError(value) || value instanceof Error;
}

function fromError(error: Error): ErrorDescription {
  // A subclass that sets no name inherits "Error".
  const type = String(error.name === "Error" ? error.constructor?.name || error.name : error.name);
  const stacks = [stackOf(error)];
  for (let cause = error.cause; cause !== undefined && stacks.length <= MAX_CAUSES; ) {
    stacks.push(`Caused by: ${isError(cause) ? stackOf(cause) : fromValue(cause).message}`);
    cause = isError(cause) ? cause.cause : undefined;
  }
  const inner = error instanceof AggregateError ? error.errors[0] : undefined;
  return { type, message: String(error.message || (inner ?? "")), stack: stacks.join("\n") };
}

/** A stack repeats the message, and a long one must not crowd out the frames. */
function stackOf(error: Error): string {
  const message = String(error.message);
  const stack = typeof error.stack === "string" ? error.stack : `${error.name}: ${message}`;
  return message.length > 500 ? stack.split(message).join(cutToBytes(message, 500)) : stack;
}

function fromValue(value: unknown): ErrorDescription {
  const message = typeof value === "string" ? value : inspect(value, { depth: 2, breakLength: Infinity });
  return { type: value === null ? "null" : typeof value, message, stack: undefined };
}
