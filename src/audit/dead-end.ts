import { exactKey } from "../topology/model/key.js";
import type { Model } from "../topology/model/model.js";
import type { ModelQueue } from "../topology/model/queue.js";
import type { Exit } from "../topology/model/routes.js";
import { type Loss, traceDeadLetter } from "../topology/model/trace.js";
import { declareDlq, dlqNameFor, ownDlq, type Remedy } from "./remedy.js";

export type DeadEnd = Loss & { exit: Exit };

/** Looking at more of an exchange's bindings than this would make the audit's time grow with their square. */
export const BINDINGS_EXAMINED = 50;

/** Where the queue's dead letters stop for this cause: at its own exchange, or at that of a wait queue on their way. */
export function deadEndsOf(model: Model, queue: ModelQueue, cause: "missing-dlx" | "no-route"): DeadEnd[] {
  const { losses } = traceDeadLetter(model, queue.name, model.role(queue.name) === "wait" ? "expired" : "rejected");
  return losses.flatMap(({ exit, ...loss }) => (exit && loss.cause === cause ? [{ ...loss, exit }] : []));
}

/**
 * Declares and binds what the route lacks, which works even where arguments fix the route. `ends` share an exchange.
 */
export function completeRoute(model: Model, ends: [DeadEnd, ...DeadEnd[]]): Remedy {
  const [{ exit, path }] = ends;
  const { exchange } = exit;
  const queue = model.queue(path.at(-1) ?? "");
  const waits = model.role(queue.name) === "wait";
  const absent = exchange === "" ? exit.key.text : model.router.exchange(exchange) ? undefined : exchange;
  // The broker lets nobody declare such a name.
  if (absent === "" || absent?.startsWith("amq.")) {
    return waits ? { advice: "Make the wait queue dead-letter to its work queue." } : ownDlq(model, queue);
  }
  if (exchange === "") {
    if (!waits) return declareDlq(model, exit.key.text);
    return { advice: "Declare the queue that the wait queue leads to, or delete the wait queue once it is empty." };
  }

  const target = (waits ? workQueueBefore(model, queue) : undefined) ?? dlqBehind(model, queue, exit);
  const type = model.router.exchange(exchange)?.type;
  const exits = model.exits(queue.name);
  const keepsKey = queue.settings.deadLetterRoutingKey === undefined;
  const keys = [
    ...ends.filter((end) => end.path.at(-1) === queue.name).map((end) => end.exit.key),
    ...exits.filter(({ route }) => route.delivered !== "yes").map(({ key }) => key),
    // Anyone can publish to a queue by its name, whatever its bindings are.
    ...(keepsKey ? [exactKey(queue.name)] : []),
  ];
  const ignoresKey = type === "fanout" || type === "headers";
  // A fixed key also covers bindings that are added later, but would cut off the keys that do reach a queue.
  const unused = !waits && exits.every(({ route }) => route.delivered === "no");
  // No binding of a direct exchange covers a pattern.
  const fixKey = keepsKey && !ignoresKey && (unused || (type === "direct" && keys.some((key) => !key.exact)));
  const bound = fixKey ? [queue.name] : ignoresKey ? [""] : keys.map((key) => key.text);
  return {
    ...declareDlq(model, target),
    ...(type === undefined && { exchanges: [{ name: exchange, type: "topic" }] }),
    bindings: [...new Set(bound)].map((routingKey) => ({ exchange, queue: target, routingKey })),
    ...(fixKey && { settings: { queue, changes: { "dead-letter-routing-key": queue.name } } }),
  };
}

function workQueueBefore(model: Model, wait: ModelQueue): string | undefined {
  const [incoming, ...others] = model.incoming(wait.name);
  return incoming?.from.length === 1 && others.length === 0 ? incoming.from[0]?.name : undefined;
}

/** The DLQ that the route was most likely meant to reach. */
function dlqBehind(model: Model, queue: ModelQueue, { exchange, route }: Exit): string {
  const { type, bindings = [] } = model.router.exchange(exchange) ?? {};
  const unreached = bindings.slice(0, BINDINGS_EXAMINED).filter(({ destination, destinationType, routingKey }) => {
    const isDlq = destinationType === "queue" && model.role(destination) === "dead-letter";
    return isDlq && (routingKey === "#" || bindings.length === 1);
  });
  return (
    route.missing.find(({ kind }) => kind === "queue")?.name ??
    model.dlqNamedAfter(queue.name) ??
    unreached[0]?.destination ??
    // Every queue that shares such an exchange would get a copy in the DLQ of each.
    dlqNameFor(model, type === "fanout" || type === "headers" ? exchange.replace(/^amq\./, "") : queue.name)
  );
}
