import { currentModel } from "../../monitor/snapshot.js";
import { countsEveryReturn } from "../../topology/effective.js";
import type { RulesConfig } from "../config.js";
import { type AlertRule, inQueue, isDeletedOr } from "./rule.js";

const ADVICE = "A consumer requeues what it cannot handle. Make it reject without requeue, once the queue has a DLQ.";

/** Redeliveries far above acks. Only work queues count: looking at a DLQ redelivers all that it holds. */
export const requeueStorm: AlertRule<RulesConfig["requeueStorm"]> = {
  about: "queues in a requeue storm",
  advice: ADVICE,
  find({ snapshot }, { perSecond, timesAcks }) {
    const model = currentModel(snapshot);
    if (!model) return [];
    const limit = countsEveryReturn(model.snapshot.brokerVersion)
      ? "A delivery limit also ends the loop."
      : "From RabbitMQ 4.3 on, a delivery limit ends a loop of basic.reject, but not one of basic.nack.";
    return model.withRole("work").flatMap(({ name, type, counts }) => {
      const { redeliverRate = 0, ackRate = 0 } = counts;
      if (redeliverRate < perSecond || redeliverRate < ackRate * timesAcks) return [];
      const [redelivered, acked] = [redeliverRate, ackRate].map((rate) =>
        Number(rate.toFixed(1)).toLocaleString("en-US"),
      );
      const finding = inQueue(snapshot, name, `redelivers ${redelivered} messages a second, and ${acked} are acked`);
      return { ...finding, advice: type === "quorum" ? `${ADVICE} ${limit}` : ADVICE };
    });
  },
  // A queue with no recent traffic has counts and no rates.
  canObserve: ({ snapshot }, subject) => isDeletedOr(snapshot, subject, ({ counts }) => counts.messages !== undefined),
};
