import { formatDuration } from "../../duration.js";
import type { RulesConfig } from "../config.js";
import { type AlertRule, counted, inQueue, isGoneOr } from "./rule.js";

/** Many dead letters in a short time. */
export const rate: AlertRule<RulesConfig["rate"]> = {
  about: "queues that get dead letters fast",
  advice: "Look for a recent deploy or a dependency that is down.",
  find: ({ snapshot }, { above }) =>
    snapshot.dlqs.flatMap(({ name, arrivals, topFailure }) => {
      if (arrivals === null || arrivals <= above) return [];
      const what = `got ${counted(arrivals, "dead letter")} in ${formatDuration(snapshot.arrivalWindowMs)}`;
      return { ...inQueue(snapshot, name, what), failure: topFailure };
    }),
  canObserve: ({ snapshot }, subject) =>
    isGoneOr(snapshot, subject, (dlq) => dlq.arrivals !== null && dlq.open !== null),
};
