import { type Death, readDeaths, timeOrNull } from "../message/deaths.js";
import type { FieldTable } from "../message/field-table.js";
import { HEADER, isFailureHeader, isOwnHeader, readCount } from "../message/headers.js";
import { replayExchangeOf, type WireMessage } from "../message/message.js";
import type { RetryPolicy } from "./policy.js";

/** A message as it reaches a consumer. */
export interface Arrival extends WireMessage {
  readonly redelivered: boolean;
}

/** What has happened to a message so far, as far as this queue can believe its headers. */
export interface History {
  /** Its headers, less those of ours that are left over from another queue or an earlier failure. */
  readonly headers: FieldTable;
  /** Whether it came back by a retry, a replay or a tail copy, and not straight from its publisher. */
  readonly cameBack: boolean;
  /** The publisher's route. The exchange is unknown after some replays. */
  readonly exchange: string | undefined;
  readonly routingKey: string;
  readonly failedAttempts: number;
  /** In epoch milliseconds, or 0. */
  readonly dueAt: number;
  /** The interruptions that were recorded in a header when the message was last copied. */
  readonly recordedInterruptions: number;
  /** How often this copy has gone back to its queue. Where the broker does not count, 1 stands for "at least once". */
  readonly returns: number;
  /** Whether `returns` is the broker's count. */
  readonly counted: boolean;
  /** The broker's count, with what the message brought from other queues. From RabbitMQ 4.3 on, that uses up the limit. */
  readonly deliveryCount: number;
  readonly crashes: number;
}

export function readHistory(arrival: Arrival, policy: RetryPolicy): History {
  const { queue } = policy;
  const all = arrival.properties.headers;
  const deaths = all.has("x-death") ? readDeaths({ "x-death": all.get("x-death") }) : [];
  const rejection = policy.loop && deaths.find((death) => death.queue === queue && death.reason === "rejected");

  const replayed = arrival.exchange === replayExchangeOf(queue);
  const cameBack = all.text(HEADER.queue) === queue && (arrival.exchange === "" || replayed || Boolean(rejection));
  const headers = withoutStaleHeaders(all, queue, cameBack);
  const route = rejection ? { exchange: rejection.exchange, routingKey: rejection.routingKeys?.[0] } : arrival;
  const exchange = cameBack || replayed ? headers.text(HEADER.exchange) : route.exchange;
  const dueAt = timeOrNull(headers.text(HEADER.dueAt));
  // From RabbitMQ 4.3 on, `x-delivery-count` leaves out our own requeues and consumer timeouts.
  const count = policy.counted ? readCount(all.get("x-acquired-count") ?? all.get("x-delivery-count")) : 0;

  return {
    headers,
    cameBack,
    exchange: exchange ?? undefined,
    routingKey: headers.text(HEADER.routingKey) ?? route.routingKey ?? arrival.routingKey,
    failedAttempts: readCount(headers.text(HEADER.attempt)) + (rejection ? readCount(rejection.count) : 0),
    dueAt: dueAt === null ? 0 : Date.parse(dueAt),
    recordedInterruptions: readCount(headers.text(HEADER.interruptions)),
    returns: arrival.redelivered ? returnsOf(count, deaths) : 0,
    counted: count > 0 || (policy.counted && !arrival.redelivered),
    deliveryCount: arrival.redelivered ? readCount(all.get("x-delivery-count")) : 0,
    crashes: readCount(headers.text(HEADER.crashes)),
  };
}

function withoutStaleHeaders(headers: FieldTable, queue: string, cameBack: boolean): FieldTable {
  if (cameBack) return headers.has(HEADER.parkedIn) ? headers.without(isFailureHeader) : headers;
  if (!headers.fields.some((field) => isOwnHeader(field.name))) return headers;
  if ((headers.text(HEADER.queue) ?? queue) !== queue) return headers.without(isOwnHeader);
  // Replayed through its original exchange: it starts afresh, on the route that it came by.
  return headers.without((name) => isFailureHeader(name) || name === HEADER.exchange || name === HEADER.routingKey);
}

/** From RabbitMQ 4.2 on a message arrives as redelivered, with a count, for each time it was rejected on its way here. */
function returnsOf(count: number, deaths: readonly Death[]): number {
  if (count === 0) return 1;
  const rejections = deaths.reduce((sum, death) => sum + (death.reason === "rejected" ? readCount(death.count) : 0), 0);
  return count === rejections ? 0 : count;
}
