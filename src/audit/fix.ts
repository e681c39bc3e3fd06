import { shellWord } from "../message/shell-word.js";
import type { Settings } from "../topology/effective.js";
import type { ModelQueue } from "../topology/model/queue.js";
import type { Snapshot } from "../topology/model/snapshot.js";
import type { Policy } from "../topology/policy.js";
import { exactPattern } from "../topology/policy-pattern.js";
import type { Changes, Remedy } from "./remedy.js";

/** One object to create, as a definitions file holds it and as the management API takes it. */
interface Addition {
  section: "exchanges" | "queues" | "bindings" | "policies";
  /** The fields that the API takes from the path. */
  identity: Record<string, string>;
  /** What follows the vhost in that path. */
  path: string[];
  body: object;
}

/** curl asks for the password unless the variable holds it, as "user:password". */
const CURL = 'curl -fsS -u "$RABBITMQ_USER" -H content-type:application/json';

/**
 * A remedy as text to paste. For a broker that is a shell script of management API calls. For a file it is one line
 * for each entry to add or change. Lines that start with "#" are advice.
 */
export function fixOf(remedy: Remedy, queue: string, { source, vhost, brokerVersion }: Snapshot): string {
  const { settings, advice, command } = remedy;
  const placed = settings && place(settings.queue, settings.changes, brokerVersion);
  const additions = additionsOf(remedy);
  if (placed?.policy) {
    const { name, ...body } = placed.policy;
    additions.push({ section: "policies", identity: { name }, path: [name], body });
  }

  const lines = advice === undefined ? [] : [`# ${advice}`];
  for (const { section, identity, path, body } of additions) {
    if (source === "file") lines.push(`Put in "${section}": ${JSON.stringify({ vhost, ...identity, ...body })}`);
    else {
      const url = shellWord(`/api/${[section, vhost, ...path].map(encodeSegment).join("/")}`);
      const method = section === "bindings" ? "POST" : "PUT";
      lines.push(`${CURL} -X ${method} "$LAZARET_MANAGEMENT_URL"${url} -d ${shellWord(JSON.stringify(body))}`);
    }
  }
  if (settings && placed && Object.keys(placed.arguments).length > 0) {
    const wanted = Object.entries({ ...settings.queue.arguments, ...placed.arguments }).filter(([, v]) => v !== null);
    const entry = JSON.stringify({ vhost, name: settings.queue.name, arguments: Object.fromEntries(wanted) });
    lines.push(
      "# No policy overrides this argument. Change it where the queue is declared, then drain and recreate it.",
    );
    lines.push(source === "file" ? `Change in "queues": ${entry}` : `printf '%s\\n' ${shellWord(entry)}`);
  }
  if (placed && placed.operatorKeys.length > 0) {
    lines.push(
      `# An operator policy sets ${placed.operatorKeys.join(" and ")}. Narrow its pattern to leave the queue out.`,
    );
  }
  if (command) lines.push(`lazaret ${command} ${queue.startsWith("-") ? "-- " : ""}${shellWord(queue)}`);
  return lines.join("\n");
}

/** In an order in which each step has what it needs, and no dead letter is sent to a place that does not exist yet. */
function additionsOf({ exchanges = [], queues = [], bindings = [] }: Remedy): Addition[] {
  const durable = { durable: true, auto_delete: false };
  const additions: Addition[] = [];
  for (const { name, type } of exchanges) {
    additions.push({
      section: "exchanges",
      identity: { name },
      path: [name],
      body: { type, ...durable, arguments: {} },
    });
  }
  for (const { name, arguments: args } of queues) {
    additions.push({ section: "queues", identity: { name }, path: [name], body: { ...durable, arguments: args } });
  }
  for (const { exchange, queue, routingKey } of bindings) {
    const identity = { source: exchange, destination: queue, destination_type: "queue" };
    const body = { routing_key: routingKey, arguments: {} };
    additions.push({ section: "bindings", identity, path: ["e", exchange, "q", queue], body });
  }
  return additions;
}

function encodeSegment(name: string): string {
  return encodeURIComponent(name.toWellFormed());
}

/** Where changes to a queue's settings have to be made. */
interface Placement {
  /** For this queue alone. It carries over the keys of the policy that it displaces. */
  policy: Policy | undefined;
  /** What no policy can override, by argument name. Null removes the argument. */
  arguments: Record<string, string | number | null>;
  /** The keys with which the operator policy stands in the way. */
  operatorKeys: string[];
}

/** The broker refuses an empty policy. Without a length limit, this has no effect. */
const HARMLESS: Settings = { overflow: "reject-publish" };

/** Prefers a policy, which takes effect on a live queue. An argument can only be changed by declaring the queue anew. */
function place(queue: ModelQueue, changes: Changes, brokerVersion: string): Placement {
  const { winner, tied, unreadable } = queue.policies;
  const definition: Record<string, unknown> = { ...winner?.definition };
  const placement: Placement = { policy: undefined, arguments: {}, operatorKeys: [] };
  let changed = false;

  for (const [key, wanted] of Object.entries(changes)) {
    const blocks = (current: unknown): boolean => {
      if (current === undefined || current === wanted) return false;
      if (typeof current !== "number" || typeof wanted !== "number") return true;
      return current < wanted && (current >= 0 || Number.parseInt(brokerVersion, 10) < 4);
    };
    const policyWins = key === "overflow" && queue.type === "quorum";
    const byArgument = !policyWins && blocks(queue.arguments[`x-${key}`]);
    if (byArgument) placement.arguments[`x-${key}`] = wanted;
    if (blocks(queue.operatorPolicies.winner?.definition[key])) placement.operatorKeys.push(key);
    if (wanted === null ? !(key in definition) : byArgument && !blocks(definition[key])) continue;
    if (wanted === null) delete definition[key];
    else definition[key] = wanted;
    changed = true;
  }
  if (!changed) return placement;

  const pattern = exactPattern(queue.name);
  const own = winner?.pattern === pattern && winner["apply-to"] !== "all";
  const top = Math.max(-1, ...[winner, ...tied, ...unreadable].map((policy) => policy?.priority ?? -1));
  const policy = {
    name: own ? winner.name : `lazaret-fix-${queue.name}`,
    pattern,
    "apply-to": "queues",
    priority: top + 1,
    definition: Object.keys(definition).length > 0 ? definition : HARMLESS,
  };
  return { ...placement, policy };
}
