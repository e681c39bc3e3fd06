import { DIALECTS } from "../../message/dialects/list.js";

// What a queue's name says about its job, by the habits of frameworks and of people.

const DLQ_WORD = /(?:^|[^a-z0-9])(?:dlq|dlx|dead(?:[-_. ]?letter(?:s|ed)?)?|parking[-_. ]?lot|poison)(?:$|[^a-z0-9])/i;
const FAILURE_WORD = /(?:^|[^a-z0-9])(?:dlq|dlx|dead[-_. ]?letter(?:s|ed)?|parking[-_. ]?lot)(?:$|[^a-z0-9])/i;
const FAILURE_ENDING =
  /(?:^|[^a-z0-9])(?:dead|poison|errors?|fail(?:ed|ures?)|reject(?:s|ed)|park(?:ed|ing)|quarantined?|skipped|xq)(?:[-_. ]?queue)?$/i;
const WAIT_WORD = /(?:^|[^a-z0-9])(?:retry|retries|wait|waiting|delay|delayed|backoff)(?:$|[^a-z])/i;
const REPLY_WORD = /(?:^|[^a-z0-9])(?:reply|replies)(?:$|[^a-z0-9])/i;
const GENERATED =
  /^(?:amq\.|amq_|lazaret\.canary\.|spring\.gen-|celeryev\.|(?:mqtt|stomp)-subscription-|easynetq\.response\.|federation: )|\.pidbox$|\.anonymous\.|_bus_[a-z0-9]{26}$|^aliveness-test$/;

const DLQ_SUFFIX =
  /[-_.:](?:dlq|dlx|dead(?:[-_.]?letters?)?(?:[-_.]?queue)?|poison|skipped|xq|(?:parking[-_.]?lot|park(?:ed|ing)|quarantined?|errors?|fail(?:ed|ures?)|reject(?:s|ed))(?:[-_.]?queue)?)$/i;
/** Symfony Messenger's failure transport is called "failed" in its recipe and its manual. */
const FAILURES_ALONE = /^(?:failed|failures|errors|parked|quarantine)(?:[-_.]?(?:messages|queue))?$/i;
const ROUTE_TARGET_WORD = /(?:^|[^a-z0-9])(?:dlq|dlx|dead(?:[-_. ]?letters?)?)(?:$|[^a-z0-9])/i;
const DLQ_PREFIX = /^(?:dlq|dlx|dead(?:[-_.]?letters?)?)[-_.:]/i;

/** Whether the name contains a word for dead letters. A work queue's name can too, as "dead-links" does. */
export function namedAsDlq(name: string): boolean {
  return DLQ_WORD.test(spaced(name));
}

/** The name ends in "dlq", or is a framework's and says "dead letters" too. No work queue is called that. */
export function namedAsDlqBeyondDoubt(name: string): boolean {
  return namedAsDlq(name) && (/dlq$/i.test(name) || frameworksNaming(name).length > 0);
}

/**
 * Whether a queue that gets another's dead letters is named for holding failures, as "orders.dead" and "rejected" are.
 * If not, it may be a work queue behind a delay queue. Such a name alone makes no queue a DLQ.
 */
export function namedForFailures(name: string): boolean {
  return FAILURE_WORD.test(spaced(name)) || FAILURE_ENDING.test(spaced(name));
}

/** Whether it is called just "failed", or is named for the failures of a queue that exists, as "pay.parked" beside "pay". */
export function namedAsFailureQueue(name: string, exists: (queue: string) => boolean): boolean {
  const source = sourceQueueOf(name);
  return FAILURES_ALONE.test(name) || (source !== undefined && exists(source));
}

/** Whether the name says that the broker dead-letters there, and not that a consumer parks messages there. */
export function namedAsRouteTarget(name: string): boolean {
  return ROUTE_TARGET_WORD.test(spaced(name)) && frameworksNaming(name).length === 0;
}

/** The dialects that give their error queues such a name. A work queue can have one by chance. */
export function frameworksNaming(name: string): string[] {
  return DIALECTS.filter(({ errorQueue }) => errorQueue?.test(name)).map((dialect) => dialect.name);
}

export function namedAsWait(name: string): boolean {
  return WAIT_WORD.test(spaced(name));
}

/** A reply queue, or one that the broker, a plugin or a framework makes for one client. */
export function namedAsTemporary(name: string): boolean {
  return GENERATED.test(name) || REPLY_WORD.test(spaced(name));
}

/** The queue that a DLQ is named after: "orders" for "orders_error" or "dlq.orders". */
export function sourceQueueOf(dlq: string): string | undefined {
  return [DLQ_SUFFIX, DLQ_PREFIX].map((affix) => dlq.replace(affix, "")).find((name) => name !== dlq);
}

/** Puts spaces between the words of a name in camel case. */
function spaced(name: string): string {
  return name.replace(/([a-z])([A-Z])/g, "$1 $2");
}
