import type { RulesConfig } from "../config.js";
import { type AlertRule, counted, hasReplayRule, inQueue, isGoneOr } from "./rule.js";

/** Dead letters that nobody has dealt with. The broker's and the archive's are summed, so archiving changes nothing. */
export const open: AlertRule<RulesConfig["open"]> = {
  about: "queues with open dead letters",
  advice: "Fix the cause, then replay or discard them.",
  find: ({ snapshot }, { above }) =>
    snapshot.dlqs.flatMap((dlq) => {
      const known = (dlq.inBroker ?? 0) + (dlq.inArchive ?? 0);
      if (known <= above) return [];
      const what = `has ${dlq.open === null ? "at least " : ""}${counted(known, "open dead letter")}`;
      return {
        ...inQueue(snapshot, dlq.name, what),
        failure: dlq.topFailure,
        early: (dlq.archived && dlq.inArchive === 0) || hasReplayRule(dlq),
      };
    }),
  canObserve: ({ snapshot }, subject) => isGoneOr(snapshot, subject, (dlq) => dlq.open !== null),
};
