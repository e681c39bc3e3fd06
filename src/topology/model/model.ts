import { LazaretError } from "../../errors.js";
import { namedAsRouteTarget, sourceQueueOf } from "./naming.js";
import type { ModelQueue } from "./queue.js";
import { assignRoles, type QueueRole, suspectedFor } from "./roles.js";
import { DeadLetterRoutes } from "./routes.js";
import type { Snapshot } from "./snapshot.js";

/** One vhost: each queue's settings, role and dead-letter routes. `traceDeadLetter` and `graphOf` work on it. */
export class Model extends DeadLetterRoutes {
  readonly #roles: Map<string, QueueRole>;
  readonly #namedDlqs = new Map<string, string>();

  constructor(snapshot: Snapshot) {
    super(snapshot);
    this.#roles = assignRoles(this);
    for (const { name } of this.withRole("dead-letter")) {
      const source = sourceQueueOf(name);
      if (source === undefined) continue;
      // "pay.dlq" goes before "pay.quarantine", in whichever order they are listed.
      const earlier = this.#namedDlqs.get(source);
      if (earlier === undefined || (namedAsRouteTarget(name) && !namedAsRouteTarget(earlier))) {
        this.#namedDlqs.set(source, name);
      }
    }
  }

  /** Throws NOT_FOUND. `queues` has the same without throwing. */
  queue(name: string): ModelQueue {
    const queue = this.queues.get(name);
    if (queue) return queue;
    const { vhost } = this.snapshot;
    throw new LazaretError(
      "NOT_FOUND",
      `There is no queue "${name}" in vhost "${vhost}". Check the name and the vhost.`,
    );
  }

  role(name: string): QueueRole | undefined {
    return this.#roles.get(name);
  }

  withRole(role: QueueRole): ModelQueue[] {
    return [...this.queues.values()].filter(({ name }) => this.role(name) === role);
  }

  /** The queue that a death in `queue` counts against: itself, or for a suspect queue its work queue. */
  ownerOf(queue: ModelQueue): string {
    return suspectedFor(this, queue) ?? queue.name;
  }

  /** A DLQ that is named after the queue, where a consumer may park messages without any route. */
  dlqNamedAfter(queue: string): string | undefined {
    return this.#namedDlqs.get(queue);
  }
}
