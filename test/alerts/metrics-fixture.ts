import { createMetrics } from "../../src/server/metrics.js";
import { alertOf, type Poll, poller } from "./fixtures.js";

/** Gives a function that scrapes the registry after a poll of a poll. */
export function scraper() {
  const take = poller();
  let seen = take({}, 0);
  const registry = createMetrics({
    monitor: {
      snapshots: () => [seen.snapshot],
      get archive() {
        return seen.archive;
      },
    },
    alerts: {
      firing: () => [alertOf(), alertOf({ kind: "folded" }), alertOf({ kind: "storm" })],
      channels: () => [{ name: "ops", type: "slack", pending: 1, sent: 2, retried: 3, failed: 0, error: "It is busy" }],
    },
    archivers: () => [{ vhost: "/", queue: "a.dlq", state: "consuming", archived: 7, merged: 1 }],
    shippers: () => [],
  });
  return (poll: Poll) => {
    seen = take(poll, 1_700_000_000_000);
    return registry.metrics();
  };
}

export const BUSY: Poll = {
  queues: { "a.dlq": { messages: 2 }, 'odd"\\\n.dlq': { messages: 1 }, orders: { ready: 5, consumers: 0, held: 4 } },
  archived: { "a.dlq": 3 },
};
