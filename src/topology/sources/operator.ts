import type { DefinitionsDocument } from "../model/definitions.js";
import type { Location } from "../model/snapshot.js";
import { isRecord, nearest, refuse } from "../validation.js";

// The resources of RabbitMQ's Kubernetes operators, as the entries of a definitions file.

type Fields = Record<string, unknown>;

/** The RabbitmqCluster, or the connection Secret, that a resource belongs to. */
export interface Cluster {
  name: string;
  /** Rendered manifests often leave it to `kubectl`. */
  namespace: string | undefined;
}

export interface ClusterDocument extends DefinitionsDocument {
  cluster?: Cluster;
}

interface Kind {
  section: string;
  required: string[];
  entry(spec: Fields): Fields;
}

const policyOf = ({ pattern, priority, definition, applyTo }: Fields, byDefault: string): Fields => ({
  pattern,
  priority,
  definition,
  "apply-to": applyTo ?? byDefault,
});

/** The defaults are the topology operator's. Unlike a definitions file, it makes a queue transient unless told otherwise. */
const KINDS: Record<string, Kind> = {
  Vhost: { section: "vhosts", required: ["name"], entry: (spec) => ({ default_queue_type: spec.defaultQueueType }) },
  Queue: {
    section: "queues",
    required: ["name"],
    entry: (spec) => ({
      type: spec.type || undefined,
      durable: flagOf(spec.durable),
      auto_delete: flagOf(spec.autoDelete),
      arguments: spec.arguments,
    }),
  },
  Exchange: {
    section: "exchanges",
    required: ["name"],
    entry: (spec) => ({ type: spec.type, arguments: spec.arguments }),
  },
  Binding: {
    section: "bindings",
    required: ["source", "destination"],
    entry: (spec) => ({
      source: spec.source,
      destination: spec.destination,
      destination_type: spec.destinationType,
      routing_key: spec.routingKey,
      arguments: spec.arguments,
    }),
  },
  Policy: { section: "policies", required: ["name", "pattern", "definition"], entry: (spec) => policyOf(spec, "all") },
  OperatorPolicy: {
    section: "parameters",
    required: ["name", "pattern", "definition"],
    entry: (spec) => ({ component: "operator_policy", value: policyOf(spec, "queues") }),
  },
};

export function isOperatorResource(value: Fields): boolean {
  return String(value.apiVersion).startsWith("rabbitmq.com/");
}

/** Undefined for a kind that has no say in where a message goes, such as a User. Throws INVALID_INPUT. */
export function documentOfResource(resource: Fields, { file, line }: Location): ClusterDocument | undefined {
  const [spec, metadata] = [recordOf(resource.spec), recordOf(resource.metadata)];
  const kindName = String(resource.kind);
  const place = `${file}:${line}`;
  const common = { file, lineOf: () => line, placeOf: () => `${place}: spec` };
  const namespace = textOf(metadata.namespace);
  if (kindName === "RabbitmqCluster") {
    const version = /rabbitmq:(\d+\.\d+(?:\.\d+)?)/.exec(String(spec.image))?.[1];
    return { ...common, root: { rabbit_version: version }, cluster: { name: String(metadata.name), namespace } };
  }
  const reference = recordOf(spec.rabbitmqClusterReference);
  const name = textOf(reference.name) ?? textOf(recordOf(reference.connectionSecret).name);
  const cluster = name === undefined ? {} : { cluster: { name, namespace: textOf(reference.namespace) ?? namespace } };
  if (kindName === "SuperStream") {
    return { ...common, ...cluster, root: {}, notes: [`${place}: the streams of this SuperStream are not audited.`] };
  }
  const kind = Object.hasOwn(KINDS, kindName) ? KINDS[kindName] : undefined;
  if (!kind) {
    // A misspelled kind that went unread would pass the audit.
    const meant = nearest(kindName, Object.keys(KINDS));
    return meant ? refuse(`${place}: the operator has no such kind. Did you mean "${meant}"?`) : undefined;
  }
  const missing = kind.required.find((field) => spec[field] === undefined || spec[field] === null);
  if (missing !== undefined) {
    refuse(`${place}: this ${kindName} has no spec.${missing}. If it is a patch, audit what "kustomize build" prints.`);
  }
  if (kindName === "Queue" && spec.type === "quorum" && flagOf(spec.durable) === false) {
    refuse(`${place}: the operator refuses a quorum queue that is not durable. Add "durable: true" to its spec.`);
  }
  const entry = { name: spec.name, vhost: spec.vhost || "/", ...kind.entry(spec) };
  return { ...common, ...cluster, root: { [kind.section]: [entry] } };
}

/** Kubernetes reads YAML 1.1, in which "yes" and "off" are booleans. */
function flagOf(value: unknown): unknown {
  if (/^(y|yes|on)$/i.test(String(value))) return true;
  return /^(n|no|off)$/i.test(String(value)) ? false : (value ?? false);
}

function recordOf(value: unknown): Fields {
  return isRecord(value) ? value : {};
}

function textOf(value: unknown): string | undefined {
  return typeof value === "string" && value !== "" ? value : undefined;
}
