/** What kind of thing went wrong. New codes may be added; these keep their meaning. */
export type ErrorCode =
  /** An option, definition, file or argument is wrong. Nothing was changed. */
  | "INVALID_INPUT"
  /** The broker or its management API did not answer, or the connection was lost. */
  | "UNREACHABLE"
  /** The broker refused the credentials, the vhost or a permission. */
  | "ACCESS_REFUSED"
  /** The caller's role does not allow the operation. */
  | "FORBIDDEN"
  /** A queue or exchange does not exist. */
  | "NOT_FOUND"
  /** A queue or exchange exists with other settings than the definition asks for. */
  | "TOPOLOGY_CONFLICT"
  /** The broker closed a channel or cancelled a consumer for another reason. */
  | "BROKER_ERROR"
  /** A published message is not known to be in a queue: see `PublishError.outcome`. */
  | "PUBLISH_FAILED"
  /** A handler ran past its timeout. */
  | "HANDLER_TIMEOUT"
  /** A handler went on running after its signal was aborted. */
  | "HANDLER_STUCK"
  /** Going on could lose a message, so the work was refused or stopped. */
  | "UNSAFE"
  /** The client or consumer was closed. */
  | "CLOSED";

/** Every error that Lazaret itself raises. Branch on `code`; the message is for people. */
export class LazaretError extends Error {
  override name = "LazaretError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/**
 * Why a publish did not succeed.
 * - `unroutable`: no queue took it. It is certainly not in the broker.
 * - `refused`: the broker said no (a full queue, a missing permission), or it could not be sent at all.
 * - `unknown`: no answer came. It may be in the queue, so sending it again may make a duplicate.
 */
export type PublishOutcome = "unroutable" | "refused" | "unknown";

/** A message that is not known to be in a queue. */
export class PublishError extends LazaretError {
  override name = "PublishError";
  readonly outcome: PublishOutcome;

  constructor(outcome: PublishOutcome, message: string, options?: ErrorOptions) {
    super("PUBLISH_FAILED", message, options);
    this.outcome = outcome;
  }
}

/** True when `error` is one of ours with one of these codes. */
export function hasCode(error: unknown, ...codes: ErrorCode[]): error is LazaretError {
  return error instanceof LazaretError && codes.includes(error.code);
}

/** The message of anything that a library or the runtime threw. */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
