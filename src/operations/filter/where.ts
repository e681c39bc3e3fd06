import { Environment } from "@marcbachmann/cel-js";
import { RE2JS } from "re2js";
import { messageOf } from "../../errors.js";
import { isTable } from "../../message/deaths.js";
import type { Examined } from "../../message/examined.js";
import { UNKNOWN_FAILURE } from "../../message/failure.js";
import { MAX_NESTING } from "../../message/field-value.js";
import { PROPERTY_NAMES } from "../../message/properties.js";
import { Deadline } from "./deadline.js";
import { InvalidFilter } from "./invalid-filter.js";

export const MAX_WHERE_LENGTH = 4000;
/** Each level multiplies the work by the length of a list. */
const MAX_NESTED_LOOPS = 2;
const LOOPS = ["all", "exists", "exists_one", "map", "filter"];
/** CEL's own `matches` backtracks, so one pattern could hang a scan. Calls are renamed to this one, of equal length. */
const LINEAR_MATCHES = "matche_";

/** On a body up to this size, a filter that repeats no work needs no deadline, which costs more than the filter. */
const SMALL_BODY_BYTES = 16_384;

const MAX_ADDITIONS = 6;

const VARIABLES = {
  failure: ({ decoded }) => decoded.failure,
  deaths: ({ decoded }) => decoded.deaths,
  dialect: ({ decoded }) => decoded.dialect,
  replayCount: ({ decoded }) => decoded.replayCount,
  group: ({ group }) => group.id,
  headers: ({ view }) => view.headers,
  properties: ({ view }) => Object.fromEntries(PROPERTY_NAMES.map((name) => [name, view.properties[name] ?? null])),
  exchange: ({ message }) => message.exchange,
  routingKey: ({ message }) => message.routingKey,
  body: (examined) => (examined.json === undefined ? (examined.body.text ?? examined.body.bytes) : examined.json),
  bodySize: ({ body }) => body.bytes.length,
  bodyParses: ({ json }) => json !== undefined,
} satisfies Record<string, (examined: Examined) => unknown>;
type Variable = keyof typeof VARIABLES;

/** Those with fixed fields, in which a typo shows before any message is read. */
const FIELDS: Partial<Record<Variable, readonly string[]>> = {
  failure: Object.keys(UNKNOWN_FAILURE),
  properties: PROPERTY_NAMES,
};

/** What an expression gives for one message, or why it gives nothing. */
type Evaluation = { value: unknown } | { error: string };

/** A compiled CEL expression. */
export class Where {
  /** The fields of `body` and `headers` that it reads, and that no message has had so far. */
  readonly unseen: string[][];
  readonly #variables: Variable[];
  readonly #evaluate: (context: object) => unknown;
  readonly #deadline: Deadline | undefined;
  readonly #repeatsWork: boolean;

  /** Throws INVALID_INPUT for anything that is wrong whatever the messages hold. */
  constructor(source: string, deadlineMs?: number, gives: "verdict" | "value" = "verdict") {
    if (source.length > MAX_WHERE_LENGTH) refuse(`it is longer than ${MAX_WHERE_LENGTH} characters`);
    const patterns = new Map<string, RE2JS>();
    const environment = environmentWith((text, pattern) => patterns.get(pattern)?.test(text) ?? false);
    const { valid, type, error } = environment.check(source);
    if (!valid) refuse(messageOf(error).replace(/\n+/g, "\n"));
    if (gives === "verdict" && type !== "bool" && type !== "dyn") refuse(`it gives a ${type}, and not true or false`);

    const root = environment.parse(source).ast as Node;
    const nodes = descendants(root);
    if (loopDepth(root) > MAX_NESTED_LOOPS) refuse(`it nests more than ${MAX_NESTED_LOOPS} of ${LOOPS.join(", ")}`);
    if (deadlineMs !== undefined && canBalloon(nodes))
      refuse(`the service allows ${MAX_ADDITIONS} of "+" and one join()`);
    let safe = source;
    for (const call of nodes.filter((node) => isCall(node, ["matches"]))) {
      const [, receiver, [pattern]] = call.args as [string, Node, Node[]];
      if (pattern?.op !== "value") refuse("matches() takes a pattern in quotes");
      patterns.set(String(pattern.args), compilePattern(String(pattern.args)));
      const at = source.indexOf("matches", receiver.end);
      safe = safe.slice(0, at) + LINEAR_MATCHES + safe.slice(at + LINEAR_MATCHES.length);
    }
    const compiled = environment.parse(safe);
    if (descendants(compiled.ast as Node).some((node) => isCall(node, ["matches"]))) refuse("remove its comments");
    this.#evaluate = compiled;
    this.#deadline = deadlineMs === undefined ? undefined : new Deadline(deadlineMs);
    this.#repeatsWork = nodes.some((node) => isCall(node, [...LOOPS, "matches", "bind", "join"]));
    const paths = nodes.map(pathOf).filter((path) => path !== undefined);
    this.#variables = (Object.keys(VARIABLES) as Variable[]).filter((name) => paths.some(([id]) => id === name));
    this.unseen = paths.filter(([id, field]) => field !== undefined && (id === "body" || id === "headers"));
  }

  /** Whether it holds for the message, or else why that cannot be said, as when a key is missing. */
  test(examined: Examined): boolean | string {
    const result = this.evaluate(examined);
    if ("error" in result) return result.error;
    return typeof result.value === "boolean" ? result.value : "it does not give true or false";
  }

  evaluate(examined: Examined): Evaluation {
    const context = new Map(this.#variables.map((name) => [name, celValue(VARIABLES[name](examined))]));
    const unseen = this.unseen.filter((path) => path.reduce(fieldOf, context) === undefined);
    this.unseen.splice(0, this.unseen.length, ...unseen);
    const judge = (): Evaluation => this.#judge(context);
    if (!this.#deadline) return judge();
    const isLarge = this.#variables.includes("body") && examined.body.bytes.length > SMALL_BODY_BYTES;
    return this.#repeatsWork || isLarge ? this.#deadline.run(judge) : judge();
  }

  #judge(context: ReadonlyMap<Variable, unknown>): Evaluation {
    try {
      return { value: this.#evaluate(Object.fromEntries(context)) };
    } catch (error) {
      return { error: messageOf(error).split("\n", 1).join().slice(0, 200) };
    }
  }
}

function environmentWith(matches: (text: string, pattern: string) => boolean): Environment {
  const environment = new Environment({ homogeneousAggregateLiterals: false, limits: { maxDepth: MAX_NESTING } });
  for (const name of Object.keys(VARIABLES) as Variable[]) {
    const fields = FIELDS[name];
    if (!fields) environment.registerVariable(name, "dyn");
    else environment.registerVariable({ name, schema: Object.fromEntries(fields.map((field) => [field, "dyn"])) });
  }
  return environment.registerFunction(`string.${LINEAR_MATCHES}(string): bool`, matches);
}

/** Tables become Maps, since CEL does not recognise an object that has a key named `constructor`. */
function celValue(value: unknown, depth = 0): unknown {
  if (depth > MAX_NESTING) return null;
  if (typeof value === "number" && Number.isSafeInteger(value)) return BigInt(value);
  if (Array.isArray(value)) return value.map((item) => celValue(item, depth + 1));
  return isTable(value) ? new Map(Object.entries(value).map(([key, item]) => [key, celValue(item, depth + 1)])) : value;
}

function fieldOf(value: unknown, key: string): unknown {
  return value instanceof Map ? value.get(key) : undefined;
}

/** A value that doubles again and again is one huge allocation, which no deadline interrupts. */
function canBalloon(nodes: Node[]): boolean {
  const additions = nodes.filter(({ op }) => op === "+").length;
  return additions > MAX_ADDITIONS || nodes.filter((node) => isCall(node, ["join"])).length > 1;
}

function loopDepth(node: Node): number {
  const inner = (nodes: Node[]): number => Math.max(0, ...nodes.map(loopDepth));
  if (!isCall(node, LOOPS)) return inner(childrenOf(node));
  const [, list, body] = node.args as [string, Node, Node[]];
  return Math.max(loopDepth(list), 1 + inner(body));
}

function compilePattern(pattern: string): RE2JS {
  try {
    return RE2JS.compile(pattern);
  } catch (error) {
    return refuse(`${messageOf(error)}. Patterns are RE2, without look-around or back-references`);
  }
}

function refuse(why: string): never {
  const fields = Object.entries(FIELDS).map(([name, keys]) => `\n${name} has: ${keys.join(", ")}.`);
  const help = /Unknown variable|No such key/.test(why)
    ? `\nIt can use: ${Object.keys(VARIABLES).join(", ")}.${fields.join("")}`
    : "";
  throw new InvalidFilter(`The filter is not valid: ${why}${why.includes("\n") ? "" : "."}${help}`);
}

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
