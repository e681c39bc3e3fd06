import { unsupportedPolicyKeys } from "../../topology/policy.js";
import { misspellingsOf } from "../misspelling.js";
import type { Changes } from "../remedy.js";
import type { Rule } from "../rule.js";
import { aMessageThatDies } from "../wording.js";

export const misspelledArgument: Rule = {
  name: "misspelled-argument",
  severity: "error",
  check(queue, model) {
    const unsupported = unsupportedPolicyKeys(queue.type, model.snapshot.brokerVersion);
    const typos = misspellingsOf(queue).filter(({ meant }) => !unsupported.includes(meant));
    if (typos.length === 0) return undefined;
    const changes: Changes = {};
    for (const { typed, meant } of typos) {
      const value = queue.arguments[typed];
      // The broker refuses a policy with a value of the wrong type.
      if (meant.startsWith("dead-letter-") || meant === "overflow") {
        if (typeof value === "string") changes[meant] = value;
      } else if (/^\d+$/.test(String(value))) changes[meant] = Number(value);
    }
    const ignored = typos.map(
      ({ typed, meant }) => `The broker ignores argument "${typed}", so "x-${meant}" is not set.`,
    );
    const dropped = typos.some(({ meant }) => meant === "dead-letter-exchange");
    return {
      message: [...ignored, ...(dropped ? [`${aMessageThatDies(queue)} is dropped.`] : [])].join(" "),
      remedy: {
        advice: "Correct the name where the queue is declared. Until the queue is recreated, a policy can stand in.",
        settings: { queue, changes },
      },
    };
  },
};
