import type { Rule, VhostProblem } from "../rule.js";

export const undeclaredBinding: Rule = {
  name: "undeclared-binding",
  severity: "warning",
  checkVhost({ snapshot, queues, router }) {
    // A live broker has no such binding. It only seems to while a queue is being declared or deleted.
    if (snapshot.source !== "file") return [];
    return snapshot.bindings.flatMap(({ source, destination, destinationType, location }): VhostProblem[] => {
      const toQueue = destinationType === "queue";
      const missing = [
        ...(router.exchange(source) ? [] : [`exchange "${source}"`]),
        ...((toQueue ? queues.has(destination) : router.exchange(destination))
          ? []
          : [`${destinationType} "${destination}"`]),
      ];
      if (missing.length === 0) return [];
      return [
        {
          queue: toQueue ? destination : "",
          location,
          message:
            `The binding from "${source}" to "${destination}" names ${missing.join(" and ")}, which ` +
            `${missing.length > 1 ? "are" : "is"} not declared. Unless something else declares that first, the broker ` +
            "refuses the binding, and an import of definitions fails.",
          remedy: { advice: "Correct the name, declare what it names, or remove the binding." },
        },
      ];
    });
  },
};
