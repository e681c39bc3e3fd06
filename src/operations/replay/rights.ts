import type { Place } from "../../archive/letter.js";
import { authorize, type Caller, grantsOf, roleOn } from "../../auth/caller.js";
import { covers } from "../../auth/scope.js";
import { LazaretError } from "../../errors.js";
import type { Failure } from "../../message/failure.js";
import { matchesPattern } from "../../name-pattern.js";
import type { Destination } from "./report.js";
import type { ReplayOptions } from "./request.js";

// A replay publishes with the service's own login, so it takes an operator's role where the messages go, too.

/** The patterns of the vhost's queues on which the caller is an operator. `undefined` stands for all of them. */
function operatedQueues(caller: Caller, vhost: string): string[] | undefined {
  if (roleOn(caller, { vhost }) === "operator") return undefined;
  return grantsOf(caller).flatMap(({ role, vhosts, queues = [] }) =>
    role === "operator" && covers({ vhosts }, { vhost }) ? queues : [],
  );
}

/** The request, limited to the queues that the caller may send to. A job stores it, so the limit outlasts a restart. */
export function limitToCaller<Request extends Place & ReplayOptions>(caller: Caller, request: Request): Request {
  const allowedQueues = operatedQueues(caller, request.vhost);
  return allowedQueues ? { ...request, allowedQueues } : request;
}

/** Checks the right to the queue that `to` names. Other destinations are checked for each message. */
export function authorizeDestination(caller: Caller, { vhost, to }: Place & ReplayOptions): void {
  if (typeof to === "object") authorize(caller, "operator", { vhost, queue: to.queue });
}

/** Fails with FORBIDDEN unless the caller may send wherever a job may, which somebody else may have planned. */
export function authorizeSending(caller: Caller, { vhost, to, allowedQueues = ["*"] }: Place & ReplayOptions): void {
  const own = operatedQueues(caller, vhost);
  // A pattern that matches another's text, stars included, matches every name that the other does.
  const isOwn = (pattern: string): boolean => own?.some((each) => matchesPattern(each, pattern)) ?? true;
  if ((typeof to === "object" ? [to.queue] : allowedQueues).every(isOwn)) return;
  throw new LazaretError(
    "FORBIDDEN",
    "This replay may send to queues on which you are no operator. Ask whoever planned it, or plan one yourself.",
  );
}

/** Fails with FORBIDDEN unless the caller may send to each of a plan's destinations. The error names none of them. */
export function authorizePlanned(caller: Caller, vhost: string, destinations: readonly Destination[]): void {
  const isOwn = ({ exchange, queue }: Destination): boolean =>
    roleOn(caller, exchange === null ? { vhost, queue } : { vhost }) === "operator";
  if (destinations.every(isOwn)) return;
  throw new LazaretError("FORBIDDEN", "This replay sends to queues on which you are no operator.");
}

/**
 * Fails with FORBIDDEN for an edit that would send a message beyond the caller's queues when a rule or another person
 * replays it. `before` has the failure of each version that the message has now.
 */
export function authorizeNewOrigin(caller: Caller, vhost: string, before: readonly Failure[], after: Failure): void {
  if (roleOn(caller, { vhost }) === "operator") return;
  const isKept = (key: keyof Failure): boolean => after[key] === null || before.some((old) => old[key] === after[key]);
  const isOwnQueue = isKept("failedQueue") || roleOn(caller, { vhost, queue: after.failedQueue }) === "operator";
  if (isOwnQueue && isKept("originalExchange") && isKept("originalRoutingKey")) return;
  throw new LazaretError(
    "FORBIDDEN",
    "This edit changes where a replay sends the message, which could then reach queues on which you are no operator.",
  );
}
