import { BROKER_DEFAULT_DELIVERY_LIMIT, countsEveryReturn } from "../../topology/effective.js";
import { traceDeadLetter } from "../../topology/model/trace.js";
import type { Rule } from "../rule.js";

export const noDeliveryLimit: Rule = {
  name: "no-delivery-limit",
  severity: "warning",
  roles: ["work"],
  reads: ["delivery-limit"],
  check(queue, model) {
    if (queue.type !== "quorum" || queue.settings.deliveryLimit !== undefined) return undefined;
    const safe = traceDeadLetter(model, queue.name, "delivery_limit").verdict === "kept";
    const harm = countsEveryReturn(model.snapshot.brokerVersion)
      ? "a message that is always requeued, or that kills its consumer, comes back for ever."
      : "a message that kills its consumer, or that is always requeued with basic.reject, comes back for ever. " +
        "From RabbitMQ 4.3 on, no limit ends a loop of basic.nack or of consumer timeouts: only the consumer can.";
    return {
      message: `"${queue.name}" has no delivery limit, so ${harm}`,
      remedy: safe
        ? { settings: { queue, changes: { "delivery-limit": BROKER_DEFAULT_DELIVERY_LIMIT } } }
        : { advice: "First make its dead letters reach a DLQ, or a limit could drop messages. Then audit again." },
    };
  },
};
