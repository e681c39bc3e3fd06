import { type Copy, copyOf } from "../message/copy.js";
import type { FieldTable } from "../message/field-table.js";
import { HEADER, isDeathHeader, isFailureHeader } from "../message/headers.js";
import { directTo, type Route, type WireMessage } from "../message/message.js";
import type { ErrorDescription } from "./describe-error.js";
import type { History } from "./history.js";
import type { RetryPolicy } from "./policy.js";

/** A message of a queue, with what is known of it. */
export interface Subject {
  readonly message: WireMessage;
  readonly history: History;
  readonly policy: RetryPolicy;
}

/** One failure, as its copy records it. */
export interface FailureNote {
  readonly attempt: number;
  readonly reason: string;
  readonly error: ErrorDescription;
  readonly at: Date;
  readonly host: string;
  /** Other headers to set, such as the trace's. */
  readonly more?: Readonly<Record<string, string | undefined>>;
}

/** The copy for a wait queue. Death headers go: on 3.x the broker drops a message whose `x-death` shows a cycle. */
export function retryCopy(subject: Subject, note: FailureNote, waitQueue: string, dueAt: number | undefined): Copy {
  const headers = withFailure(subject, note)
    .without(isDeathHeader)
    .with({ [HEADER.dueAt]: dueAt === undefined ? undefined : new Date(dueAt).toISOString() });
  return copyOf(subject.message, "failure", directTo(waitQueue), headers);
}

/** The copy for the DLQ. The rounds of somebody else's loop stay in `x-death`, where their tools look for them. */
export function parkedCopy(subject: Subject, note: FailureNote, deadLetterQueue: string): Copy {
  const headers = withFailure(subject, note)
    .without((name) => !subject.policy.loop && isDeathHeader(name))
    .with({ [HEADER.parkedIn]: deadLetterQueue });
  return copyOf(subject.message, "failure", directTo(deadLetterQueue), headers);
}

/** The copy for the suspect queue. It explains itself already, since the broker may be the one to park it. */
export function suspectCopy(subject: Subject, note: FailureNote, suspectQueue: string): Copy {
  return copyOf(subject.message, "failure", directTo(suspectQueue), withFailure(subject, note).without(isDeathHeader));
}

/** The copy that passes through a wait queue without having failed. */
export function waitingCopy(subject: Subject, waitQueue: string): Copy {
  return copyOf(subject.message, "failure", directTo(waitQueue), withOrigin(subject).without(isDeathHeader));
}

/** The copy for the tail of its own queue. RabbitMQ 4 restarts `x-death` after a publish, so a loop's count moves. */
export function ownTailCopy(subject: Subject, route: Route, interruptions: number): Copy {
  const { failedAttempts } = subject.history;
  const headers = withOrigin(subject)
    .without((name) => subject.policy.loop !== undefined && isDeathHeader(name))
    .with({
      [HEADER.attempt]: failedAttempts > 0 ? String(failedAttempts) : undefined,
      [HEADER.interruptions]: interruptions > 0 ? String(interruptions) : undefined,
    });
  return copyOf(subject.message, "tail", route, headers);
}

function withOrigin({ history, policy }: Subject, headers: FieldTable = history.headers): FieldTable {
  return headers.with({
    [HEADER.queue]: policy.queue,
    [HEADER.exchange]: history.exchange,
    [HEADER.routingKey]: history.routingKey,
  });
}

function withFailure(subject: Subject, { attempt, reason, error, at, host, more }: FailureNote): FieldTable {
  const { history, policy } = subject;
  const budget = policy.waits.reduce((sum, wait) => sum + wait.ms, 0);
  return withOrigin(subject, history.headers.without(isFailureHeader)).with({
    [HEADER.attempt]: String(attempt),
    [HEADER.reason]: reason,
    [HEADER.errorType]: error.type,
    [HEADER.errorMessage]: error.message,
    [HEADER.errorStack]: error.stack,
    [HEADER.firstFailedAt]: history.headers.text(HEADER.firstFailedAt) ?? at.toISOString(),
    [HEADER.failedAt]: at.toISOString(),
    [HEADER.host]: host,
    [HEADER.retryBudget]: policy.loop ? undefined : String(budget),
    ...more,
  });
}
