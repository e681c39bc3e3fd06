import { formatDuration } from "../../duration.js";
import { traceDeadLetter } from "../../topology/model/trace.js";
import type { Changes } from "../remedy.js";
import type { Rule } from "../rule.js";

export const dlqExpires: Rule = {
  name: "dlq-expires",
  severity: "warning",
  roles: ["dead-letter"],
  reads: ["message-ttl", "expires"],
  check(queue, model) {
    const { messageTtlMs: ttl, expiresMs } = queue.settings;
    const effects: string[] = [];
    const changes: Changes = {};
    if (ttl !== undefined && traceDeadLetter(model, queue.name, "expired").verdict === "lost") {
      effects.push(`DLQ "${queue.name}" drops a dead letter after ${formatDuration(ttl)}.`);
      changes["message-ttl"] = null;
    }
    if (expiresMs !== undefined) {
      effects.push(
        `The broker deletes DLQ "${queue.name}", with all that it holds, after ${formatDuration(expiresMs)} without a ` +
          "consumer. Arriving dead letters do not keep it alive.",
      );
      changes.expires = null;
    }
    return effects.length === 0 ? undefined : { message: effects.join(" "), remedy: { settings: { queue, changes } } };
  },
};
