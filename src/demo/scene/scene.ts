import { Connection } from "../../amqp/connection.js";
import { declareTopology } from "../../amqp/declare.js";
import { messageOf } from "../../errors.js";
import { mergeTopologies } from "../../topology/plan.js";
import { type ConsoleOptions, withConsole } from "../console.js";
import type { Narration, Stage } from "../stage.js";
import { analytics } from "./analytics.js";
import { bookkeeping } from "./bookkeeping.js";
import { Crew } from "./crew.js";
import type { Department } from "./department.js";
import { emails } from "./emails.js";
import { orders } from "./orders.js";
import { payments } from "./payments.js";
import { shipments } from "./shipments.js";
import { stock } from "./stock.js";
import { keepTrafficFlowing } from "./traffic.js";

/** A new department is one file in `scene/` and one entry here. */
const DEPARTMENTS = [payments, shipments, bookkeeping, stock, emails, analytics];
/** An outage would otherwise be reported at every beat. */
const WARN_EVERY_MS = 60_000;

/** After the story, runs a small shop and the service over it until the signal aborts. `onOpen` gets the sign-in link. */
export async function keepShopOpen(
  stage: Stage,
  { say, signal }: Narration,
  options: ConsoleOptions & { onOpen(link: string): void },
): Promise<void> {
  const departments = [orders(stage, stage.queue), ...DEPARTMENTS.map((department) => department(stage))];
  let warnedAt = Number.NEGATIVE_INFINITY;
  const warn = (error: unknown): void => {
    if (signal.aborted || performance.now() - warnedAt < WARN_EVERY_MS) return;
    warnedAt = performance.now();
    say(`Warning: ${messageOf(error)}`);
  };

  await declare(stage, departments);
  if (signal.aborted) return;
  const crew = await Crew.connect(stage.broker, warn);
  try {
    await Promise.all(departments.map(({ open }) => open(crew)));
    await Promise.all(departments.flatMap(({ backlog }) => backlog()).map((message) => crew.client.publish(message)));
    if (signal.aborted) return;
    const dlqs = departments.flatMap(({ dlq }) => dlq ?? []);
    await withConsole(stage, dlqs, { ...options, onProblem: warn }, (link) => {
      if (!signal.aborted) options.onOpen(link);
      return keepTrafficFlowing(crew, departments, signal, warn);
    });
  } finally {
    await crew.close();
  }
}

async function declare({ broker: { url, tls }, declared }: Stage, departments: readonly Department[]): Promise<void> {
  const topology = mergeTopologies(departments.map((department) => department.topology));
  declared.queues.push(...topology.queues.map(({ name }) => name));
  declared.exchanges.push(...topology.exchanges.map(({ name }) => name));
  const connection = await Connection.open(url, { name: "lazaret demo (declaring)", tls });
  try {
    await declareTopology(connection, topology);
  } finally {
    await connection.close();
  }
}
