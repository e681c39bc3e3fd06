import { formatDuration } from "../../duration.js";
import type { RulesConfig } from "../config.js";
import { type AlertRule, inQueue, isGoneOr } from "./rule.js";

/** A dead letter that has waited too long. */
export const age: AlertRule<RulesConfig["age"]> = {
  about: "queues with old dead letters",
  advice: "Replay or discard it.",
  find: ({ snapshot }, { above }) =>
    snapshot.dlqs.flatMap(({ name, oldestAt, topFailure }) => {
      if (oldestAt === null || snapshot.at - oldestAt <= above) return [];
      const what = `has a dead letter that is more than ${formatDuration(above)} old`;
      return { ...inQueue(snapshot, name, what), failure: topFailure };
    }),
  // What is still in the broker may be older than it is known to be.
  canObserve: ({ snapshot }, subject) => isGoneOr(snapshot, subject, (dlq) => dlq.inBroker === 0 && dlq.open !== null),
};
