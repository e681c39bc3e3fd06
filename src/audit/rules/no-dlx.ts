import { ignoredRouteOf } from "../ignored-route.js";
import { intendedPolicyOf } from "../intended-policy.js";
import { misspellingsOf } from "../misspelling.js";
import { ownDlq } from "../remedy.js";
import type { Rule } from "../rule.js";
import { aMessageThatDies } from "../wording.js";

export const noDlx: Rule = {
  name: "no-dlx",
  severity: "error",
  roles: ["work"],
  reads: ["dead-letter-exchange"],
  check(queue, model) {
    if (queue.settings.deadLetterExchange !== undefined) return undefined;
    // Other rules name the cause where somebody tried to give it one.
    if (intendedPolicyOf(queue) || misspellingsOf(queue).some(({ meant }) => meant === "dead-letter-exchange")) {
      return undefined;
    }
    const named = model.dlqNamedAfter(queue.name);
    const cause = ignoredRouteOf(queue, model);
    return {
      message:
        `${aMessageThatDies(queue)} is dropped: the queue has no dead-letter exchange.` +
        (cause === undefined ? "" : ` ${cause}`) +
        (named === undefined ? "" : ` "${named}" gets only what a consumer itself publishes there.`),
      remedy: ownDlq(model, queue),
    };
  },
};
