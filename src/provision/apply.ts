import { Connection } from "../amqp/connection.js";
import { refusalToAccess, refusalToDeclareExchange, refusalToDeclareQueue } from "../amqp/permissions.js";
import type { Change, PolicyChange } from "../audit/change.js";
import { LazaretError, messageOf } from "../errors.js";
import type { ManagementClient } from "../management/client.js";
import type { BrokerAccess } from "../queue/session.js";
import { SETTING_KEYS } from "../topology/effective.js";
import { Model } from "../topology/model/model.js";
import { pause } from "../waiting.js";

/** How long to wait for the broker to report a new policy: three times the longest lag measured. */
const REPORT_WAIT_MS = 30_000;
const POLL_MS = 200;

export interface ApplyOutcome {
  /** The changes that were made, in order. */
  made: Change[];
  /** Who confirmed that every new policy is in effect. `model`: the broker reports none, so it was worked out. */
  verifiedBy: "broker" | "model" | null;
  /** Why the run ended early or could not be verified, if so. */
  stopped: string | null;
}

interface ApplyControls {
  signal?: AbortSignal;
  onProgress?(progress: { done: number; total: number; detail?: string }): void;
}

/**
 * Makes the changes in order, and waits until their policies are in effect. It throws only before the first change, as for a
 * missing permission. Stopping at any later point is safe, and a new plan holds the rest.
 */
export async function applyChanges(
  { url, tls, management }: BrokerAccess & { management: ManagementClient },
  command: "protect" | "audit",
  changes: readonly Change[],
  { signal, onProgress }: ApplyControls = {},
): Promise<ApplyOutcome> {
  if (changes.some(({ kind }) => kind === "policy")) await management.checkMaySetPolicies();
  const connection = await Connection.open(url, { name: `lazaret ${command}`, tls });
  const made: Change[] = [];
  try {
    for (const change of changes) await checkPermitted(connection, change, signal);
    for (const change of changes) {
      signal?.throwIfAborted();
      await make(connection, management, change);
      made.push(change);
      onProgress?.({ done: made.length, total: changes.length });
    }
    onProgress?.({ done: made.length, total: changes.length, detail: "waiting for the broker to report the policies" });
    const policies = changes.filter((change) => change.kind === "policy");
    const { by, failed } = await verify(management, policies, signal);
    if (failed.length === 0) return { made, verifiedBy: by, stopped: null };
    const queues = failed.map(({ queue }) => `"${queue}"`).join(", ");
    const stopped = `The broker does not report the new policy on ${queues}. "lazaret audit" shows what applies.`;
    return { made, verifiedBy: null, stopped };
  } catch (error) {
    if (made.length === 0) throw error;
    const why = signal?.aborted ? "Interrupted." : messageOf(error);
    const stopped = `${why} ${made.length} of ${changes.length} changes were made, unverified. Run again for the rest.`;
    return { made, verifiedBy: null, stopped };
  } finally {
    await connection.close();
  }
}

async function checkPermitted(connection: Connection, change: Change, signal: AbortSignal | undefined): Promise<void> {
  signal?.throwIfAborted();
  if (change.kind === "policy") return;
  const refusal = await (change.kind === "binding"
    ? refusalToAccess(connection, { write: change.queue, read: change.exchange })
    : (change.kind === "queue" ? refusalToDeclareQueue : refusalToDeclareExchange)(connection, change.name));
  if (refusal === undefined) return;
  throw new LazaretError(
    "ACCESS_REFUSED",
    `Nothing was changed: ${refusal}. The user needs configure and write on the DLQ, and configure and read on its exchange.`,
  );
}

function make(connection: Connection, management: ManagementClient, change: Change): Promise<void> {
  switch (change.kind) {
    case "policy":
      return management.putPolicy(change.policy);
    case "exchange":
      return connection.withChannel((channel) => channel.declareExchange(change.name, change.type ?? "direct"));
    case "queue":
      return connection.withChannel((channel) => channel.declareQueue(change.name, change.arguments));
    case "binding":
      return connection.withChannel((channel) => channel.bind(change.queue, change.exchange, change.routingKey));
  }
}

/**
 * Waits until the broker reports each policy as its queue's effective one. With the metrics collector off it reports
 * none, so the policies are read back and the winner is worked out.
 */
async function verify(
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
