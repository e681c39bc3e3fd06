import { type ErrorCode, LazaretError, messageOf } from "../errors.js";
import type { Address } from "./address.js";

const CODES: Record<number, ErrorCode> = { 403: "ACCESS_REFUSED", 404: "NOT_FOUND" };

/** The broker closed a channel. The message is the broker's own text, such as `NOT_FOUND - no queue 'a' in …`. */
export class BrokerError extends LazaretError {
  override name = "BrokerError";
  /** The AMQP reply code: 403 refused, 404 not found, 405 locked, 406 precondition failed. */
  readonly replyCode: number;

  constructor(replyCode: number, cause: Error) {
    super(CODES[replyCode] ?? "BROKER_ERROR", replyOf(cause), { cause });
    this.replyCode = replyCode;
  }

  /** Another consumer has the queue to itself. The reply code is the same as for a missing permission. */
  get isExclusiveUse(): boolean {
    return this.replyCode === 403 && /exclusive use/.test(this.message);
  }
}

/** Runs `request`, and gives the broker's refusal if there is one. Any other error is thrown. */
export async function brokerErrorOf(request: () => Promise<void>): Promise<BrokerError | undefined> {
  try {
    await request();
    return undefined;
  } catch (error) {
    if (error instanceof BrokerError) return error;
    throw error;
  }
}

/** The broker's 404 for a queue that exists and does not answer. For a missing one it says `no queue '…'`. */
const UNAVAILABLE =
  /^NOT_FOUND - (home node '|failed to perform operation on |queue '.*' (process is stopped|has crashed))/s;

/** One queue is down while the connection still works. Its messages are there when it comes back. */
export class QueueUnavailable extends LazaretError {
  constructor(cause: Error) {
    const reply = replyOf(cause).replace("NOT_FOUND - ", "");
    super("UNREACHABLE", `A queue exists but does not answer, as when its node is down: ${reply}`, { cause });
  }
}

function replyOf({ message }: Error): string {
  return /with message "(.*)"$/s.exec(message)?.[1] ?? message;
}

/** Our error for one that amqplib raised on a channel. Without a reply code, the connection went away. */
export function channelError(error: unknown): LazaretError {
  if (error instanceof LazaretError) return error;
  if (error instanceof Error && "code" in error && typeof error.code === "number") {
    return UNAVAILABLE.test(replyOf(error)) ? new QueueUnavailable(error) : new BrokerError(error.code, error);
  }
  return new LazaretError("UNREACHABLE", `The connection to the broker was lost: ${messageOf(error)}`, {
    cause: error,
  });
}

/** Our error for a connection that could not be opened. */
export function connectError(error: unknown, { display, user, vhost, secure, query }: Address): LazaretError {
  const text = error instanceof AggregateError ? messageOf(error.errors[0]) : messageOf(error);
  const options = { cause: error };
  if (text.startsWith("Handshake terminated by server: 403")) {
    const advice =
      query.get("auth_mechanism")?.toLowerCase() === "external"
        ? "Check that it has a user with the name in the client certificate."
        : `Check the user and password${user === undefined ? ": the URL has none" : ""}.`;
    return new LazaretError("ACCESS_REFUSED", `The broker at ${display} refused the login. ${advice}`, options);
  }
  if (text.startsWith("Expected ConnectionOpenOk")) {
    const advice = `Check that it exists and that the user has permissions on it.`;
    return new LazaretError("ACCESS_REFUSED", `The broker at ${display} refused vhost "${vhost}". ${advice}`, options);
  }
  const reason = secure ? explainTls(text) : text;
  return new LazaretError("UNREACHABLE", `Cannot reach the broker at ${display}: ${reason}`, options);
}

/** OpenSSL's words do not say whose certificate was refused. A broker's alert can also be lost in its reset. */
function explainTls(text: string): string {
  const alert = /:((?:ssl|tls)[^:]* alert [^:]+):/.exec(text)?.[1];
  if (alert || /closed abruptly|ECONNRESET|EPIPE/.test(text)) {
    return `${alert ?? text}. If the broker asks for a client certificate, give one that it trusts.`;
  }
  if (/self.signed|unable to (verify|get)|signature failure/.test(text)) {
    return `${text}. The broker's certificate is not trusted: if a private CA signed it, give that CA's certificate.`;
  }
  return text;
}

/** Our error for a connection that ended without being asked to. */
export function lostError(error: unknown, { display }: Address): LazaretError {
  const text = error === undefined ? "closed by the broker" : messageOf(error);
  const hint = /heartbeat|Unexpected close|ECONNRESET|EPIPE/i.test(text)
    ? " If the broker and the network are well, look for code that blocks the event loop: it misses heartbeats."
    : "";
  return new LazaretError("UNREACHABLE", `Lost the connection to ${display}: ${text}.${hint}`, { cause: error });
}
