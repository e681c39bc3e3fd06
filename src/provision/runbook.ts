import { type ListedDlq, listDlqs } from "../operations/list.js";
import type { Model } from "../topology/model/model.js";
import type { ModelQueue } from "../topology/model/queue.js";
import { type DeathOutcome, type Loss, reasonsOf, traceDeadLetter } from "../topology/model/trace.js";
import { lookingDestroys } from "./protect/hazards.js";

export interface RunbookQueue {
  name: string;
  type: string;
  /** What becomes of a rejected message. */
  verdict: DeathOutcome["verdict"];
  /** The other queues in which its failures come to rest, and those in which they may. */
  destinations: string[];
  possibleDestinations: string[];
  /** The wait queues on the way. */
  via: string[];
  /** A DLQ that no route leads to, where by its name the consumer parks failures itself. */
  parksIn: string | null;
  /** One way in which a dead letter gets nowhere, whatever it died of. */
  loss: Loss | null;
}

export interface RunbookDlq extends ListedDlq {
  /** The look at which another tool destroys a message, where that is within reach. */
  fatalLook: number | null;
  messageTtlMs: number | null;
  maxLength: number | null;
}

/** What a runbook says of one vhost. Both lists are in order of name, so that two runbooks compare well. */
export interface RunbookVhost {
  vhost: string;
  brokerVersion: string;
  queues: RunbookQueue[];
  dlqs: RunbookDlq[];
  /** The queues that have no failures of their own. Temporary ones are left out, since their names change. */
  others: { name: string; role: string }[];
}

export function runbookOf(model: Model): RunbookVhost {
  const { vhost, brokerVersion } = model.snapshot;
  const byName = (a: { name: string }, b: { name: string }): number => a.name.localeCompare(b.name);
  const queues = model.withRole("work").map((queue) => describeQueue(model, queue));
  const dlqs = listDlqs([model]).map((dlq) => describeDlq(dlq, model.queue(dlq.name)));
  const others = (["wait", "suspect", "stream"] as const).flatMap((role) =>
    model.withRole(role).map(({ name }) => ({ name, role })),
  );
  return { vhost, brokerVersion, queues: queues.sort(byName), dlqs: dlqs.sort(byName), others: others.sort(byName) };
}

function describeQueue(model: Model, queue: ModelQueue): RunbookQueue {
  const { name, type } = queue;
  const { verdict, queues, maybe, via } = traceDeadLetter(model, name, "rejected");
  const [loss = null] = reasonsOf(queue).flatMap((reason) => traceDeadLetter(model, name, reason).losses);
  const named = model.dlqNamedAfter(name);
  return {
    name,
    type,
    verdict,
    via,
    loss,
    destinations: queues.filter((other) => other !== name),
    possibleDestinations: maybe,
    parksIn: named === undefined || queues.includes(named) || maybe.includes(named) ? null : named,
  };
}

function describeDlq(dlq: ListedDlq, queue: ModelQueue): RunbookDlq {
  const { deliveryLimit = 0, messageTtlMs = null, maxLength = null } = queue.settings;
  return { ...dlq, fatalLook: lookingDestroys(queue) ? deliveryLimit + 1 : null, messageTtlMs, maxLength };
}
