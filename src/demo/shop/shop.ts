import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Connection } from "../../amqp/connection.js";
import { declareTopology } from "../../amqp/declare.js";
import { messageOf } from "../../errors.js";
import { configSchema } from "../../server/config/config.js";
import { startService } from "../../server/service.js";
import { mergeTopologies } from "../../topology/plan.js";
import { pause, unlessAborted } from "../../waiting.js";
import { deleteCanaryQueues } from "../canary-queues.js";
import type { DemoControls, DemoEnvironment } from "../environment.js";
import { analytics } from "./analytics.js";
import { bookkeeping } from "./bookkeeping.js";
import { ShopConnections } from "./connections.js";
import { emails } from "./emails.js";
import { invoices } from "./invoices.js";
import { orders } from "./orders.js";
import { payments } from "./payments.js";
import type { ShopService } from "./service.js";
import { shipments } from "./shipments.js";
import { stock } from "./stock.js";

/** A new service is one file in this folder and one entry here. */
const SERVICES = [payments, shipments, bookkeeping, stock, emails, invoices, analytics];
/** Limits the warnings, since an outage would otherwise be reported for every message. */
const WARN_EVERY_MS = 60_000;
const EVERY_MS = 1500;
/** The most messages to let into a watched DLQ. Retention bounds the archive, but nothing else bounds such a queue. */
const MOST_WATCHED = 500;

interface ConsoleOptions {
  /** 0 takes a free one. */
  port: number;
  /** As the user gave it for their own broker. It may hold a password. */
  managementUrl?: string | undefined;
}

/** After the story, runs a small shop and Lazaret's console until the signal aborts. `onOpen` gets the sign-in link. */
export async function keepShopOpen(
  environment: DemoEnvironment,
  { say, signal }: DemoControls,
  options: ConsoleOptions & { onOpen(link: string): void },
): Promise<void> {
  const services = [orders(environment, environment.queue), ...SERVICES.map((service) => service(environment))];
  let warnedAt = Number.NEGATIVE_INFINITY;
  const warn = (error: unknown): void => {
    if (signal.aborted || performance.now() - warnedAt < WARN_EVERY_MS) return;
    warnedAt = performance.now();
    say(`Warning: ${messageOf(error)}`);
  };

  await declare(environment, services);
  if (signal.aborted) return;
  const connections = await ShopConnections.connect(environment.broker, warn);
  try {
    await Promise.all(services.map(({ open }) => open(connections)));
    await Promise.all(
      services.flatMap(({ backlog }) => backlog()).map((message) => connections.client.publish(message)),
    );
    if (signal.aborted) return;
    const dlqs = services.flatMap(({ dlq }) => dlq ?? []);
    await withConsole(environment, dlqs, { ...options, onProblem: warn }, (link) => {
      if (!signal.aborted) options.onOpen(link);
      return keepTrafficFlowing(connections, services, signal, warn);
    });
  } finally {
    await connections.close();
  }
}

async function declare(
  { broker: { url, tls }, declared }: DemoEnvironment,
  services: readonly ShopService[],
): Promise<void> {
  const topology = mergeTopologies(services.map((service) => service.topology));
  declared.queues.push(...topology.queues.map(({ name }) => name));
  declared.exchanges.push(...topology.exchanges.map(({ name }) => name));
  const connection = await Connection.open(url, { name: "lazaret demo (declaring)", tls });
  try {
    await declareTopology(connection, topology);
  } finally {
    await connection.close();
  }
}

/** Sends each service a message every `EVERY_MS`, until `signal` aborts. It skips one whose watched DLQ is full. */
async function keepTrafficFlowing(
  connections: ShopConnections,
  services: readonly ShopService[],
  signal: AbortSignal,
  onProblem: (error: unknown) => void,
): Promise<void> {
  const send = async ({ dlq, traffic }: ShopService, serial: number): Promise<void> => {
    if (dlq && !dlq.archived && (await connections.depthOf(dlq.name)) >= MOST_WATCHED) return;
    await connections.client.publish(traffic(serial));
  };
  for (let serial = 1; !signal.aborted; serial++) {
    const round = Promise.all(services.map((service) => send(service, serial).catch(onProblem)));
    await unlessAborted(signal, round).catch(() => {});
    await pause(EVERY_MS, signal);
  }
}

/** Runs Lazaret's service on loopback while `work` lasts, with an archive that is removed afterwards. */
async function withConsole(
  { broker, prefix, addresses }: DemoEnvironment,
  dlqs: readonly { name: string; archived: boolean }[],
  { port, managementUrl, onProblem }: ConsoleOptions & { onProblem(problem: string): void },
  work: (signInLink: string) => Promise<void>,
): Promise<void> {
  const folder = await mkdtemp(join(tmpdir(), "lazaret-demo-"));
  const remove = (): void => rmSync(folder, { recursive: true, force: true });
  // A second Ctrl-C exits without unwinding.
  process.once("exit", remove);
  try {
    const db = join(folder, "archive.db");
    const token = randomBytes(24).toString("base64url");
    const named = (archived: boolean): string[] =>
      dlqs.filter((dlq) => dlq.archived === archived).map(({ name }) => name);
    const config = configSchema.parse({
      url: broker.url,
      managementUrl: addresses?.managementUrl ?? (managementUrl || undefined),
      vhosts: [{ archive: named(true), watch: named(false) }],
      db,
      retention: { closed: "2h", open: "12h", log: "12h" },
      pollInterval: "2s",
      port,
      tokens: [{ name: "demo", role: "operator", token }],
      logLevel: "error",
      // An alert peeks at its queue, which the demo must not do to the user's own.
      alerts: { rules: { open: { queues: [`${prefix}*`] } }, resolveAfter: "10s", storm: { max: 20 } },
    });
    const log = { write: (line: string): void => onProblem((JSON.parse(line) as { msg: string }).msg) };
    const lazaret = await startService(config, { tls: broker.tls, log });
    try {
      await work(`${lazaret.url}/#/sign-in?token=${token}`);
    } finally {
      await lazaret.close();
      // A private broker is removed as a whole, so it needs no cleaning up.
      if (!addresses) await deleteCanaryQueues(broker, db);
    }
  } finally {
    process.off("exit", remove);
    remove();
  }
}
