import type { Rule } from "../rule.js";
import { listOf } from "../wording.js";

/** Counting stops here, so that many DLQs behind one exchange do not each go through all its queues. */
const MOST_COUNTED = 100;

export const sharedDlq: Rule = {
  name: "shared-dlq",
  severity: "info",
  roles: ["dead-letter"],
  check({ name }, model) {
    const sources = new Set<string>();
    for (const { from, sure } of model.incoming(name)) {
      if (!sure || sources.size > MOST_COUNTED) continue;
      for (const queue of from.slice(0, MOST_COUNTED + 2)) if (queue.name !== name) sources.add(model.ownerOf(queue));
    }
    if (sources.size < 2) return undefined;
    const who = sources.size > MOST_COUNTED ? `over ${MOST_COUNTED} queues` : listOf([...sources]);
    return {
      message: `DLQ "${name}" is shared by ${who}. A shovel or a purge treats all their dead letters alike.`,
      remedy: {
        advice:
          "Nothing needs to change. Lazaret groups them by queue, and replays each to the queue that it failed in.",
        command: "peek",
      },
    };
  },
};
