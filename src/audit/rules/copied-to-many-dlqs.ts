import { BINDINGS_EXAMINED } from "../dead-end.js";
import { ownDlq } from "../remedy.js";
import type { Rule } from "../rule.js";
import { listOf } from "../wording.js";

export const copiedToManyDlqs: Rule = {
  name: "copied-to-many-dlqs",
  severity: "warning",
  roles: ["work"],
  reads: ["dead-letter-exchange", "dead-letter-routing-key"],
  check(queue, model) {
    const isDlq = (name: string): boolean => model.role(name) === "dead-letter" && model.queue(name).type !== "stream";
    for (const { exchange, route } of model.exits(queue.name)) {
      const dlqs = route.queues.slice(0, BINDINGS_EXAMINED).filter(isDlq);
      if (dlqs.length < 2) continue;
      const which = route.queues.length > BINDINGS_EXAMINED ? `${route.queues.length} queues` : listOf(dlqs);
      return {
        message:
          `Exchange "${exchange}" copies each dead letter of "${queue.name}" into ${which}. ` +
          "Replaying more than one of them handles the message more than once.",
        remedy: {
          advice: "The other way out is to bind each DLQ with a key that only its own queue uses.",
          ...ownDlq(model, queue),
        },
      };
    }
    return undefined;
  },
};
