import type { Failure } from "./failure.js";
import type { FieldTable } from "./field-table.js";
import { HEADER, isDeathHeader, isDeliveryCountHeader, isFailureHeader, readCount } from "./headers.js";
import type { Route, WireMessage } from "./message.js";

/**
 * Why a message is copied, which decides what the copy may give up to be sent.
 * - `failure` (retry, park, isolate): it must get through, so at worst it loses its largest headers.
 * - `replay`: it loses none of its own headers, and stays where it is if they do not fit.
 * - `tail` (to the end of its own queue): it also keeps its expiration and delivery mode.
 * - `import` (back from a file): as `tail`, but the message may be edited, or come from another broker.
 */
export type Purpose = "failure" | "replay" | "tail" | "import";

/** A copy of a message, addressed to its next queue. */
export interface Copy extends WireMessage {
  readonly purpose: Purpose;
}

/** A copy of `message` with another route and other headers. The broker's delivery count is always left out. */
export function copyOf(message: WireMessage, purpose: Purpose, route: Route, headers: FieldTable): Copy {
  const properties = message.properties.with({ headers: headers.without(isDeliveryCountHeader) });
  return { purpose, exchange: route.exchange, routingKey: route.routingKey, properties, body: message.body };
}

/** A copy for the end of the message's own queue, which resets its delivery count and keeps its other headers. */
export function tailCopy(message: WireMessage, route: Route, marks: Record<string, string | undefined> = {}): Copy {
  return copyOf(message, "tail", route, message.properties.headers.with(marks));
}

/** Describes the replay of one message. */
export interface Replay {
  /** The same for every message of a run. */
  id: string;
  /** When the replay started, as an ISO time. */
  at: string;
  /** The queue that it is meant for, where that is known. */
  queue: string | null;
  route: Route;
  /** More headers to set, as for a canary. */
  marks?: Record<string, string | undefined>;
}

/** Where a message was first published. */
export type Origin = Pick<Failure, "originalExchange" | "originalRoutingKey">;

/** The copy that a replay sends. It loses its failure, counters and deaths, and keeps its original route. */
export function replayCopy(message: WireMessage, origin: Origin, replay: Replay): Copy {
  const { headers } = message.properties;
  const fresh = headers
    .without((name) => isFailureHeader(name) || isDeathHeader(name))
    .with({
      [HEADER.queue]: replay.queue ?? undefined,
      [HEADER.exchange]: origin.originalExchange ?? undefined,
      [HEADER.routingKey]: origin.originalRoutingKey ?? undefined,
      [HEADER.replayId]: replay.id,
      [HEADER.replayCount]: String(readCount(headers.text(HEADER.replayCount)) + 1),
      [HEADER.replayedAt]: replay.at,
      [HEADER.canaryId]: undefined,
      [HEADER.canaryReply]: undefined,
      ...replay.marks,
    });
  return copyOf(message, "replay", replay.route, fresh);
}
