import { traceDeadLetter } from "../../topology/model/trace.js";
import type { Rule } from "../rule.js";

export const dlqOverflows: Rule = {
  name: "dlq-overflows",
  severity: "warning",
  roles: ["dead-letter"],
  reads: ["max-length", "max-length-bytes", "overflow"],
  check(queue, model) {
    const { maxLength, maxBytes, overflow } = queue.settings;
    if (queue.type === "stream" || (maxLength === undefined && maxBytes === undefined)) return undefined;
    if (overflow !== "reject-publish" && traceDeadLetter(model, queue.name, "maxlen").verdict === "kept")
      return undefined;
    const limit = maxLength === undefined ? `${maxBytes} bytes` : `${maxLength} messages`;
    const effect =
      overflow === "drop-head"
        ? "drops its oldest dead letter for each new one"
        : queue.type === "quorum"
          ? "refuses what consumers park, and at-least-once queues have to hold their dead letters"
          : "refuses new dead letters, and those that are sent at most once are dropped";
    return {
      message: `Once it holds ${limit}, DLQ "${queue.name}" ${effect}.`,
      remedy: { settings: { queue, changes: { "max-length": null, "max-length-bytes": null } } },
    };
  },
};
