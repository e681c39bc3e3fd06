import { inspect, types } from "node:util";
import { type Duration, parseDuration } from "../duration.js";
import { cutToBytes } from "../message/sendable.js";

// Brands rather than `instanceof`, so that an error from a second copy of this package means the same.
const PERMANENT: unique symbol = Symbol.for("lazaret.permanent");
const RETRY_AFTER: unique symbol = Symbol.for("lazaret.retryAfter");
const RETRYABLE: unique symbol = Symbol.for("lazaret.retryable");
const REFUSAL: unique symbol = Symbol.for("lazaret.refusal");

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

/**
 * Throw it from `decode` when the body is not at fault, as when a schema registry is down. The message is then retried
 * after the queue's delays, where another error would park it.
 */
export class RetryableError extends Error {
  override name = "RetryableError";

  get [RETRYABLE](): true {
    return true;
  }
}

/** A body that does not match the schema of its queue or its route. */
export class SchemaError extends Error {
  override name = "SchemaError";

  get [REFUSAL](): "invalid" {
    return "invalid";
  }
}

/** A message that no route of a router takes. */
export class UnmatchedError extends Error {
  override name = "UnmatchedError";

  get [REFUSAL](): "unmatched" {
    return "unmatched";
  }
}

/** The reason to park a message for, if this error is a router's refusal of it. */
export function refusalOf(error: unknown): "invalid" | "unmatched" | undefined {
  const reason = brand(error, REFUSAL);
  return reason === "invalid" || reason === "unmatched" ? reason : undefined;
}

/** True for a `RetryableError` and a `RetryAfterError`. */
export function isRetryable(error: unknown): boolean {
  return brand(error, RETRYABLE) === true || requestedDelay(error) !== undefined;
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

function brand(error: unknown, key: PropertyKey): unknown {
  try {
    return (error as Record<PropertyKey, unknown> | undefined)?.[key];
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
  /** Its `code`, such as "ECONNREFUSED", where that is a string or a number. */
  code?: string;
  /** One line for each error in its chain of `cause`s, the nearest first. */
  causes?: string;
}

const MAX_TYPE_BYTES = 200;
const MAX_MESSAGE_BYTES = 2048;
const MAX_STACK_BYTES = 8192;
const MAX_CAUSES = 5;
const MAX_CAUSE_BYTES = 400;

/** Describes anything that a handler can throw, and never throws itself. */
export function describeError(thrown: unknown): ErrorDescription {
  try {
    const { type, message, stack } = isError(thrown) ? fromError(thrown) : fromValue(thrown);
    return {
      type: cutToBytes(type, MAX_TYPE_BYTES),
      message: cutToBytes(message, MAX_MESSAGE_BYTES),
      stack: stack === undefined ? undefined : cutToBytes(stack, MAX_STACK_BYTES),
      code: codeOf(thrown),
      causes: causesOf(thrown).map(causeLine).join("\n") || undefined,
    };
  } catch {
    return { type: typeof thrown, message: "The handler threw a value that cannot be read.", stack: undefined };
  }
}

function isError(value: unknown): value is Error {
  return types.isNativeError(value) || value instanceof Error;
}

function fromError(error: Error): ErrorDescription {
  const causes = causesOf(error).map((cause) => (isError(cause) ? stackOf(cause) : fromValue(cause).message));
  const { type, message } = summaryOf(error);
  return { type, message, stack: [stackOf(error), ...causes].join("\nCaused by: ") };
}

function summaryOf(error: Error): Pick<ErrorDescription, "type" | "message"> {
  // A subclass that sets no name inherits "Error".
  const type = String(error.name === "Error" ? error.constructor?.name || error.name : error.name);
  const inner = error instanceof AggregateError ? error.errors[0] : undefined;
  return { type, message: String(error.message || (inner ?? "")) };
}

function causesOf(thrown: unknown): unknown[] {
  const causes: unknown[] = [];
  for (let error = thrown; causes.length < MAX_CAUSES && isError(error) && error.cause !== undefined; ) {
    error = error.cause;
    causes.push(error);
  }
  return causes;
}

function codeOf(thrown: unknown): string | undefined {
  const code = brand(thrown, "code");
  const isCode = (typeof code === "string" && code !== "") || typeof code === "number";
  return isCode ? cutToBytes(String(code), MAX_TYPE_BYTES) : undefined;
}

function causeLine(cause: unknown): string {
  try {
    const { type, message } = isError(cause) ? summaryOf(cause) : fromValue(cause);
    const code = codeOf(cause);
    const line = `${type}${code === undefined ? "" : ` [${code}]`}: ${message}`;
    return cutToBytes(line, MAX_CAUSE_BYTES).replace(/[\r\n]+/g, " ");
  } catch {
    return "A cause that cannot be read.";
  }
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
