import { HIGHEST_DELIVERY_LIMIT } from "../../topology/definition.js";
import { countsEveryReturn } from "../../topology/effective.js";
import { traceDeadLetter } from "../../topology/model/trace.js";
import type { Rule } from "../rule.js";

/** More returns than people, or a reader that keeps crashing for a few days, will cause. */
const OUT_OF_REACH = 100_000;

export const dlqDeliveryLimit: Rule = {
  name: "dlq-delivery-limit",
  severity: "warning",
  roles: ["dead-letter"],
  reads: ["delivery-limit"],
  check(queue, model) {
    const limit = queue.settings.deliveryLimit;
    if (limit === undefined || limit >= OUT_OF_REACH) return undefined;
    const stated = "x-delivery-limit" in queue.arguments || "delivery-limit" in queue.policy;
    const end = traceDeadLetter(model, queue.name, "delivery_limit").verdict === "lost" ? "drops" : "dead-letters";
    const how = countsEveryReturn(model.snapshot.brokerVersion)
      ? "as by the management UI or a reader that crashes."
      : "as by a reader that uses basic.reject, closes its channel or crashes. From RabbitMQ 4.3 on, a dead letter brings " +
        "its count from the queue where it died, so the first look of any kind can be its last.";
    return {
      message:
        `Looking empties DLQ "${queue.name}": its delivery limit is ${limit}${stated ? "" : ", the broker's default"}, ` +
        `so it ${end} a message that has been fetched and returned ${limit === 0 ? "once" : `${limit + 1} times`}, ` +
        how,
      remedy: { settings: { queue, changes: { "delivery-limit": HIGHEST_DELIVERY_LIMIT } } },
    };
  },
};
