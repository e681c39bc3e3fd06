import { isDeepStrictEqual } from "node:util";
import { parse as parseWithPositions } from "lossless-json";
import { messageOf } from "../../errors.js";
import type { Settings } from "../effective.js";
import type { Policy } from "../policy.js";
import { isRecord, nearest, refuse } from "../validation.js";
import type { Location, Snapshot, SnapshotQueue } from "./snapshot.js";

// A definitions file holds password hashes and shovel URIs. So an error names a place in it, and never quotes a value.

/** About 100,000 queues with their exchanges and bindings. */
export const MAX_DEFINITIONS_BYTES = 64 * 1024 * 1024;

export const HOW_TO_EXPORT =
  'Export a definitions file with "rabbitmqctl export_definitions FILE", or audit the live broker.';

const ASSUMED_VERSION = "4.2";
export const SECTIONS = ["vhosts", "queues", "exchanges", "bindings", "policies", "parameters"];
const OTHER_SECTIONS = ["users", "permissions", "topic_permissions", "global_parameters"];

export interface DefinitionsOptions {
  /** Overrides the version that the file names. */
  brokerVersion?: string | undefined;
}

/** Definitions as they were read, from a file of their own or from a part of another. */
export interface DefinitionsDocument {
  root: Record<string, unknown>;
  file: string;
  /** The line of the file on which an entry starts. */
  lineOf(section: string, index: number): number;
  /** What an error calls an entry, where the file does not call it "queues[0]". */
  placeOf?(): string;
  /** What it holds that was not read. */
  notes?: string[];
}

/** A snapshot of each vhost in a RabbitMQ definitions file, exported or written by hand. Throws INVALID_INPUT. */
export function parseBrokerDefinitions(bytes: Uint8Array, file: string, options: DefinitionsOptions = {}): Snapshot[] {
  return snapshotsOf([parseDefinitionsJson(decodeDefinitions(bytes, file), file)], file, options);
}

export function decodeDefinitions(bytes: Uint8Array, file: string): string {
  if (bytes.length > MAX_DEFINITIONS_BYTES) refuse(`${file} is over 64 MiB. Export and audit one vhost at a time.`);
  const text = new TextDecoder().decode(bytes);
  return text.includes("\0") ? refuse(`${file} is not UTF-8 text. Save it as UTF-8.`) : text;
}

/** The vhosts of a broker that imports the documents in order. `what` names them all in a note. */
export function snapshotsOf(documents: DefinitionsDocument[], what: string, options: DefinitionsOptions): Snapshot[] {
  const stated = [options.brokerVersion, ...documents.map(({ root }) => root.rabbitmq_version ?? root.rabbit_version)];
  const version = stated.map((text) => /^v?(\d+(?:\.\d+){0,2})/.exec(String(text))?.[1]).find(Boolean);
  const notes = documents.flatMap((document) => document.notes ?? []);
  if (!version) {
    notes.push(
      `${what} names no RabbitMQ version, so ${ASSUMED_VERSION} is assumed. Give yours with the option "brokerVersion".`,
    );
  }

  const vhosts = new Map(
    documents.flatMap((document) => entriesOf(document, "vhosts")).map((entry) => [entry.text("name"), entry]),
  );
  const snapshots = new Map<string, Snapshot>();
  const snapshotOf = (vhost: string): Snapshot => {
    const empty = { queues: [], exchanges: [], bindings: [], policies: [], operatorPolicies: [] };
    const brokerVersion = version ?? ASSUMED_VERSION;
    const snapshot = snapshots.get(vhost) ?? { source: "file", vhost, brokerVersion, ...empty, notes };
    snapshots.set(vhost, snapshot);
    return snapshot;
  };
  for (const vhost of vhosts.keys()) snapshotOf(vhost);

  const lastPolicies = new Map<string, { policy: Policy; location: Location }>();
  function addPolicy(snapshot: Snapshot, entry: Entry, isOperatorPolicy: boolean): void {
    const [policy, { location }] = [policyOf(entry), entry];
    const id = JSON.stringify([snapshot.vhost, isOperatorPolicy, policy.name]);
    const earlier = lastPolicies.get(id);
    if (earlier && !isDeepStrictEqual(earlier.policy, policy)) {
      snapshot.replacedPolicies ??= [];
      snapshot.replacedPolicies.push({ ...earlier, isOperatorPolicy, replacedAt: location });
    }
    lastPolicies.set(id, { policy, location });
    snapshot[isOperatorPolicy ? "operatorPolicies" : "policies"].push(policy);
  }

  for (const document of documents) {
    const section = (name: string): Entry[] => entriesOf(document, name);
    const onlyVhost = defaultVhostOf(document);
    const home = (entry: Entry): Snapshot => snapshotOf(entry.text("vhost", onlyVhost));
    for (const entry of section("queues")) {
      const snapshot = home(entry);
      snapshot.queues.push(queueOf(entry, defaultType(vhosts.get(snapshot.vhost)?.fields ?? document.root)));
    }
    for (const entry of section("exchanges")) {
      const [name, type] = [entry.text("name"), entry.text("type", "direct")];
      home(entry).exchanges.push({ name, type, arguments: entry.table("arguments"), location: entry.location });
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
        location: entry.location,
      });
    }
    for (const entry of section("parameters")) {
      const { component } = entry.fields;
      if (component !== "operator_policy" && component !== "policy") continue;
      const fields = { ...entry.table("value"), name: entry.text("name") };
      addPolicy(home(entry), new Entry(fields, `${entry.place}.value`, entry.location), component !== "policy");
    }
    for (const entry of section("policies")) addPolicy(home(entry), entry, false);
  }

  // An import keeps the first of two queues or exchanges with one name, and the last of two policies.
  return [...snapshots.values()].map((snapshot) => ({
    ...snapshot,
    queues: lastOfEachName(snapshot.queues.toReversed()).reverse(),
    exchanges: lastOfEachName(snapshot.exchanges.toReversed()).reverse(),
    policies: lastOfEachName(snapshot.policies),
    operatorPolicies: lastOfEachName(snapshot.operatorPolicies),
    notes: [...notes, ...notesOnRedeclared(snapshot.queues)],
  }));
}

/** The vhost of the entries that name none. */
function defaultVhostOf(document: DefinitionsDocument): string {
  const { original_vhost_name: exported } = document.root;
  const section = (name: string): Entry[] => entriesOf(document, name);
  const listed = new Set(section("vhosts").map((entry) => entry.text("name")));
  // RabbitMQ 3.10's export of one vhost names it on some kinds of entry, such as policies, and not on queues.
  const isOfOneVhost = listed.size === 0 && vhostsOf(section("queues")).size === 0;
  const named = isOfOneVhost ? vhostsOf(SECTIONS.flatMap(section)) : listed;
  const [only = typeof exported === "string" ? exported : "/"] = named.size === 1 ? named : [];
  return only;
}

function queueOf(entry: Entry, typeOfVhost: unknown): SnapshotQueue {
  const args = entry.table("arguments");
  const type = args["x-queue-type"] ?? entry.fields.type ?? typeOfVhost;
  return {
    name: entry.text("name"),
    type: typeof type === "string" && type !== "undefined" ? type.replace(/^rabbit_(\w+)_queue$/, "$1") : "classic",
    durable: entry.flag("durable", true),
    autoDelete: entry.flag("auto_delete", false),
    exclusive: entry.flag("exclusive", false),
    arguments: args,
    counts: {},
    location: entry.location,
  };
}

/** A folder can hold the files of several environments, and then all but the first would pass unseen. */
function notesOnRedeclared(queues: SnapshotQueue[]): string[] {
  const first = new Map(queues.toReversed().map(({ name, location }) => [name, location?.file]));
  const notes = queues
    .filter(({ name, location }) => first.get(name) !== location?.file)
    .map(
      ({ name, location }) =>
        `${location?.file} declares queues that ${first.get(name)} declares too, and only the first counts. ` +
        "If they are for different brokers, audit each by itself.",
    );
  return [...new Set(notes)];
}

/** `lineInFile` is for JSON inside another file, and turns a line of the JSON into one of that file. */
export function parseDefinitionsJson(
  text: string,
  file: string,
  lineInFile?: (line: number) => number,
): DefinitionsDocument {
  let root: unknown;
  try {
    root = JSON.parse(text);
  } catch {
    const [line, column] = placeOfSyntaxError(text) ?? [];
    const place = lineInFile ? `:${lineInFile(line ?? 1)}` : line === undefined ? "" : `:${line}:${column}`;
    const advice = /\{\{/.test(text)
      ? 'If it is a template, audit what "helm template" prints.'
      : "Look for a missing or extra comma, a comment or a cut-off end, and save it as UTF-8.";
    refuse(`${file}${place} is not valid JSON. ${advice}`);
  }
  const known = [...SECTIONS, ...OTHER_SECTIONS];
  if (!isRecord(root) || !known.some((name) => name in root)) {
    refuse(`${file} is not a RabbitMQ definitions file. ${HOW_TO_EXPORT}`);
  }
  // A section that went unread would pass the audit.
  for (const [name, value] of Object.entries(root)) {
    const meant = Array.isArray(value) && !known.includes(name) ? nearest(name, SECTIONS) : undefined;
    if (meant && !(meant in root)) refuse(`${file} has a section that the broker ignores. Did you mean "${meant}"?`);
  }
  const lines = linesOfEntries(text);
  const lineOf = (section: string, index: number): number => {
    const line = lines.get(section)?.[index] ?? 1;
    return lineInFile?.(line) ?? line;
  };
  return { root, file, lineOf };
}

/** For each section of valid JSON, the lines on which its objects start. */
function linesOfEntries(text: string): Map<string, number[]> {
  const lines = new Map<string, number[]>();
  let [depth, line, lastString] = [0, 1, '""'];
  let section: number[] = [];
  for (const [token] of text.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]\n]/g)) {
    if (token === "\n") line++;
    else if (token === "}" || token === "]") depth--;
    else if (token.startsWith('"')) lastString = token;
    else if (++depth === 3) section.push(line);
    else if (depth === 2) {
      section = [];
      lines.set(JSON.parse(lastString), section);
    }
  }
  return lines;
}

/** The line and column. `JSON.parse` quotes the text around an error, and often gives no position. */
function placeOfSyntaxError(text: string): [number, number] | undefined {
  try {
    parseWithPositions(text, null, { onDuplicateKey: () => undefined });
  } catch (error) {
    const position = /at position (\d+)$/.exec(messageOf(error))?.[1];
    const lines = text.slice(0, Number(position)).split("\n");
    if (position !== undefined) return [lines.length, (lines.at(-1)?.length ?? 0) + 1];
  }
  return undefined;
}

function entriesOf({ root, file, lineOf, placeOf }: DefinitionsDocument, section: string): Entry[] {
  const list = root[section] ?? [];
  if (!Array.isArray(list)) refuse(`${file}: "${section}" must be a list.`);
  return list.map((fields: unknown, i) => {
    const place = placeOf?.() ?? `${file}: ${section}[${i}]`;
    if (!isRecord(fields)) refuse(`${place} must be an object.`);
    return new Entry(fields, place, { file, line: lineOf(section, i) });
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
    readonly location: Location,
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
