import type { ApiAudit } from "../../src/server/schemas/audit";

export type Routes = ApiAudit["graph"];
type Edge = Routes["edges"][number];

/** For an edge into an exchange, those by which its messages leave: the ones with the same key. */
function exitsIn({ edges }: Routes): (edge: Edge) => Edge[] {
  const exits = new Map<string, Edge[]>();
  for (const edge of edges) {
    const key = `${edge.from} ${edge.label}`;
    exits.set(key, [...(exits.get(key) ?? []), edge]);
  }
  return ({ to, label }) => exits.get(`${to} ${label}`) ?? [];
}

/** Draws a route through the default exchange as one edge. That exchange would tie unrelated queues together. */
export function withoutDefaultExchange(routes: Routes): Routes {
  const hub = routes.nodes.find(({ kind, name }) => kind === "exchange" && name === "");
  if (!hub) return routes;
  const exitsOf = exitsIn(routes);
  const direct = (edge: Edge): Edge[] =>
    exitsOf(edge).map((exit) => ({
      ...exit,
      from: edge.from,
      status: edge.status === "ok" ? exit.status : edge.status,
    }));
  return {
    nodes: routes.nodes.filter((node) => node !== hub),
    edges: routes.edges.flatMap((edge) => (edge.from === hub.id ? [] : edge.to === hub.id ? direct(edge) : edge)),
  };
}

/** Whether a queue's name holds what was typed, in any letter case. */
export function isSought(name: string, sought: string): boolean {
  return name.toLowerCase().includes(sought.trim().toLowerCase());
}

/** The routes that lead straight into the queues whose names hold `sought`, and all that lead on from them. */
export function around(routes: Routes, sought: string): Routes {
  const { nodes, edges } = routes;
  const exchanges = new Set(nodes.filter(({ kind }) => kind === "exchange").map(({ id }) => id));
  const found = new Set(
    nodes.filter(({ kind, name }) => kind === "queue" && isSought(name, sought)).map(({ id }) => id),
  );
  const exitsOf = exitsIn(routes);
  const hops = edges
    .filter(({ from }) => !exchanges.has(from))
    .flatMap((first) => (exchanges.has(first.to) ? exitsOf(first) : [first]).map((last) => ({ first, last })));

  const reached = new Set(found);
  for (const id of reached) for (const { first, last } of hops) if (first.from === id) reached.add(last.to);
  const kept = new Set(
    hops
      .filter(({ first, last }) => reached.has(first.from) || found.has(last.to))
      .flatMap(({ first, last }) => [first, last]),
  );
  const shown = new Set([...found, ...[...kept].flatMap(({ from, to }) => [from, to])]);
  return { nodes: nodes.filter(({ id }) => shown.has(id)), edges: [...kept] };
}

/** The routes that hang together, each set by itself, those that lose messages first and lone queues last. */
export function partsOf({ nodes, edges }: Routes): Routes[] {
  const partOf = new Map(nodes.map((node): [string, Routes] => [node.id, { nodes: [node], edges: [] }]));
  for (const edge of edges) {
    const [kept, joined] = [partOf.get(edge.to), partOf.get(edge.from)];
    if (!kept || !joined) continue;
    kept.edges.push(edge);
    if (kept === joined) continue;
    kept.nodes.push(...joined.nodes);
    kept.edges.push(...joined.edges);
    for (const { id } of joined.nodes) partOf.set(id, kept);
  }
  const loses = (part: Routes): number => Number(part.edges.some(({ status }) => status === "loses"));
  const isAlone = (part: Routes): number => Number(part.edges.length === 0);
  return [...new Set(partOf.values())].sort((a, b) => loses(b) - loses(a) || isAlone(a) - isAlone(b));
}
