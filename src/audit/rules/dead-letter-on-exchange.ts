import { deadLetterArgumentsIn } from "../ignored-route.js";
import type { Rule, VhostProblem } from "../rule.js";
import { listOf } from "../wording.js";

export const deadLetterOnExchange: Rule = {
  name: "dead-letter-on-exchange",
  severity: "warning",
  checkVhost({ snapshot }) {
    return snapshot.exchanges.flatMap(({ name, arguments: args, location }): VhostProblem[] => {
      const ignored = deadLetterArgumentsIn(args);
      if (ignored.length === 0) return [];
      return [
        {
          queue: "",
          location,
          message: `The broker ignores ${listOf(ignored)} on exchange "${name}". Only a queue dead-letters.`,
          remedy: {
            advice:
              "Set it on the queues, by argument or policy. For messages that match no binding, use alternate-exchange.",
          },
        },
      ];
    });
  },
};
