import { expect, test } from "vitest";
import { composeSnapshot } from "../../src/monitor/compose.js";
import { DepthTracker } from "../../src/monitor/depth-tracker.js";

test("messages on their way to a rule raise no alert for a minute, even before the archiver has connected", () => {
  const up = { ok: true, since: 0 };
  const counts = new Map([["orders.dlq", { ready: 3, consumers: 0 }]]);
  const reading = { vhost: "/", broker: up, management: null, model: undefined, notes: [], counts };
  const followed = { queues: [{ name: "orders.dlq", archived: true }], notes: [] };
  const none = new Map([["orders.dlq", { open: 0, oldestAt: null, topFailure: null, arrivals: 0 }]]);
  const stored = { queues: none, withoutRetries: none, newGroups: [], stops: [] };
  const depths = new DepthTracker(60_000);
  const openAt = (at) => composeSnapshot(reading, followed, stored, depths, at).dlqs[0].withoutRetries.open;
  expect([0, 59_000, 60_000].map(openAt)).toEqual([0, 0, 3]);
});
