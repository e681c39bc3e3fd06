import { formatDuration } from "../../duration.js";
import type { RulesConfig } from "../config.js";
import { type AlertRule, counted, dlqOf, inQueue, isGone } from "./rule.js";

/** Many dead letters in a short time. */
export const rate: AlertRule<RulesConfig["rate"]> = {
  about: "queues that get dead letters fast",
  advice: "Look for a recent deploy or a dependency that is down.",
  find: ({ picture }, { above }) =>
    picture.dlqs.flatMap(({ name, arrivals, topFailure }) => {
      if (arrivals === null || arrivals <= above) return [];
      const what = `got ${counted(arrivals, "dead letter")} in ${formatDuration(picture.arrivalWindowMs)}`;
      return { ...inQueue(picture, name, what), failure: topFailure };
    }),
  sees({ picture }, subject) {
    const dlq = dlqOf(picture, subject);
    return dlq ? dlq.arrivals !== null && dlq.open !== null : isGone(picture, subject);
  },
};
