import type { Rule } from "../rule.js";

export const duplicatePolicy: Rule = {
  name: "duplicate-policy",
  severity: "warning",
  checkVhost({ snapshot }) {
    return (snapshot.replacedPolicies ?? []).map(({ policy, isOperatorPolicy, location, replacedAt }) => ({
      queue: "",
      location,
      message:
        `Two ${isOperatorPolicy ? "operator " : ""}policies are named "${policy.name}", and a vhost keeps only the one ` +
        `that is applied last. The one at ${replacedAt.file}:${replacedAt.line} replaces this one, whose pattern is ` +
        `"${policy.pattern}".`,
      remedy: { advice: "Give each policy its own name. If both match one queue, merge them: only one applies." },
    }));
  },
};
