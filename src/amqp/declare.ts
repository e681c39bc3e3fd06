import { LazaretError } from "../errors.js";
import { type Conflict, exchangeConflict, queueConflict } from "../topology/conflict.js";
import type { PlannedBinding, PlannedExchange, PlannedQueue, Topology } from "../topology/plan.js";
import { type BrokerError, brokerErrorOf } from "./broker-error.js";
import type { Channel } from "./channel.js";
import type { Connection } from "./connection.js";

export type ObjectState = "missing" | "exists" | "conflict";

/** A topology, compared with the broker. AMQP cannot tell whether a binding exists, so bindings have no state. */
export interface Inspection extends Topology {
  exchanges: (PlannedExchange & { state: ObjectState })[];
  queues: (PlannedQueue & { state: ObjectState })[];
  conflicts: Conflict[];
}

/** What inspecting and declaring need to know of a queue or an exchange. */
interface Declarable {
  label: string;
  check(channel: Channel): Promise<void>;
  declare(channel: Channel): Promise<void>;
  /** Absent when any object of this name will do. */
  explain?(reply: string): Conflict;
}

/** The reply for another connection's exclusive queue. */
const RESOURCE_LOCKED = 405;

/**
 * Finds what is missing and what conflicts, and changes nothing. AMQP compares settings only in a declare, so an
 * object that exists is declared again, which takes the permission to configure it.
 */
export async function inspectTopology(connection: Connection, topology: Topology): Promise<Inspection> {
  const inspection: Inspection = { exchanges: [], queues: [], bindings: topology.bindings, conflicts: [] };
  const stateOf = async (object: Declarable): Promise<ObjectState> => {
    if (!(await exists(connection, object))) return "missing";
    const conflict = object.explain && (await declare(connection, object));
    if (conflict) inspection.conflicts.push(conflict);
    return conflict ? "conflict" : "exists";
  };
  for (const exchange of topology.exchanges) {
    const state = await stateOf(declarableExchange(exchange));
    if (state === "missing" && exchange.name.startsWith("amq.")) {
      throw new LazaretError(
        "NOT_FOUND",
        `Exchange "${exchange.name}" does not exist, and only the broker may declare names that start with "amq.". ` +
          "Check the name in bindings.",
      );
    }
    inspection.exchanges.push({ ...exchange, state });
  }
  for (const queue of topology.queues) {
    inspection.queues.push({ ...queue, state: await stateOf(declarableQueue(queue)) });
  }
  return inspection;
}

/**
 * Creates what is missing. It never changes or deletes anything, and is safe to repeat or to run from several processes.
 * When something exists with other settings, it throws TOPOLOGY_CONFLICT before it creates anything.
 */
export async function declareTopology(connection: Connection, topology: Topology): Promise<void> {
  await declareMissing(connection, await inspectTopology(connection, topology));
}

/** The second half of `declareTopology`, for a caller that has inspected already. */
export async function declareMissing(connection: Connection, inspection: Inspection): Promise<void> {
  refuseConflicts(inspection.conflicts);
  const create = async (object: Declarable): Promise<void> => {
    // Somebody may have declared it since the inspection.
    const conflict = await declare(connection, object);
    if (conflict) refuseConflicts([conflict]);
  };
  for (const exchange of inspection.exchanges) {
    if (exchange.state === "missing") await create(declarableExchange(exchange));
  }
  // A queue can dead-letter from the moment that it exists, so its DLQ is bound first. Its own bindings come last.
  for (const dlqs of [true, false]) {
    const queues = inspection.queues.filter(({ role }) => (role === "dead-letter") === dlqs);
    for (const queue of queues) {
      if (queue.state === "missing") await create(declarableQueue(queue));
    }
    const names = new Set(queues.map(({ name }) => name));
    for (const binding of inspection.bindings) {
      if (names.has(binding.queue)) await bind(connection, binding);
    }
  }
}

function declarableQueue(queue: PlannedQueue): Declarable {
  return {
    label: `queue "${queue.name}"`,
    check: (channel) => channel.checkQueue(queue.name),
    declare: (channel) => channel.declareQueue(queue.name, queue.arguments),
    explain: (reply) => queueConflict(queue, reply),
  };
}

function declarableExchange(exchange: PlannedExchange): Declarable {
  return {
    label: `exchange "${exchange.name}"`,
    check: (channel) => channel.checkExchange(exchange.name),
    declare: (channel) => channel.declareExchange(exchange.name, exchange.type, { arguments: exchange.arguments }),
    explain: exchange.role === "source" ? undefined : (reply) => exchangeConflict(exchange, reply),
  };
}

async function exists(connection: Connection, object: Declarable): Promise<boolean> {
  const error = await brokerErrorOf(() => connection.withChannel(object.check));
  if (!error || isConflict(error)) return true;
  if (error.code === "NOT_FOUND") return false;
  throw refusal(error, `look up ${object.label}`);
}

async function declare(connection: Connection, object: Declarable): Promise<Conflict | undefined> {
  const error = await brokerErrorOf(() => connection.withChannel(object.declare));
  if (error && !isConflict(error)) throw refusal(error, `declare ${object.label}`);
  return error && object.explain?.(error.message);
}

async function bind(connection: Connection, binding: PlannedBinding): Promise<void> {
  const { queue, exchange, routingKey, arguments: headers } = binding;
  const request = (channel: Channel): Promise<void> => channel.bind(queue, exchange, routingKey, headers);
  const error = await brokerErrorOf(() => connection.withChannel(request));
  if (error) throw refusal(error, `bind queue "${queue}" to exchange "${exchange}"`);
}

/** Not every 406 is a conflict: a vhost at its limit of queues gives one too. */
function isConflict(error: BrokerError): boolean {
  return error.replyCode === RESOURCE_LOCKED || error.message.includes("inequivalent arg");
}

function refuseConflicts(conflicts: Conflict[]): void {
  if (conflicts.length === 0) return;
  throw new LazaretError("TOPOLOGY_CONFLICT", conflicts.map(({ message }) => message).join("\n"));
}

function refusal(error: BrokerError, action: string): LazaretError {
  const advice =
    error.code === "ACCESS_REFUSED"
      ? 'Give the user that permission, or let another run "lazaret apply" and consume with topology: "existing".'
      : "Declare again once that is put right: what was created so far is kept.";
  return new LazaretError(error.code, `Cannot ${action}: ${error.message}. ${advice}`, { cause: error });
}
