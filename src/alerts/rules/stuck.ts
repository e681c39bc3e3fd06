import { currentModel } from "../../monitor/snapshot.js";
import type { RulesConfig } from "../config.js";
import { type AlertRule, counted, inQueue, isDeletedOr } from "./rule.js";

/** Dead letters that a quorum queue cannot hand on: the broker's `messages_dlx`. */
export const stuck: AlertRule<RulesConfig["stuck"]> = {
  about: "queues that cannot hand on their dead letters",
  advice: 'Their target is missing, unbound or full. "lazaret audit" shows which.',
  find: ({ snapshot }) =>
    [...(currentModel(snapshot)?.queues.values() ?? [])].flatMap(({ name, counts: { held = 0 } }) =>
      held > 0 ? inQueue(snapshot, name, `holds ${counted(held, "dead letter")} that it cannot hand on`) : [],
    ),
  canObserve: ({ snapshot }, subject) =>
    isDeletedOr(snapshot, subject, ({ type, counts }) => type !== "quorum" || (counts.held ?? counts.messages) === 0),
};
