import { lastFailureOf, viewOfWire } from "../../message/decoded.js";
import { type Reset, resetMessage } from "../../message/dialects/reset.js";
import type { WireMessage } from "../../message/message.js";
import { arrivalKeyOf } from "../../message/message.js";
import type { Letter } from "../../queue/source.js";
import { type ReplayRoute, type RoutingContext, routeOf } from "./destination.js";
import type { SkipReason } from "./report.js";

/** A message and where it goes. */
export interface RoutedMessage extends ReplayRoute {
  letter: Letter;
  /** The letter, unwrapped and with its frameworks' counters reset. The copy is made from this. */
  fresh: WireMessage;
  resets: readonly Reset[];
}

/** Decides where a dead letter goes and in which form, or why it stays. */
export async function routeMessage(
  letter: Letter,
  around: RoutingContext,
  editBody: boolean,
): Promise<RoutedMessage | SkipReason> {
  const arrivalKey = arrivalKeyOf(letter);
  const view = viewOfWire(letter, around.source);
  const fresh = resetMessage(letter, view, editBody);
  if ("obstacle" in fresh) return { reason: "wrapped", detail: fresh.obstacle };

  const { failure, dialect, advice } = lastFailureOf(view);
  const course = await routeOf(view.headers, failure, arrivalKey, around);
  if ("reason" in course) {
    const isAdvised = advice !== undefined && around.to === "failed" && failure.failedQueue === null;
    return isAdvised ? { ...course, detail: advice } : course;
  }
  // A framework that addresses its error queue by name has lost the key, and addresses its work queues by name too.
  const isKeyLost = dialect !== null && failure.originalRoutingKey === null && course.routingKey === around.source;
  const routingKey = (isKeyLost ? course.destination.queue : null) ?? course.routingKey;
  const { destination, diesByKey } = course;
  return {
    destination,
    routingKey,
    failure: course.failure,
    diesByKey,
    letter,
    fresh: fresh.message,
    resets: fresh.resets,
  };
}
