import type { Rule } from "../rule.js";

export const perMessageTtl: Rule = {
  name: "per-message-ttl",
  severity: "info",
  roles: ["wait"],
  reads: ["message-ttl"],
  check({ name, settings }) {
    if (settings.messageTtlMs !== undefined) return undefined;
    return {
      message:
        `Wait queue "${name}" has no TTL, so its messages must carry their own. A message expires only at the head of ` +
        "the queue, so a short delay waits behind a longer one, and a message without a TTL holds up all that follow.",
      remedy: { advice: "If the delays differ, use one wait queue for each, with the delay as its message-ttl." },
    };
  },
};
