import type { Settings } from "../../topology/effective.js";
import type { ModelQueue } from "../../topology/model/queue.js";

/**
 * The policy keys for at-least-once dead-lettering, or none. It needs `reject-publish`, so unless `asked` it is only
 * for a queue that has that already, or has no limit to overflow and no stated choice.
 */
export function strategyFor(queue: ModelQueue, asked: boolean): Settings {
  const { type, settings, arguments: args, policy } = queue;
  if (type !== "quorum" || args["x-dead-letter-strategy"] === "at-most-once") return {};
  const overflowChosen = isBounded(queue) || "x-overflow" in args || "overflow" in policy;
  const harmless = settings.overflow === "reject-publish" || !overflowChosen;
  const wanted = asked || (harmless && policy["dead-letter-strategy"] !== "at-most-once");
  return wanted ? { "dead-letter-strategy": "at-least-once", overflow: "reject-publish" } : {};
}

/** What changes for the queue beyond gaining a DLQ, and what does not change that one might expect to. */
export function consequencesOf(before: ModelQueue, after: ModelQueue): string[] {
  const { type, settings, arguments: args, operatorPolicies } = after;
  const notes: string[] = [];
  if (type === "quorum" && !settings.atLeastOnce) {
    const operator = operatorPolicies.winner;
    const why =
      args["x-dead-letter-strategy"] === "at-most-once"
        ? "its argument x-dead-letter-strategy overrides any policy"
        : operator?.definition.overflow === "drop-head"
          ? `operator policy "${operator.name}" sets its overflow`
          : "--at-least-once changes that, and makes the queue refuse publishes when full instead of dropping its oldest";
    notes.push(`It dead-letters at most once, so a broker crash can lose a dead letter: ${why}.`);
  }
  if (settings.overflow !== before.settings.overflow) {
    const when = isBounded(after) ? "When full, it will" : "If it is ever given a length limit, it will";
    notes.push(`${when} refuse publishes and not drop its oldest, as at-least-once dead-lettering requires.`);
  }
  if (settings.messageTtlMs !== undefined || (isBounded(after) && settings.overflow !== "reject-publish")) {
    notes.push("Messages that expire or overflow go to the DLQ too, which has no limit. Watch its depth.");
  }
  for (const { policy, keys } of before.policies.skipped) {
    const reason = `a ${type} queue does not support ${keys.join(", ")}`;
    notes.push(`Policy "${policy.name}" matches but never applied, since ${reason}. It is not carried over.`);
  }
  return notes;
}

function isBounded({ settings }: ModelQueue): boolean {
  return settings.maxLength !== undefined || settings.maxBytes !== undefined;
}
