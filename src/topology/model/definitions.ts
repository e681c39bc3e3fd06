import { parse as parseWithPositions } from "lossless-json";
import { messageOf } from "../../errors.js";
import type { Settings } from "../effective.js";
import type { Policy } from "../policy.js";
import { isRecord, nearest, refuse } from "../validation.js";
import type { Snapshot } from "./snapshot.js";

// A definitions file holds password hashes and shovel URIs. So an error names a place in it, and never quotes a value.

/** About 100,000 queues with their exchanges and bindings. */
export const MAX_DEFINITIONS_BYTES = 64 * 1024 * 1024;

const ASSUMED_VERSION = "4.2";
const SECTIONS = ["vhosts", "queues", "exchanges", "bindings", "policies", "parameters"];
const OTHER_SECTIONS = ["users", "permissions", "topic_permissions", "global_parameters"];

export interface DefinitionsOptions {
  /** Overrides the version that the file names. */
  brokerVersion?: string | undefined;
}

/** A snapshot of each vhost in a RabbitMQ definitions file, exported or written by hand. Throws INVALID_INPUT. */
export function parseBrokerDefinitions(bytes: Uint8Array, file: string, options: DefinitionsOptions = {}): Snapshot[] {
  if (bytes.length > MAX_DEFINITIONS_BYTES) refuse(`${file} is over 64 MiB. Export and audit one vhost at a time.`);
  const root = parseJson(new TextDecoder().decode(bytes), file);
  const section = (name: string): Entry[] => entriesOf(root, name, file);
  const stated = options.brokerVersion ?? root.rabbitmq_version ?? root.rabbit_version;
  const version = /^v?(\d+(?:\.\d+){0,2})/.exec(String(stated))?.[1];
  const notes = version
    ? []
    : [
        `${file} names no RabbitMQ version, so ${ASSUMED_VERSION} is assumed. Give yours with the option "brokerVersion".`,
      ];

  const vhosts = new Map(section("vhosts").map((entry) => [entry.text("name"), entry]));
  const exported = typeof root.original_vhost_name === "string" ? root.original_vhost_name : "/";
  // RabbitMQ 3.10's export of one vhost names it on some kinds of entry, such as policies, and not on queues.
  const isOfOneVhost = vhosts.size === 0 && vhostsOf(section("queues")).size === 0;
  const named = isOfOneVhost ? vhostsOf(SECTIONS.flatMap(section)) : vhosts;
  const [onlyVhost = exported] = named.size === 1 ? named.keys() : [];
  const snapshots = new Map<string, Snapshot>();
  const snapshotOf = (vhost: string): Snapshot => {
    const empty = { queues: [], exchanges: [], bindings: [], policies: [], operatorPolicies: [] };
    const brokerVersion = version ?? ASSUMED_VERSION;
    const snapshot = snapshots.get(vhost) ?? { source: "file", vhost, brokerVersion, ...empty, notes };
    snapshots.set(vhost, snapshot);
    return snapshot;
  };
  const home = (entry: Entry): Snapshot => snapshotOf(entry.text("vhost", onlyVhost));
  for (const vhost of vhosts.keys()) snapshotOf(vhost);

  for (const entry of section("queues")) {
    const snapshot = home(entry);
    const args = entry.table("arguments");
    const type = args["x-queue-type"] ?? entry.fields.type ?? defaultType(vhosts.get(snapshot.vhost)?.fields ?? root);
    snapshot.queues.push({
      name: entry.text("name"),
      type: typeof type === "string" && type !== "undefined" ? type.replace(/^rabbit_(\w+)_queue$/, "$1") : "classic",
      durable: entry.flag("durable", true),
      autoDelete: entry.flag("auto_delete", false),
      exclusive: entry.flag("exclusive", false),
      arguments: args,
      counts: {},
    });
  }
  for (const entry of section("exchanges")) {
    const [name, type] = [entry.text("name"), entry.text("type", "direct")];
    home(entry).exchanges.push({ name, type, arguments: entry.table("arguments") });
  }
  for (const entry of section("bindings")) {
    const source = entry.text("source");
    if (source === "") continue;
    home(entry).bindings.push({
      source,
      destination: entry.text("destination"),
      destinationType: entry.text("destination_type", "queue").startsWith("e") ? "exchange" : "queue",
      routingKey: entry.text("routing_key", ""),
      arguments: entry.table("arguments"),
    });
  }
  for (const entry of section("parameters")) {
    const { component } = entry.fields;
    if (component !== "operator_policy" && component !== "policy") continue;
    const policy = policyOf(new Entry({ ...entry.table("value"), name: entry.text("name") }, `${entry.place}.value`));
    home(entry)[component === "policy" ? "policies" : "operatorPolicies"].push(policy);
  }
  for (const entry of section("policies")) home(entry).policies.push(policyOf(entry));

  // An import keeps the first of two queues or exchanges with one name, and the last of two policies.
  return [...snapshots.values()].map((snapshot) => ({
    ...snapshot,
    queues: lastOfEachName(snapshot.queues.toReversed()).reverse(),
    exchanges: lastOfEachName(snapshot.exchanges.toReversed()).reverse(),
    policies: lastOfEachName(snapshot.policies),
    operatorPolicies: lastOfEachName(snapshot.operatorPolicies),
  }));
}

function parseJson(text: string, file: string): Record<string, unknown> {
  let root: unknown;
  try {
    root = JSON.parse(text);
  } catch {
    refuse(
      `${file}${placeOfSyntaxError(text)} is not valid JSON. Look for a missing or extra comma, a comment or a ` +
        "cut-off end, and save it as UTF-8.",
    );
  }
  const known = [...SECTIONS, ...OTHER_SECTIONS];
  if (!isRecord(root) || !known.some((name) => name in root)) {
    refuse(`${file} is not a RabbitMQ definitions file. Make one with "rabbitmqctl export_definitions FILE".`);
  }
  // A section that went unread would pass the audit.
  for (const [name, value] of Object.entries(root)) {
    const meant = Array.isArray(value) && !known.includes(name) ? nearest(name, SECTIONS) : undefined;
    if (meant && !(meant in root)) refuse(`${file} has a section that the broker ignores. Did you mean "${meant}"?`);
  }
  return root;
}

/** `JSON.parse` quotes the text around an error, and often gives no position. */
function placeOfSyntaxError(text: string): string {
  try {
    parseWithPositions(text, null, { onDuplicateKey: () => undefined });
  } catch (error) {
    const position = /at position (\d+)$/.exec(messageOf(error))?.[1];
    const lines = text.slice(0, Number(position)).split("\n");
    if (position !== undefined) return `:${lines.length}:${(lines.at(-1)?.length ?? 0) + 1}`;
  }
  return "";
}

function entriesOf(root: Record<string, unknown>, section: string, file: string): Entry[] {
  const list = root[section] ?? [];
  if (!Array.isArray(list)) refuse(`${file}: "${section}" must be a list.`);
  return list.map((fields: unknown, i) => {
    const place = `${file}: ${section}[${i}]`;
    return isRecord(fields) ? new Entry(fields, place) : refuse(`${place} must be an object.`);
  });
}

function vhostsOf(entries: readonly Entry[]): Set<string> {
  return new Set(entries.map((entry) => entry.text("vhost", "")).filter((name) => name !== ""));
}

function defaultType(vhost: Record<string, unknown>): unknown {
  return (isRecord(vhost.metadata) ? vhost.metadata.default_queue_type : undefined) ?? vhost.default_queue_type;
}

function policyOf(entry: Entry): Policy {
  const priority = Number(entry.text("priority", "0"));
  if (Number.isNaN(priority)) refuse(`${entry.place}.priority must be a number.`);
  return {
    name: entry.text("name"),
    pattern: entry.text("pattern"),
    "apply-to": entry.text("apply-to", "all"),
    priority,
    definition: entry.table("definition"),
  };
}

function lastOfEachName<Item extends { name: string }>(items: Item[]): Item[] {
  const last = new Map(items.map((item) => [item.name, item]));
  return items.filter((item) => last.get(item.name) === item);
}

/** One object of the file. A field that is absent or null takes its fallback. */
class Entry {
  constructor(
    readonly fields: Record<string, unknown>,
    readonly place: string,
  ) {}

  text(field: string, fallback?: string): string {
    const value = this.#value(field) ?? fallback;
    if (typeof value === "string" || typeof value === "number") return String(value);
    return refuse(`${this.place}.${field} ${value === undefined ? "is missing" : "must be a string"}.`);
  }

  flag(field: string, fallback: boolean): boolean {
    const value = String(this.#value(field) ?? fallback);
    return value === "true" || (value !== "false" && refuse(`${this.place}.${field} must be true or false.`));
  }

  /** Some brokers export a table as a list of pairs, and an empty one as an empty list. */
  table(field: string): Settings {
    const value = this.#value(field) ?? {};
    if (isRecord(value)) return value;
    const pairs = Array.isArray(value) && value.every((pair) => Array.isArray(pair) && pair.length === 2);
    return pairs ? Object.fromEntries(value) : refuse(`${this.place}.${field} must be an object.`);
  }

  #value(field: string): unknown {
    return this.fields[field] ?? this.fields[field.replace(/[-_]/, (mark) => (mark === "-" ? "_" : "-"))];
  }
}
