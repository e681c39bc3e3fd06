import type { FieldValue } from "../message/field-value.js";
import { HEADER, isDeathHeader, isDeliveryCountHeader, isOwnHeader, readCount } from "../message/headers.js";
import type { PropertyValues } from "../message/properties.js";
import type { Arrival, History } from "./history.js";

/** A message as its publisher sent it, also after a retry or a replay. */
export interface Message<Body = unknown> {
  /** Decoded, and checked against the queue's schema. */
  readonly body: Body;
  /** The body as it was sent. Do not change it: a retry sends these bytes. */
  readonly bytes: Buffer;
  readonly exchange: string;
  readonly routingKey: string;
  /** Without the bookkeeping of Lazaret and of the broker, so they are safe to pass on. */
  readonly headers: Record<string, FieldValue>;
  readonly properties: PropertyValues;
  /**
   * Whether the broker checked `properties.userId` on this delivery. After a retry or a replay by another user it is
   * restored from a header, which any publisher could have written.
   */
  readonly userIdVerified: boolean;
  /** Whether a consumer was interrupted while it held this message, so that part of the work may be done. */
  readonly redelivered: boolean;
}

export interface HandlerContext {
  /** Aborted at the timeout, at the deadline of `close`, and when the connection is lost. Pass it to what you await. */
  readonly signal: AbortSignal;
  /** Counted from 1. A replay starts again at 1. */
  readonly attempt: number;
  /** How often the message has been replayed. */
  readonly replays: number;
}

/** A signal is costly to make, and many handlers never ask for it, so it is made on first use. */
export class AttemptContext implements HandlerContext {
  /** An own property, so that it can be spread. A getter for each context would keep its message until a full collection. */
  static readonly #SIGNAL: PropertyDescriptor = {
    enumerable: true,
    configurable: true,
    get(this: AttemptContext): AbortSignal {
      return this.#controller.signal;
    },
  };

  declare readonly signal: AbortSignal;
  readonly attempt: number;
  readonly replays: number;
  readonly #controller: AbortController;

  constructor(controller: AbortController, history: History) {
    this.#controller = controller;
    this.attempt = history.failedAttempts + 1;
    this.replays = readCount(history.headers.text(HEADER.replayCount));
    Object.defineProperty(this, "signal", AttemptContext.#SIGNAL);
  }
}

/**
 * Return to ack. Throw anything to retry and in the end park; throw `PermanentError` to park now.
 * A message can arrive more than once, so make it idempotent.
 */
export type Handler<Body = unknown> = (message: Message<Body>, context: HandlerContext) => unknown;

/** What the handler sees of a delivery: the original, with what a move had to remove put back. */
export function viewOf<Body>(arrival: Arrival, history: History, body: Body): Message<Body> {
  const own = history.headers;
  const hidden = (name: string): boolean =>
    isOwnHeader(name) || isDeliveryCountHeader(name) || (history.cameBack && isDeathHeader(name));
  const headers = own.without(hidden).toObject();
  const properties = arrival.properties.values();
  const userIdVerified = properties.userId !== undefined;

  const userId = own.text(HEADER.removedUserId);
  if (userId !== undefined) properties.userId ??= userId;
  const expiration = own.text(HEADER.removedExpiration);
  if (expiration !== undefined) properties.expiration ??= expiration;
  const mode = own.text(HEADER.removedDeliveryMode);
  if (mode === "unset") delete properties.deliveryMode;
  else if (mode !== undefined) properties.deliveryMode = readCount(mode);
  const cc = own.text(HEADER.removedCc);
  if (cc !== undefined) headers.CC ??= keysIn(cc);

  return {
    body,
    bytes: arrival.body,
    exchange: history.exchange ?? "",
    routingKey: history.routingKey,
    headers,
    properties,
    userIdVerified,
    redelivered: history.returns + history.recordedInterruptions > 0,
  };
}

function keysIn(json: string): string[] {
  try {
    return [JSON.parse(json)].flat().filter((key) => typeof key === "string");
  } catch {
    return [];
  }
}
