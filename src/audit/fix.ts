import { shellWord } from "../message/shell-word.js";
import type { Snapshot } from "../topology/model/snapshot.js";
import type { Change } from "./change.js";
import { type CheckedFix, changesAnything } from "./check.js";
import type { Found } from "./problems.js";
import type { Changes } from "./remedy.js";
import { resolveSteps, type Step } from "./steps.js";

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
const LIST = new Intl.ListFormat("en");
const RECREATE = "Change it where the queue is declared, then drain and recreate it.";
const NO_FIX =
  "No policy or binding that Lazaret tried ends this safely. Change the route where the queues are declared.";

/**
 * A fix as text to paste. For a broker that is a shell script of management API calls. For a file it is one line
 * for each entry to add or change. Lines that start with "#" are advice.
 */
export function fixOf(found: Found, steps: Step[], snapshot: Snapshot): string {
  const { source, vhost } = snapshot;
  const { changes, placements } = resolveSteps(steps, snapshot);
  const advice = adviceOf(found, steps);
  const lines = advice === undefined ? [] : [`# ${advice}`];
  for (const { section, identity, path, body } of changes.map(additionOf)) {
    if (source === "file") lines.push(`Put in "${section}": ${JSON.stringify({ vhost, ...identity, ...body })}`);
    else {
      const url = shellWord(`/api/${[section, vhost, ...path].map(encodeSegment).join("/")}`);
      const method = section === "bindings" ? "POST" : "PUT";
      lines.push(`${CURL} -X ${method} "$LAZARET_MANAGEMENT_URL"${url} -d ${shellWord(JSON.stringify(body))}`);
    }
  }
  for (const { queue, arguments: args, operatorKeys } of placements) {
    if (Object.keys(args).length > 0) {
      const wanted = Object.entries({ ...queue.arguments, ...args }).filter(([, value]) => value !== null);
      const entry = JSON.stringify({ vhost, name: queue.name, arguments: Object.fromEntries(wanted) });
      lines.push(`# No policy overrides this argument. ${RECREATE}`);
      lines.push(source === "file" ? `Change in "queues": ${entry}` : `printf '%s\\n' ${shellWord(entry)}`);
    }
    if (operatorKeys.length > 0) {
      lines.push(`# An operator policy sets ${operatorKeys.join(" and ")}. Narrow its pattern to leave the queue out.`);
    }
  }
  const [{ command }, { name }] = [found.remedy, found.queue];
  if (command) lines.push(`lazaret ${command} ${name.startsWith("-") ? "-- " : ""}${shellWord(name)}`);
  return lines.join("\n");
}

/** A fix in words. It starts with "Advice only" where Lazaret has nothing to apply. */
export function fixSummaryOf({ found, steps, works }: CheckedFix, snapshot: Snapshot): string {
  const { changes, placements } = resolveSteps(steps, snapshot);
  const created = new Set(changes.flatMap((change) => (change.kind === "queue" ? [change.name] : [])));
  const clauses = changes.flatMap((change) => {
    if (change.kind === "exchange") return [`declares ${change.type} exchange "${change.name}"`];
    if (change.kind === "queue") return [`declares DLQ "${change.name}"`];
    if (change.kind === "policy") return [];
    return [`binds "${change.queue}" to "${change.exchange}" with key "${change.routingKey}"`];
  });
  const obstacles: string[] = [];
  for (const { queue, wanted, policy, arguments: args, operatorKeys } of placements) {
    const { name } = queue;
    if (policy && created.has(name)) clauses.push(`keeps broader policies off "${name}"`);
    else if (policy) {
      const byPolicy = Object.entries(wanted).filter(
        ([key, value]) => !(`x-${key}` in args) && (value !== null || key in queue.policy),
      );
      clauses.push(`gives "${name}" a policy with ${describeSettings(Object.fromEntries(byPolicy))}`);
    }
    if (Object.keys(args).length > 0) {
      obstacles.push(
        `"${name}" has to be declared with ${describeSettings(args)}: no policy overrides its argument. ${RECREATE}`,
      );
    }
    if (operatorKeys.length > 0) {
      obstacles.push(`An operator policy sets ${operatorKeys.join(" and ")} on "${name}". Narrow its pattern.`);
    }
  }
  const sentences = [
    ...obstacles,
    ...(clauses.length > 0 ? [`${obstacles.length > 0 ? "The rest of the fix" : "The fix"} ${inWords(clauses)}.`] : []),
    adviceOf(found, steps) ?? [],
  ].flat();
  return `${works ? "" : "Advice only: "}${sentences.join(" ")}`;
}

function adviceOf({ remedy }: Found, steps: Step[]): string | undefined {
  return steps.length === 0 && changesAnything(remedy) ? NO_FIX : remedy.advice;
}

function describeSettings(settings: Changes): string {
  return inWords(
    Object.entries(settings).map(([key, value]) => (value === null ? `no ${key}` : `${key} ${JSON.stringify(value)}`)),
  );
}

function inWords(parts: string[]): string {
  return LIST.format(parts);
}

function additionOf(change: Change): Addition {
  const durable = { durable: true, auto_delete: false };
  switch (change.kind) {
    case "exchange": {
      const { name, type } = change;
      return { section: "exchanges", identity: { name }, path: [name], body: { type, ...durable, arguments: {} } };
    }
    case "queue": {
      const { name, arguments: args } = change;
      return { section: "queues", identity: { name }, path: [name], body: { ...durable, arguments: args } };
    }
    case "binding": {
      const { exchange, queue, routingKey } = change;
      const identity = { source: exchange, destination: queue, destination_type: "queue" };
      const body = { routing_key: routingKey, arguments: {} };
      return { section: "bindings", identity, path: ["e", exchange, "q", queue], body };
    }
    case "policy": {
      const { name, ...body } = change.policy;
      return { section: "policies", identity: { name }, path: [name], body };
    }
  }
}

function encodeSegment(name: string): string {
  return encodeURIComponent(name.toWellFormed());
}
