import {
  type Death,
  failingDeath,
  firstDeath,
  type HeaderValues,
  readDeaths,
  textOrNull,
  timeOrNull,
} from "./deaths.js";
import { HEADER, readCount } from "./headers.js";
import { REPLAY_EXCHANGE_PREFIX } from "./message.js";

/** Why and where a dead letter failed. What its headers do not say is `null`. */
export interface Failure {
  errorType: string | null;
  errorMessage: string | null;
  errorStack: string | null;
  failedQueue: string | null;
  originalExchange: string | null;
  originalRoutingKey: string | null;
  /** A Lazaret consumer's reason for parking it, or the broker's reason for dead-lettering it. */
  reason: string | null;
  attempts: number | null;
  failedAt: string | null;
  host: string | null;
}

export const UNKNOWN_FAILURE: Readonly<Failure> = {
  errorType: null,
  errorMessage: null,
  errorStack: null,
  failedQueue: null,
  originalExchange: null,
  originalRoutingKey: null,
  reason: null,
  attempts: null,
  failedAt: null,
  host: null,
};

/** Reads a dead letter's failure from our headers, where they are about this failure, and from the broker's. */
export function readFailure(headers: HeaderValues, deaths: readonly Death[] = readDeaths(headers)): Failure {
  const death = failingDeath(deaths, headers);
  const broker = death ? fromDeath(death, firstDeath(deaths, headers)) : { ...UNKNOWN_FAILURE };
  const owner = believedOwner(headers, deaths);
  if (owner === null) return broker;

  const text = (name: string): string | null => textOrNull(headers[name]);
  const origin = {
    failedQueue: owner,
    originalExchange: text(HEADER.exchange),
    originalRoutingKey: text(HEADER.routingKey) ?? broker.originalRoutingKey,
  };
  const failedAt = timeOrNull(headers[HEADER.failedAt]);
  const parked = text(HEADER.parkedIn) !== null;
  const putBackByHand = parked && death?.queue === owner && (death.time ?? "") > (failedAt ?? "");
  if (text(HEADER.errorType) === null || putBackByHand) return { ...broker, ...origin };

  // Where the broker dead-lettered it between two attempts, the error is that of the last attempt.
  const endedByBroker = !parked && death?.queue === owner;
  return {
    errorType: text(HEADER.errorType),
    errorMessage: text(HEADER.errorMessage),
    errorStack: text(HEADER.errorStack),
    failedQueue: owner,
    originalExchange: origin.originalExchange,
    originalRoutingKey: origin.originalRoutingKey,
    reason: endedByBroker ? broker.reason : text(HEADER.reason),
    attempts: readCount(headers[HEADER.attempt]) || null,
    failedAt,
    host: text(HEADER.host),
  };
}

/**
 * The queue that our headers describe. It is `null` if the message has since died in an unrelated queue, which happens
 * when a program forwards a message with all its headers.
 */
export function believedOwner(headers: HeaderValues, deaths?: readonly Death[]): string | null {
  const owner = textOrNull(headers[HEADER.queue]);
  if (owner === null) return null;
  const diedIn = failingDeath(deaths ?? readDeaths(headers), headers)?.queue;
  if (!diedIn) return owner;
  const related =
    [owner, `${owner}.suspect`, headers[HEADER.parkedIn]].includes(diedIn) || diedIn.startsWith(`${owner}.retry.`);
  return related ? owner : null;
}

/**
 * The routing key with which the failing queue received the message, by the broker's record. It differs from the
 * original key after a delay queue, and it is the one key that the queue's DLX is known to route.
 */
export function keyAtDeath(headers: HeaderValues, deaths: readonly Death[] = readDeaths(headers)): string | null {
  return failingDeath(deaths, headers)?.routingKeys?.[0] ?? null;
}

function fromDeath(death: Death, first: Death | undefined): Failure {
  // A hop through the default exchange only names the next queue: the publisher's route is then in the first death.
  const origin = death.exchange === "" && first?.exchange ? first : death;
  return {
    errorType: null,
    errorMessage: null,
    errorStack: null,
    failedQueue: death.queue,
    originalExchange: origin.exchange?.startsWith(REPLAY_EXCHANGE_PREFIX) ? null : origin.exchange,
    originalRoutingKey: origin.routingKeys?.[0] ?? null,
    reason: death.reason,
    attempts: death.reason === "rejected" ? death.count : null,
    failedAt: death.time,
    host: null,
  };
}
