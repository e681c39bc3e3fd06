import type { Rule } from "../rule.js";

export const dlqIsStream: Rule = {
  name: "dlq-is-stream",
  severity: "warning",
  roles: ["dead-letter"],
  check({ name, type }, model) {
    // Beside a real DLQ, a stream is only a log.
    const alone = model.incoming(name).some(({ route }) => route.queues.length + route.maybe.length === 1);
    if (type !== "stream" || !alone) return undefined;
    return {
      message:
        `DLQ "${name}" is a stream. It drops dead letters by its retention, and headers that are tables or lists. ` +
        "On RabbitMQ 3.10, dead letters may not arrive at all.",
      remedy: { advice: "Bind a quorum queue to the dead-letter exchange, beside the stream or in its place." },
    };
  },
};
