import { randomUUID } from "node:crypto";
import { refusalToAccess, refusalToDeclareQueue } from "../../amqp/permissions.js";
import { LazaretError } from "../../errors.js";
import { shellWord } from "../../message/shell-word.js";
import { Inspector } from "../../queue/inspector.js";
import { type BrokerAccess, BrokerSession } from "../../queue/session.js";
import { obstacleNow, type ProbePlan, type ProbeRoute } from "./plan.js";
import { retrieve } from "./retrieve.js";
import { probeName, rejectInTwin } from "./twin.js";

export interface ProbeReport {
  queue: string;
  /**
   * - `arrived`: every probe was found wherever it should be, and removed.
   * - `lost`: with some key, a dead letter does not reach a queue that it should.
   * - `refused`: nothing was sent. See `refusals`.
   * - `not-sent`: it looks sound, but the go-ahead was not given.
   * - `unknown`: a DLQ could not be read to its end.
   */
  verdict: "arrived" | "lost" | "refused" | "not-sent" | "unknown";
  exchange: string | null;
  routes: (ProbeRoute & { sent: boolean; foundIn: string[] })[];
  refusals: string[];
  warnings: string[];
}

export interface ProbeControls {
  /** How long a probe may take to arrive. */
  waitMs: number;
  /** Asked once all is known to be safe. `id` is in every probe's body. */
  approve(preview: { id: string; depths: ReadonlyMap<string, number> }): Promise<boolean>;
  /** Prevents sending. Probes that are under way are still taken back. */
  signal?: AbortSignal;
  onProgress?(progress: { done: number; total: number }): void;
}

/** Carries out a plan. The queue itself is never touched, and a DLQ no more than by a look. */
export async function executeProbe(
  broker: BrokerAccess,
  plan: ProbePlan,
  controls: ProbeControls,
): Promise<ProbeReport> {
  const { queue, exchange, warnings } = plan;
  const unsent = (refusals: string[]): ProbeReport => {
    const routes = plan.routes.map((route) => ({ ...route, sent: false, foundIn: [] }));
    const verdict = refusals.length > 0 ? "refused" : routes.some(({ loss }) => loss) ? "lost" : "not-sent";
    return { queue, verdict, exchange, routes, refusals, warnings };
  };
  if (plan.refusals.length > 0 || plan.targets.length === 0 || exchange === null) return unsent(plan.refusals);

  return BrokerSession.run(broker, "lazaret probe", async (session) => {
    const id = randomUUID();
    await checkPermitted(session, plan, exchange, probeName(id, 0));
    const first = await survey(session, plan);
    if (first.refusals.length > 0 || !(await controls.approve({ id, depths: first.depths }))) {
      return unsent(first.refusals);
    }
    // The question may have been open for long.
    const { refusals, depths } = await survey(session, plan);
    if (refusals.length > 0) return unsent(refusals);
    controls.signal?.throwIfAborted();
    const inspector = new Inspector(session, broker.management);
    // Asked now, since an abort cancels management calls and must not keep a probe from being taken back.
    for (const dlq of depths.keys()) await inspector.queue(dlq);
    try {
      return await sendAndRetrieve(session, inspector, { ...plan, exchange }, { id, depths }, controls);
    } catch (error) {
      if (!(error instanceof LazaretError)) throw error;
      const advice = [...depths.keys()].map((dlq) => removal(dlq, id)).join(" ");
      throw new LazaretError(error.code, `${error.message} ${advice}`, { cause: error });
    }
  });
}

async function sendAndRetrieve(
  session: BrokerSession,
  inspector: Inspector,
  { queue, exchange, ...plan }: ProbePlan & { exchange: string },
  { id, depths }: { id: string; depths: ReadonlyMap<string, number> },
  { waitMs, onProgress }: ProbeControls,
): Promise<ProbeReport> {
  const probes = plan.routes.map((route, index) => ({
    name: probeName(id, index),
    route: { ...route, sent: route.queues.length > 0, foundIn: [] as string[] },
  }));
  for (const { name, route } of probes) if (route.sent) await rejectInTwin(session, name, exchange, route.routingKey);

  const deadline = performance.now() + waitMs;
  const warnings = [...plan.warnings];
  let [missing, unread] = [false, false];
  for (const [dlq, depthBefore] of depths) {
    const due = probes.filter(({ route }) => route.queues.includes(dlq));
    const search = { dlq, probes: due.map(({ name }) => name), depthBefore, deadline, onProgress };
    const { found, shortfall } = await retrieve(session, inspector, search);
    for (const { name, route } of due) if (found.has(name)) route.foundIn.push(dlq);
    if (found.size === due.length) continue;
    missing ||= shortfall === undefined;
    unread ||= shortfall !== undefined;
    warnings.push(`${shortfall ?? `"${dlq}" may be full, expiring its messages, or slow.`} ${removal(dlq, id)}`);
  }
  session.checkConnected();
  const routes = probes.map(({ route }) => route);
  const verdict = missing || routes.some(({ loss }) => loss) ? "lost" : unread ? "unknown" : "arrived";
  return { queue, verdict, exchange, routes, refusals: [], warnings: [...warnings, ...session.warnings] };
}

/** Over AMQP, since the management API's counts are seconds old. */
async function survey(
  session: BrokerSession,
  { targets, routes }: ProbePlan,
): Promise<{ refusals: string[]; depths: Map<string, number> }> {
  const refusals: string[] = [];
  const depths = new Map<string, number>();
  for (const target of targets) {
    const counts = await session.counts(target.name);
    const obstacle = obstacleNow(target, counts, routes.filter(({ queues }) => queues.includes(target.name)).length);
    if (obstacle) refusals.push(obstacle);
    depths.set(target.name, counts.ready);
  }
  return { refusals, depths };
}

async function checkPermitted(
  { reader }: BrokerSession,
  plan: ProbePlan,
  exchange: string,
  twin: string,
): Promise<void> {
  const accesses = [
    ...["amq.default", exchange || "amq.default"].map((write) => ({ write, read: twin })),
    ...plan.targets.map(({ name }) => ({ write: "amq.default", read: name })),
  ];
  let refusal = await refusalToDeclareQueue(reader, twin);
  for (const access of accesses) refusal ??= await refusalToAccess(reader, access);
  if (refusal === undefined) return;
  throw new LazaretError(
    "ACCESS_REFUSED",
    `Nothing was sent: ${refusal}. A probe of "${plan.queue}" needs configure and read on lazaret.probe.*, write on ` +
      "amq.default and the dead-letter exchange, and read on the DLQ.",
  );
}

function removal(dlq: string, id: string): string {
  return `If a probe is left in "${dlq}", remove it with: lazaret discard --search ${id} -- ${shellWord(dlq)}`;
}
