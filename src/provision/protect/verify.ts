import type { ManagementClient } from "../../management/client.js";
import { SETTING_KEYS } from "../../topology/effective.js";
import { Model } from "../../topology/model/model.js";
import { pause } from "../../waiting.js";
import type { PolicyChange } from "./policies.js";

/** Three times the longest lag measured. */
const REPORT_WAIT_MS = 30_000;
const POLL_MS = 200;

/**
 * Waits until the broker reports each policy as its queue's effective one. With the metrics collector off it reports
 * none, so the policies are read back and the winner is worked out.
 */
export async function verify(
  management: ManagementClient,
  changes: readonly PolicyChange[],
  signal: AbortSignal | undefined,
): Promise<{ by: "broker" | "model"; failed: PolicyChange[] }> {
  if ((await management.overview()).collectorOff) {
    const { queues } = new Model(await management.snapshot());
    const failed = changes.filter(({ queue, policy }) => queues.get(queue)?.policies.winner?.name !== policy.name);
    return { by: "model", failed };
  }
  const deadline = performance.now() + REPORT_WAIT_MS;
  const failed: PolicyChange[] = [];
  for (const change of changes) {
    while (!(await isReported(management, change))) {
      if (performance.now() > deadline) {
        failed.push(change);
        break;
      }
      await pause(POLL_MS, signal);
    }
  }
  return { by: "broker", failed };
}

async function isReported(management: ManagementClient, { queue, policy, expected }: PolicyChange): Promise<boolean> {
  const reported = await management.reportedPolicy(queue);
  return reported?.name === policy.name && SETTING_KEYS.every((key) => reported.definition[key] === expected[key]);
}
