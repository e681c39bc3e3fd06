import { currentModel } from "../../monitor/snapshot.js";
import type { RulesConfig } from "../config.js";
import { type AlertRule, counted, dlqOf, inQueue, isDeletedOr } from "./rule.js";

/** A work queue with a backlog that nobody consumes. */
export const noConsumer: AlertRule<RulesConfig["noConsumer"]> = {
  about: "queues with a backlog and no consumer",
  advice: "Start its consumer, or find out why it stopped.",
  find: ({ snapshot }, { above }) =>
    (currentModel(snapshot)?.withRole("work") ?? []).flatMap(({ name, counts: { ready = 0, consumers } }) => {
      if (consumers !== 0 || ready <= above) return [];
      const finding = inQueue(snapshot, name, `has ${counted(ready, "waiting message")} and no consumer`);
      // The config may name as a DLQ what looks like a work queue.
      return dlqOf(snapshot, finding) ? [] : finding;
    }),
  canObserve: ({ snapshot }, subject) =>
    isDeletedOr(snapshot, subject, ({ counts }) => counts.ready !== undefined && counts.consumers !== undefined),
};
