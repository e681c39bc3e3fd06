import { traceDeadLetter } from "../../topology/model/trace.js";
import { declareDlq, dlqNameFor } from "../remedy.js";
import type { Rule } from "../rule.js";
import { aMessageThatDies, listOf } from "../wording.js";

export const retryLoopWithoutExit: Rule = {
  name: "retry-loop-without-exit",
  severity: "warning",
  roles: ["work"],
  check(queue, model) {
    // The broker has no way out of such a loop. A DLQ named after the queue is the sign that its consumer has one.
    if (model.dlqNamedAfter(queue.name) !== undefined) return undefined;
    const { verdict, via } = traceDeadLetter(model, queue.name, "rejected");
    if (verdict !== "retried") return undefined;
    return {
      message:
        `${aMessageThatDies(queue, ["rejected"])} comes back ${via.length > 0 ? `through ${listOf(via)}` : "at once"}, ` +
        "and no DLQ is named after the queue. One that always fails goes round for ever, unless the consumer drops it.",
      remedy: {
        advice: "Make the consumer count the rounds in x-death, and after the last one publish to this DLQ and ack.",
        ...declareDlq(model, dlqNameFor(model, queue.name)),
      },
    };
  },
};
