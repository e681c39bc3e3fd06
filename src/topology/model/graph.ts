import type { Key } from "./key.js";
import type { Model } from "./model.js";
import { type ModelQueue, routeDoubtOf } from "./queue.js";
import type { QueueRole } from "./roles.js";
import type { Routing } from "./router.js";
import { cyclesOf, type Loss, traceDeadLetter } from "./trace.js";

/** A vhost's dead-letter routes as JSON. Names and labels are untrusted text; ids are letters and digits. */
export interface Graph {
  vhost: string;
  nodes: GraphNode[];
  edges: GraphEdge[];
}

export type GraphNode =
  | { id: string; kind: "queue"; name: string; role: QueueRole; type: string; messages: number | null }
  /** The default exchange has the empty name. `type` is null for one that does not exist. */
  | { id: string; kind: "exchange"; name: string; type: string | null }
  /** Where a route ends without a queue. `name` says why, in a few words. */
  | { id: string; kind: "loss" | "unknown"; name: string };

export interface GraphEdge {
  from: string;
  to: string;
  /** The routing key or its pattern. Empty where no key matters. */
  label: string;
  /** `loses`: a message that dies on this route can be dropped, or held for good. */
  status: "ok" | "loses" | "unknown";
}

const ENDINGS: Record<Loss["cause"], string> = {
  "no-dlx": "no dead-letter exchange",
  "missing-dlx": "no such exchange",
  "no-route": "no queue takes it",
  cycle: "dead-letter cycle",
};

/**
 * Each queue leads to its dead-letter exchange, and that to the queues reached, leaving out exchanges in between. A
 * queue that is not shown has no routes, and a route to it ends without a name.
 */
export function graphOf(model: Model, isShown: (queue: string) => boolean = () => true): Graph {
  const nodes = new Map<string, GraphNode>();
  const edges = new Map<string, GraphEdge>();
  const drawn = new Set<Routing>();

  function node(identity: string, make: (id: string) => GraphNode): string {
    const found = nodes.get(identity) ?? make(`n${nodes.size}`);
    nodes.set(identity, found);
    return found.id;
  }
  const queueNode = (name: string): string =>
    node(`queue ${name}`, (id) => {
      const { type, counts } = model.queue(name);
      return { id, kind: "queue", name, role: model.role(name) ?? "work", type, messages: counts.messages ?? null };
    });
  const exchangeNode = (name: string): string =>
    node(`exchange ${name}`, (id) => {
      return { id, kind: "exchange", name, type: name === "" ? "direct" : (model.router.exchange(name)?.type ?? null) };
    });
  function edge(from: string, to: string, label: string, status: GraphEdge["status"]): void {
    edges.set(`${from} ${to} ${label}`, { from, to, label, status });
  }
  const targetNode = (from: string, name: string): string =>
    isShown(name)
      ? queueNode(name)
      : node(`${from} hidden`, (id) => ({ id, kind: "unknown", name: "another team's queue" }));
  function end(from: string, label: string, cause?: Loss["cause"]): void {
    const [kind, name] = cause ? (["loss", ENDINGS[cause]] as const) : (["unknown", "cannot tell"] as const);
    const to = node(`${from} ${name}`, (id) => ({ id, kind, name }));
    edge(from, to, label, cause ? "loses" : "unknown");
  }

  for (const queue of model.queues.values()) {
    if (!isShown(queue.name)) continue;
    const role = model.role(queue.name);
    const exits = model.exits(queue.name);
    if (exits.length === 0 && (role === "stream" || role === "temporary")) continue;
    const from = queueNode(queue.name);
    if (routeDoubtOf(queue) !== undefined) {
      end(from, "");
      continue;
    }
    if (exits.length === 0 && role === "work") end(from, "", "no-dlx");
    const losses = lossesOf(model, queue);
    if (losses.some(({ cause }) => cause === "cycle")) end(from, "", "cycle");
    for (const { exchange, key, route } of exits) {
      const dlx = exchangeNode(exchange);
      const label = ["fanout", "headers"].includes(model.router.exchange(exchange)?.type ?? "") ? "" : labelOf(key);
      const loses = route.delivered === "no" || losses.some(({ path }) => path.length > 1);
      edge(from, dlx, label, loses ? "loses" : route.delivered === "unknown" ? "unknown" : "ok");
      if (drawn.has(route)) continue;
      drawn.add(route);
      for (const name of route.queues) edge(dlx, targetNode(dlx, name), label, "ok");
      for (const name of route.maybe) edge(dlx, targetNode(dlx, name), label, "unknown");
      if (route.delivered === "unknown") end(dlx, label);
      if (route.delivered === "no") end(dlx, label, route.exchanges.length === 0 ? "missing-dlx" : "no-route");
    }
  }
  return { vhost: model.snapshot.vhost, nodes: [...nodes.values()], edges: [...edges.values()] };
}

function lossesOf(model: Model, queue: ModelQueue): Loss[] {
  const cycles = cyclesOf(model, queue).map(({ loss }) => loss);
  if (model.role(queue.name) === "dead-letter") return cycles;
  return [...cycles, ...traceDeadLetter(model, queue.name, "rejected").losses];
}

function labelOf({ text, exact }: Key): string {
  return exact || text !== "#" ? text : "any key";
}
