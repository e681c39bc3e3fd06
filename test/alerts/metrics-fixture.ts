import { createMetrics } from "../../src/server/metrics.js";
import { alertOf, camera, type Scene } from "./fixtures.js";

/** Gives a function that scrapes the registry after a poll of a scene. */
export function scraper() {
  const shoot = camera();
  let seen = shoot({}, 0);
  const registry = createMetrics({
    watcher: {
      snapshots: () => [seen.picture],
      get archive() {
        return seen.archive;
      },
    },
    alerts: {
      firing: () => [alertOf(), alertOf({ kind: "folded" }), alertOf({ kind: "storm" })],
      channels: () => [{ name: "ops", type: "slack", pending: 1, sent: 2, retried: 3, failed: 0, error: "It is busy" }],
    },
    archivers: () => [{ vhost: "/", queue: "a.dlq", state: "consuming", archived: 7, merged: 1 }],
  });
  return (scene: Scene) => {
    seen = shoot(scene, 1_700_000_000_000);
    return registry.metrics();
  };
}

export const BUSY: Scene = {
  queues: { "a.dlq": { messages: 2 }, 'odd"\\\n.dlq': { messages: 1 }, orders: { ready: 5, consumers: 0, held: 4 } },
  archived: { "a.dlq": 3 },
};
