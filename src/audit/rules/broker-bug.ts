import type { Model } from "../../topology/model/model.js";
import type { ModelQueue } from "../../topology/model/queue.js";
import { traceDeadLetter } from "../../topology/model/trace.js";
import type { Rule } from "../rule.js";

interface Bug {
  /** For each release series that has the bug, the patch release that fixes it. */
  fixedIn: Record<string, number>;
  /** Its number in github.com/rabbitmq/rabbitmq-server. */
  issue: number;
  affects(queue: ModelQueue, model: Model): boolean;
  effect: string;
}

const BUGS: Bug[] = [
  {
    fixedIn: { "3.13": 3 },
    issue: 11159,
    affects: ({ name }, model) =>
      model.role(name) === "work" && traceDeadLetter(model, name, "rejected").queues.includes(name),
    effect: "can drop a message in a dead-letter loop as a cycle, even though it was rejected on the way",
  },
  {
    fixedIn: { "3.11": 20, "3.12": 2 },
    issue: 8799,
    affects: ({ name, settings }, model) =>
      settings.atLeastOnce && model.exits(name).some(({ route }) => route.queues.includes(name)),
    effect: "never release a dead letter that a queue sends to itself at least once, so they pile up",
  },
];

export const brokerBug: Rule = {
  name: "broker-bug",
  severity: "warning",
  check(queue, model) {
    const [major, minor, patch] = model.snapshot.brokerVersion.split(".").map((part) => Number.parseInt(part, 10));
    const series = `${major}.${minor}`;
    for (const { fixedIn, issue, affects, effect } of BUGS) {
      const fixed = fixedIn[series];
      if (fixed === undefined || (patch ?? 0) >= fixed || !affects(queue, model)) continue;
      return {
        // A version such as "3.13" may or may not have the fix.
        ...(patch === undefined && { severity: "info" }),
        message:
          `RabbitMQ ${series}.0 to ${series}.${fixed - 1} ${effect} (rabbitmq-server issue ${issue}). ` +
          `"${queue.name}" has such a route, and this is ${model.snapshot.brokerVersion}.`,
        remedy: { advice: `Upgrade to RabbitMQ ${series}.${fixed} or later.` },
      };
    }
    return undefined;
  },
};
