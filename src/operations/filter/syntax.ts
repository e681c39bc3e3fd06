/** A node of a parsed CEL expression. `args` holds its children, names and values, in a shape that depends on `op`. */
export interface Node {
  op: string;
  args: unknown;
  end: number;
}

export function childrenOf({ op, args }: Node): Node[] {
  if (op === "value") return [];
  return [args].flat(3).filter((arg): arg is Node => typeof arg === "object" && arg !== null);
}

/** The node and all below it. */
export function descendants(node: Node): Node[] {
  return [node, ...childrenOf(node).flatMap(descendants)];
}

/** Whether it is `receiver.name(…)` with one of these names. */
export function isCall({ op, args }: Node, names: readonly string[]): boolean {
  return op === "rcall" && names.includes((args as [string])[0]);
}

/** `["body", "a", "b"]` for `body.a["b"]`, and `undefined` for any other kind of expression. */
export function pathOf({ op, args }: Node): string[] | undefined {
  if (op === "id") return [String(args)];
  if (op !== "." && op !== "[]") return undefined;
  const [parent, step] = args as [Node, string | Node];
  const key = typeof step === "string" ? step : step.op === "value" ? step.args : undefined;
  const path = pathOf(parent);
  return path && typeof key === "string" ? [...path, key] : undefined;
}
