import type { Connection } from "../amqp/connection.js";
import { declareTopology } from "../amqp/declare.js";
import { permissionToLookUp } from "../amqp/permissions.js";
import { hasCode, LazaretError } from "../errors.js";
import type { QueueDefinition } from "../topology/definition.js";
import { planTopology } from "../topology/plan.js";
import { existingPolicy, type Presence, policyOf, queuesOf, type RetryPolicy } from "./policy.js";

/** Makes or checks a consumer's queues: at start, after every kind of loss, and when a move finds one gone. */
export class ConsumerTopology {
  readonly policy: RetryPolicy;
  /** What the consumer cannot promise on this topology. */
  readonly protectionsOff: readonly string[];
  readonly #definition: QueueDefinition;
  /**
   * The queues that the user may not look up. We do not ask again, since each refusal is an error in the broker's log.
   */
  readonly #hidden: readonly string[];
  #repair: Promise<void> | undefined;

  private constructor(definition: QueueDefinition, policy: RetryPolicy, protectionsOff: string[], hidden: string[]) {
    this.#hidden = hidden;
    this.#definition = definition;
    this.policy = policy;
    this.protectionsOff = protectionsOff;
  }

  static async start(
    connection: Connection,
    definition: QueueDefinition,
    mode: "declare" | "existing",
  ): Promise<ConsumerTopology> {
    if (mode === "declare") {
      await declareTopology(connection, planTopology(definition));
      return new ConsumerTopology(definition, policyOf(definition), [], []);
    }
    const queues = [definition.name, ...queuesOf(policyOf(definition))];
    const found = await lookUp(connection, queues);
    const presenceOf = (queue: string): Presence => found.get(queue) ?? "missing";
    const { policy, protectionsOff } = existingPolicy(definition, presenceOf, permissionToLookUp(connection));
    const hidden = queues.filter((queue) => presenceOf(queue) === "hidden");
    return new ConsumerTopology(definition, policy, protectionsOff, hidden);
  }

  /** Declares again what is missing, where we may. Calls that overlap share one run. */
  async repair(connection: Connection): Promise<void> {
    if (!this.policy.declared) return;
    this.#repair ??= declareTopology(connection, planTopology(this.#definition)).finally(() => {
      this.#repair = undefined;
    });
    await this.#repair;
  }

  /**
   * Checks that the queues still exist, repairs the topology if one has gone, and gives the problem to report. Without
   * this check, a deleted DLQ would go unnoticed while the broker dead-letters into nothing.
   */
  async checkTopology(connection: Connection): Promise<LazaretError | undefined> {
    const visible = queuesOf(this.policy).filter((queue) => !this.#hidden.includes(queue));
    const found = await lookUp(connection, visible);
    const gone = visible.find((queue) => found.get(queue) === "missing");
    if (gone === undefined) return undefined;
    await this.repair(connection);
    const { queue, declared } = this.policy;
    const outcome = declared ? "It has been declared again." : "Declare it again: failures are held until then.";
    return new LazaretError("NOT_FOUND", `Queue "${gone}", which "${queue}" needs, was deleted. ${outcome}`);
  }
}

async function lookUp(connection: Connection, queues: readonly string[]): Promise<Map<string, Presence>> {
  const found = new Map<string, Presence>();
  for (const queue of queues) {
    try {
      await connection.withChannel((channel) => channel.checkQueue(queue));
      found.set(queue, "exists");
    } catch (error) {
      if (hasCode(error, "NOT_FOUND")) found.set(queue, "missing");
      else if (hasCode(error, "ACCESS_REFUSED")) found.set(queue, "hidden");
      else throw error;
    }
  }
  return found;
}
