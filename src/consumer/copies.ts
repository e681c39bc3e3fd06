import type { Delivery } from "../amqp/delivery.js";
import { type Copy, copyOf } from "../message/copy.js";
import type { FieldTable } from "../message/field-table.js";
import { HEADER, isDeathHeader, isFailureHeader } from "../message/headers.js";
import { directTo, type Route } from "../message/message.js";
import type { ErrorDescription } from "./handler-errors.js";
import type { History } from "./history.js";
import type { RetryPolicy } from "./policy.js";

/** An unsettled delivery, with its history and the retry policy of its queue. */
export interface ConsumedMessage {
  readonly message: Delivery;
  readonly history: History;
  readonly policy: RetryPolicy;
  /** Whether it came from the suspect queue. */
  readonly suspect: boolean;
}

/** One failure, as its copy records it. */
export interface FailureRecord {
  readonly attempt: number;
  readonly reason: string;
  readonly error: ErrorDescription;
  readonly at: Date;
  readonly host: string;
  /** Other headers to set, such as the trace's. */
  readonly more?: Readonly<Record<string, string | undefined>>;
}

/**
 * The copy for a wait queue or the suspect queue. Death headers are removed, because on RabbitMQ 3.x the broker drops a
 * message whose `x-death` shows a cycle.
 */
export function retryCopy(consumed: ConsumedMessage, record: FailureRecord, queue: string, dueAt?: number): Copy {
  const headers = withFailure(consumed, record)
    .without(isDeathHeader)
    .with({ [HEADER.dueAt]: dueAt === undefined ? undefined : new Date(dueAt).toISOString() });
  return copyOf(consumed.message, "failure", directTo(queue), headers);
}

/** The copy for the DLQ. The rounds of somebody else's loop stay in `x-death`, where their tools look for them. */
export function parkedCopy(consumed: ConsumedMessage, record: FailureRecord, deadLetterQueue: string): Copy {
  const headers = withFailure(consumed, record)
    .without((name) => !consumed.policy.loop && isDeathHeader(name))
    .with({ [HEADER.parkedIn]: deadLetterQueue });
  return copyOf(consumed.message, "failure", directTo(deadLetterQueue), headers);
}

/** The copy that passes through a wait queue without having failed. */
export function waitingCopy(consumed: ConsumedMessage, waitQueue: string): Copy {
  return copyOf(consumed.message, "failure", directTo(waitQueue), withOrigin(consumed).without(isDeathHeader));
}

/**
 * The copy for the end of its own queue. RabbitMQ 4 restarts `x-death` after a publish, so the attempts that a reject
 * loop counted there are carried over into our own header.
 */
export function ownTailCopy(consumed: ConsumedMessage, route: Route, interruptions: number): Copy {
  const { failedAttempts } = consumed.history;
  const headers = withOrigin(consumed)
    .without((name) => consumed.policy.loop !== undefined && isDeathHeader(name))
    .with({
      [HEADER.attempt]: failedAttempts > 0 ? String(failedAttempts) : undefined,
      [HEADER.interruptions]: interruptions > 0 ? String(interruptions) : undefined,
    });
  return copyOf(consumed.message, "tail", route, headers);
}

function withOrigin({ history, policy }: ConsumedMessage, headers: FieldTable = history.headers): FieldTable {
  return headers.with({
    [HEADER.queue]: policy.queue,
    [HEADER.exchange]: history.exchange,
    [HEADER.routingKey]: history.routingKey,
  });
}

function withFailure(consumed: ConsumedMessage, { attempt, reason, error, at, host, more }: FailureRecord): FieldTable {
  const { history, policy } = consumed;
  const budget = policy.waits.reduce((sum, wait) => sum + wait.ms, 0);
  return withOrigin(consumed, history.headers.without(isFailureHeader)).with({
    [HEADER.attempt]: String(attempt),
    [HEADER.reason]: reason,
    [HEADER.errorType]: error.type,
    [HEADER.errorMessage]: error.message,
    [HEADER.errorStack]: error.stack,
    [HEADER.errorCode]: error.code,
    [HEADER.errorCauses]: error.causes,
    [HEADER.firstFailedAt]: history.headers.text(HEADER.firstFailedAt) ?? at.toISOString(),
    [HEADER.failedAt]: at.toISOString(),
    [HEADER.host]: host,
    [HEADER.retryBudget]: policy.loop ? undefined : String(budget),
    ...more,
  });
}
