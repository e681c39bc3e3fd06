import type { Rule } from "../rule.js";

export const dlqFeedsItself: Rule = {
  name: "dlq-feeds-itself",
  severity: "warning",
  roles: ["dead-letter"],
  reads: ["dead-letter-exchange", "dead-letter-routing-key"],
  check(queue, model) {
    const { name, policies } = queue;
    const leadsBack = model.incoming(name).filter(({ sure }) => sure);
    if (!model.exits(name).some(({ route }) => leadsBack.some((incoming) => incoming.route === route)))
      return undefined;
    const cause =
      "x-dead-letter-exchange" in queue.arguments || !policies.winner
        ? `DLQ "${name}" has a dead-letter exchange that leads back to it`
        : `Policy "${policies.winner.name}" also matches DLQ "${name}", and gives it a dead-letter exchange that leads back to it`;
    return {
      message: `${cause}. A message that is rejected there comes straight back, and one that expires there is dropped as a cycle.`,
      remedy: { settings: { queue, changes: { "dead-letter-exchange": null, "dead-letter-routing-key": null } } },
    };
  },
};
