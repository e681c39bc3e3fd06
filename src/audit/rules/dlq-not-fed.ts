import { namedAsRouteTarget, sourceQueueOf } from "../../topology/model/naming.js";
import { traceDeadLetter } from "../../topology/model/trace.js";
import type { Rule, VhostProblem } from "../rule.js";
import { listOf } from "../wording.js";

export const dlqNotFed: Rule = {
  name: "dlq-not-fed",
  severity: "info",
  checkVhost(model) {
    if (model.withRole("work").length === 0) return [];
    return model.withRole("dead-letter").flatMap(({ name, location }): VhostProblem[] => {
      // Consumers fill a parking lot or a framework's error queue themselves.
      if (!namedAsRouteTarget(name)) return [];
      if (model.incoming(name).some(({ from }) => from.some((queue) => queue.name !== name))) return [];
      const source = model.queues.get(sourceQueueOf(name) ?? "");
      const outcome = source && traceDeadLetter(model, source.name, "rejected");
      // The consumer of a retry loop parks messages itself, and a route that loses them has a finding of its own.
      if (outcome && outcome.verdict !== "kept") return [];
      const elsewhere = outcome?.queues.length
        ? ` The dead letters of "${source?.name}" go to ${listOf(outcome.queues)}.`
        : "";
      return [
        {
          queue: name,
          location,
          message: `No dead-letter route reaches DLQ "${name}", so it stays empty unless a consumer publishes there.${elsewhere}`,
          remedy: { advice: "Route the dead letters to it, or delete it so that nobody watches the wrong queue." },
        },
      ];
    });
  },
};
