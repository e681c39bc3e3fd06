import { randomUUID } from "node:crypto";
import { refusalToAccess, refusalToDeclareQueue } from "../../amqp/permissions.js";
import { LazaretError } from "../../errors.js";
import { Examined } from "../../message/examined.js";
import { NO_FORMATS } from "../../message/formats.js";
import { directTo, type WireMessage } from "../../message/message.js";
import { Properties } from "../../message/properties.js";
import { shellWord } from "../../message/shell-word.js";
import { select } from "../../operations/select.js";
import { QueueStore } from "../../operations/store/queue.js";
import { type BrokerAccess, BrokerSession } from "../../queue/session.js";
import type { Letter } from "../../queue/source.js";
import { pause } from "../../waiting.js";
import { obstacleNow, type ProbePlan, type ProbeRoute } from "./plan.js";

const PROBE_TYPE = "lazaret.probe";
const POLL_MS = 25;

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

interface ProbeControls {
  /** How long a probe may take to arrive. */
  waitMs: number;
  /** Asks for the go-ahead, after every safety check has passed. `id` is in every probe's body. */
  approve(preview: { id: string; depths: ReadonlyMap<string, number> }): Promise<boolean>;
  /** Prevents sending. Probes that are under way are still taken back. */
  signal?: AbortSignal;
  onProgress?(progress: { done: number; total: number }): void;
}

/** Sends the planned probes and removes them again. It never touches the queue itself, and only peeks at a DLQ. */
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
    const first = await checkTargets(session, plan);
    if (first.refusals.length > 0 || !(await controls.approve({ id, depths: first.depths }))) {
      return unsent(first.refusals);
    }
    // Checks again, since the approval may have taken long.
    const { refusals, depths } = await checkTargets(session, plan);
    if (refusals.length > 0) return unsent(refusals);
    controls.signal?.throwIfAborted();
    // Asked now, since an abort cancels management calls and must not keep a probe from being taken back.
    for (const dlq of depths.keys()) await session.inspector.queue(dlq);
    try {
      return await sendAndRetrieve(session, { ...plan, exchange }, { id, depths }, controls);
    } catch (error) {
      if (!(error instanceof LazaretError)) throw error;
      const advice = [...depths.keys()].map((dlq) => removalAdvice(dlq, id)).join(" ");
      throw new LazaretError(error.code, `${error.message} ${advice}`, { cause: error });
    }
  });
}

async function sendAndRetrieve(
  session: BrokerSession,
  { queue, exchange, ...plan }: ProbePlan & { exchange: string },
  { id, depths }: { id: string; depths: ReadonlyMap<string, number> },
  { waitMs, onProgress }: ProbeControls,
): Promise<ProbeReport> {
  const probes = plan.routes.map((route, index) => ({
    name: probeName(id, index),
    route: { ...route, sent: route.queues.length > 0, foundIn: [] as string[] },
  }));
  for (const { name, route } of probes)
    if (route.sent) await rejectInTemporaryQueue(session, name, exchange, route.routingKey);

  const deadline = performance.now() + waitMs;
  const warnings = [...plan.warnings];
  let [missing, unread] = [false, false];
  for (const [dlq, depthBefore] of depths) {
    const due = probes.filter(({ route }) => route.queues.includes(dlq));
    const search = { dlq, probes: due.map(({ name }) => name), depthBefore, deadline };
    const { found, shortfall } = await retrieve(session, search, onProgress);
    for (const { name, route } of due) if (found.has(name)) route.foundIn.push(dlq);
    if (found.size === due.length) continue;
    missing ||= shortfall === undefined;
    unread ||= shortfall !== undefined;
    warnings.push(`${shortfall ?? `"${dlq}" may be full, expiring its messages, or slow.`} ${removalAdvice(dlq, id)}`);
  }
  session.checkConnected();
  const routes = probes.map(({ route }) => route);
  const verdict = missing || routes.some(({ loss }) => loss) ? "lost" : unread ? "unknown" : "arrived";
  return { queue, verdict, exchange, routes, refusals: [], warnings: [...warnings, ...session.warnings] };
}

/** Reads each DLQ's depth and checks it, over AMQP, since the management API's counts are seconds old. */
async function checkTargets(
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
  temporaryQueue: string,
): Promise<void> {
  const accesses = [
    ...["amq.default", exchange || "amq.default"].map((write) => ({ write, read: temporaryQueue })),
    ...plan.targets.map(({ name }) => ({ write: "amq.default", read: name })),
  ];
  let refusal = await refusalToDeclareQueue(reader, temporaryQueue);
  for (const access of accesses) refusal ??= await refusalToAccess(reader, access);
  if (refusal === undefined) return;
  throw new LazaretError(
    "ACCESS_REFUSED",
    `Nothing was sent: ${refusal}. A probe of "${plan.queue}" needs configure and read on lazaret.probe.*, write on ` +
      "amq.default and the dead-letter exchange, and read on the DLQ.",
  );
}

function removalAdvice(dlq: string, id: string): string {
  return `If a probe is left in "${dlq}", remove it with: lazaret discard --search ${id} -- ${shellWord(dlq)}`;
}

/** The id of a probe message, and the name of the temporary queue in which it is rejected. */
function probeName(runId: string, index: number): string {
  return `${PROBE_TYPE}.${runId}.${index}`;
}

/**
 * Rejects a probe in a temporary queue that dead-letters to `exchange` with `routingKey`. That queue is exclusive, so
 * it is deleted with the connection however the process ends. It sets the routing key even if the real queue does not,
 * because a policy that matches the temporary queue cannot override an argument.
 */
async function rejectInTemporaryQueue(
  session: BrokerSession,
  name: string,
  exchange: string,
  routingKey: string,
): Promise<void> {
  const args = {
    "x-queue-type": "classic",
    "x-dead-letter-exchange": exchange,
    "x-dead-letter-routing-key": routingKey,
    "x-overflow": "drop-head",
  };
  const values = { type: PROBE_TYPE, messageId: name, deliveryMode: 2, contentType: "text/plain" };
  const probe: WireMessage = {
    ...directTo(name),
    properties: Properties.empty.with(values),
    body: Buffer.from(`${name}: a test of the dead-letter route by "lazaret probe". It is safe to discard.`),
  };
  await session.reader.withChannel(async (channel) => {
    await channel.declareQueue(name, args, { durable: false, exclusive: true });
    await session.publisher.publish({ ...directTo(name), form: () => probe });
    // A policy's TTL or length limit may have dead-lettered it already, by the same route.
    (await channel.get(name))?.reject();
    await channel.sync();
  });
}

/**
 * Removes the probes with these names from a DLQ, and returns the names of those found. `shortfall` says why the DLQ
 * could not be read to its end. A probe that has not arrived by `deadline`, a `performance.now()`, counts as lost.
 */
async function retrieve(
  session: BrokerSession,
  { dlq, probes, depthBefore, deadline }: { dlq: string; probes: string[]; depthBefore: number; deadline: number },
  onProgress: ProbeControls["onProgress"],
): Promise<{ found: Set<string>; shortfall: string | undefined }> {
  // A scan is a delivery of every message in the DLQ, so wait until the depth suggests that the probes have arrived.
  while ((await session.counts(dlq)).ready < depthBefore + probes.length && performance.now() < deadline) {
    await pause(POLL_MS);
  }
  const found = new Set<string>();
  const nameOf = ({ properties }: Letter): string => properties.get("messageId") ?? "";
  const isProbe = (letter: Letter): boolean =>
    letter.properties.get("type") === PROBE_TYPE && probes.includes(nameOf(letter));
  const match = (letter: Letter): Examined | undefined =>
    isProbe(letter) ? new Examined(letter, dlq, NO_FORMATS) : undefined;
  const scanOnce = async (): Promise<string | undefined> => {
    const filter = { match, limit: probes.length - found.size };
    const { stopped } = await select(
      new QueueStore(session, dlq),
      filter,
      { onProgress, checksHeld: false },
      (batch) => {
        for (const { letter } of batch) if (letter.ack()) found.add(nameOf(letter));
      },
    );
    return stopped ?? undefined;
  };
  const early = performance.now() < deadline;
  let shortfall = await scanOnce();
  if (early && found.size < probes.length) {
    // A real dead letter may have raised the depth, so wait for the deadline and scan again.
    await pause(Math.max(0, deadline - performance.now()));
    shortfall = await scanOnce();
  }
  return { found, shortfall };
}
