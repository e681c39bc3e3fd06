import type { Change } from "../../audit/change.js";
import { hasCode, LazaretError } from "../../errors.js";
import { HIGHEST_DELIVERY_LIMIT } from "../../topology/definition.js";
import { exactKey } from "../../topology/model/key.js";
import type { Model } from "../../topology/model/model.js";
import type { ModelQueue } from "../../topology/model/queue.js";
import { type DeathOutcome, reasonsOf, traceDeadLetter } from "../../topology/model/trace.js";
import { deadLetterExchangeOf, deadLetterQueueOf } from "../../topology/names.js";
import { asBytes, compilePattern } from "../../topology/policy-pattern.js";
import { checkDeclarableName, refuse } from "../../topology/validation.js";
import { describeLoss, hazardsOf, lookingDestroys } from "./hazards.js";
import { consequencesOf, PolicyDrafts, strategyFor } from "./policies.js";

export interface QueuePlan {
  queue: string;
  /** `skipped`: it needs no DLQ. `blocked`: it may lose messages, and a policy cannot safely put that right. */
  action: "protect" | "make-safe" | "none" | "skipped" | "blocked";
  /** A sentence. */
  reason: string;
  /** In the order in which they are safe to make: the policy that starts the dead-lettering comes last. */
  changes: Change[];
  notes: string[];
}

export interface ProtectPlan {
  vhost: string;
  queues: QueuePlan[];
}

export interface ProtectRequest {
  target: { queue: string } | { pattern: string };
  /** Use at-least-once dead-lettering even if that changes what the queue does when it is full. */
  atLeastOnce?: boolean;
}

type Decision = Pick<QueuePlan, "action" | "reason"> & Partial<QueuePlan>;

/** The same arguments as the DLQ of a `defineQueue` has, so that `apply` can adopt the DLQ later. */
const DLQ_ARGUMENTS = { "x-queue-type": "quorum", "x-delivery-limit": HIGHEST_DELIVERY_LIMIT };

/** What would give the chosen queues a DLQ that is safe to look at. Throws NOT_FOUND or INVALID_INPUT for the target. */
export function planProtection(model: Model, request: ProtectRequest): ProtectPlan {
  const { target } = request;
  const queues = "queue" in target ? [model.queue(target.queue)] : matching(model, target.pattern);
  const planner = new Planner(model, request);
  return { vhost: model.snapshot.vhost, queues: queues.map((queue) => planner.plan(queue)) };
}

export function changesOf({ queues }: ProtectPlan): Change[] {
  return queues.flatMap(({ changes }) => changes);
}

function matching({ queues, snapshot }: Model, pattern: string): ModelQueue[] {
  if (pattern === "") refuse('The value of the option "pattern" is empty. For every queue, give ".*".');
  const compiled =
    compilePattern(asBytes(pattern)) ??
    refuse(`The value of the option "pattern", ${pattern}, is not a regular expression.`);
  const found = [...queues.values()].filter(({ name }) => compiled.test(asBytes(name)));
  if (found.length > 0) return found.sort((a, b) => a.name.localeCompare(b.name));
  throw new LazaretError("NOT_FOUND", `No queue in vhost "${snapshot.vhost}" matches ${pattern}. Check both.`);
}

class Planner {
  readonly #model: Model;
  readonly #request: ProtectRequest;
  readonly #drafts: PolicyDrafts;
  /** The DLQs that were already planned for, so that a shared one is changed only once. */
  readonly #seenDlqs = new Set<string>();

  constructor(model: Model, request: ProtectRequest) {
    this.#model = model;
    this.#request = request;
    this.#drafts = new PolicyDrafts(model.snapshot);
  }

  plan(queue: ModelQueue): QueuePlan {
    try {
      const { action, reason, changes = [], notes = [] } = this.#decide(queue);
      return { queue: queue.name, action, reason, changes, notes };
    } catch (error) {
      if (!hasCode(error, "INVALID_INPUT")) throw error;
      return { queue: queue.name, action: "blocked", reason: error.message, changes: [], notes: [] };
    }
  }

  #decide(queue: ModelQueue): Decision {
    const named = "queue" in this.#request.target;
    const role = this.#model.role(queue.name);
    const skip = (reason: string): Decision => ({ action: "skipped", reason });
    if (queue.type === "stream") return skip("It is a stream, which never dead-letters.");
    if (queue.exclusive) return skip("It is exclusive, and goes with its connection.");
    if (role === "wait") return skip("It is a wait queue, whose dead letters are on their way to a work queue.");
    if (role === "suspect") return skip("It holds the suspects of another queue, and shares that one's DLQ.");
    if (role === "temporary" && !named) return skip("It is a temporary or reply queue. Name it to protect it.");
    if (role === "dead-letter") {
      return named ? this.#decideDlq(queue) : skip("It is a DLQ. Name it to make it safe to look at.");
    }

    const fates = reasonsOf(queue).map((reason) => traceDeadLetter(this.#model, queue.name, reason));
    const [loss] = fates.flatMap(({ losses }) => losses);
    if (!loss) return this.#leaveAlone(fates);
    const fault = `Dead letters get nowhere: ${describeLoss(loss)}.`;
    if (fates.some(({ queues, maybe, via }) => queues.length + maybe.length + via.length > 0)) {
      refuse(`${fault} Part of its route is in use, and a new one would cut that off. Mend the route itself.`);
    }
    if ("x-dead-letter-exchange" in queue.arguments) {
      refuse(
        `${fault} Its argument x-dead-letter-exchange overrides any policy. Declare what is missing and bind a DLQ ` +
          "there, or recreate the queue without that argument and protect it again.",
      );
    }
    return this.#protect(queue, loss.exit ? [`Its present route is replaced: ${describeLoss(loss)}.`] : []);
  }

  #decideDlq(dlq: ModelQueue): Decision {
    const { after, ...work } = this.#makeSafe(dlq);
    if (lookingDestroys(after)) return { action: "blocked", reason: "No policy makes it safe to look at.", ...work };
    if (work.changes.length === 0) return { action: "none", reason: "It is a DLQ, and safe to look at.", ...work };
    return { action: "make-safe", reason: "It is a DLQ in which every look uses up a delivery.", ...work };
  }

  #leaveAlone(fates: DeathOutcome[]): Decision {
    const doubt = fates.find(({ verdict }) => verdict === "unknown")?.doubt;
    if (doubt) refuse(`Cannot tell where its dead letters go: ${doubt}. Its route is left alone. Try "lazaret probe".`);
    const targets = [...new Set(fates.flatMap(({ queues, maybe }) => [...queues, ...maybe]))];
    const work = targets
      .filter((name) => this.#model.role(name) === "dead-letter")
      .map((name) => this.#makeSafe(this.#model.queue(name)));
    const changes = work.flatMap((one) => one.changes);
    const reason =
      fates[0]?.verdict === "retried"
        ? "Its dead letters come back to it for a retry, which a DLQ in their place would end."
        : `It already dead-letters to ${targets.map((name) => `"${name}"`).join(", ")}.`;
    const why = changes.length > 0 ? " Every look there uses up a delivery." : "";
    const notes = work.flatMap((one) => one.notes);
    return { action: changes.length > 0 ? "make-safe" : "none", reason: reason + why, changes, notes };
  }

  #protect(queue: ModelQueue, notes: string[]): Decision {
    const dlx = checkDeclarableName(deadLetterExchangeOf(queue.name), "The name of its dead-letter exchange");
    const dlq = deadLetterQueueOf({ name: queue.name, deadLetter: {} });
    const route = { "dead-letter-exchange": dlx, "dead-letter-routing-key": queue.name };
    const strategy = strategyFor(queue, this.#request.atLeastOnce ?? false);
    const { change, after } = this.#drafts.takeOver(queue, { ...route, ...strategy });
    const wiring = this.#wire(dlx, dlq, queue.name);
    const target = this.#provide(dlq);
    const { displaces } = change;
    const copied = displaces === null ? [] : [`Later changes to policy "${displaces}" will not reach it.`];
    return {
      action: "protect",
      reason: `Its dead letters will go to "${dlq}".`,
      changes: [...target.changes, ...wiring, change],
      notes: [...notes, ...copied, ...consequencesOf(queue, after), ...target.notes],
    };
  }

  #wire(dlx: string, dlq: string, routingKey: string): Change[] {
    const binding: Change = { kind: "binding", exchange: dlx, queue: dlq, routingKey };
    const { router } = this.#model;
    const exchange = router.exchange(dlx);
    if (!exchange) return [{ kind: "exchange", name: dlx }, binding];
    const { queues, doubt } = router.route(dlx, exactKey(routingKey));
    if (doubt || queues.some((name) => name !== dlq) || !["direct", "topic", "fanout"].includes(exchange.type)) {
      refuse(`Exchange "${dlx}" exists, and would not lead to "${dlq}" alone. Unbind its other queues, or delete it.`);
    }
    return queues.length > 0 ? [] : [binding];
  }

  #provide(name: string): Pick<QueuePlan, "changes" | "notes"> {
    const existing = this.#model.queues.get(name);
    if (existing) {
      const lasts = existing.durable && !existing.autoDelete && !existing.exclusive && existing.type !== "stream";
      if (!lasts) refuse(`Queue "${name}" exists, and is transient, auto-delete or a stream. Delete it first.`);
      if (this.#model.role(name) !== "dead-letter") refuse(`Queue "${name}" exists, and passes its messages on.`);
      const { changes, notes } = this.#makeSafe(existing);
      const consumed = existing.counts.consumers ? [`"${name}" has consumers, which will get the dead letters.`] : [];
      return { changes, notes: [...notes, ...consumed] };
    }
    const flags = { durable: true, autoDelete: false, exclusive: false };
    const dlq = this.#drafts.resolve({ name, type: "quorum", ...flags, arguments: DLQ_ARGUMENTS, counts: {} });
    const exemption = this.#drafts.exempt(dlq);
    // The exempting policy comes first, so that an interrupted run leaves no DLQ under a policy that limits it.
    const changes: Change[] = [
      ...(exemption ? [exemption.change] : []),
      { kind: "queue", name, arguments: DLQ_ARGUMENTS },
    ];
    return { changes, notes: hazardsOf(exemption?.after ?? dlq) };
  }

  /** Raises the DLQ's delivery limit if need be. Its TTL and length limit may be intended, so they only get a note. */
  #makeSafe(dlq: ModelQueue): Pick<QueuePlan, "changes" | "notes"> & { after: ModelQueue } {
    if (this.#seenDlqs.has(dlq.name)) return { changes: [], notes: [], after: dlq };
    const draft = lookingDestroys(dlq) ? this.#drafts.raiseDeliveryLimit(dlq) : undefined;
    this.#seenDlqs.add(dlq.name);
    const after = draft?.after ?? dlq;
    return { changes: draft ? [draft.change] : [], notes: hazardsOf(after), after };
  }
}
