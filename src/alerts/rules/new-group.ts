import type { RulesConfig } from "../config.js";
import { type AlertRule, hasReplayRule, inQueue } from "./rule.js";

/** A kind of failure that the archive had not seen in this queue. It ends when it is dealt with, or no longer new. */
export const newGroup: AlertRule<RulesConfig["newGroup"]> = {
  about: "new kinds of failure",
  advice: "Look at one of its messages, and for a recent deploy.",
  find: ({ snapshot }) =>
    snapshot.newGroups.map(({ queue, id, failure }) => ({
      ...inQueue(snapshot, queue, "has a new kind of failure"),
      group: id,
      failure,
      early: snapshot.dlqs.some((dlq) => dlq.name === queue && hasReplayRule(dlq)),
    })),
  canObserve: ({ snapshot }) => snapshot.archiveRead,
};
