import { traceDeadLetter } from "../../topology/model/trace.js";
import type { Rule } from "../rule.js";

export const cannotTell: Rule = {
  name: "cannot-tell",
  severity: "info",
  roles: ["work", "wait", "suspect", "dead-letter"],
  check({ name, doubt }, model) {
    if (doubt) {
      return {
        message: `Cannot tell the ${doubt.keys.join(", ")} of "${name}": ${doubt.why}.`,
        remedy: { advice: "Give the policies different priorities and plain patterns, or audit the live broker." },
      };
    }
    const role = model.role(name);
    // The key in a wait queue is best known from the queue that sent the message there, which has its own finding.
    if (role === "dead-letter" || (role === "wait" && model.incoming(name).length > 0)) return undefined;
    const outcome = traceDeadLetter(model, name, role === "wait" ? "expired" : "rejected");
    if (outcome.verdict !== "unknown") return undefined;
    return {
      message: `Cannot tell whether a message that dies in "${name}" reaches a queue: ${outcome.doubt}. One that matches no binding is lost.`,
      remedy: {
        advice: "A fixed dead-letter routing key, or an alternate exchange that takes everything, removes the doubt.",
        command: "probe",
      },
    };
  },
};
