import {
  type DefinitionsOptions,
  decodeDefinitions,
  HOW_TO_EXPORT,
  parseDefinitionsJson,
  snapshotsOf,
} from "../model/definitions.js";
import type { Snapshot } from "../model/snapshot.js";
import { refuse } from "../validation.js";
import { looksLikeDefinitions, parseManifests } from "./manifests.js";
import type { ClusterDocument } from "./operator.js";

export interface TopologyFile {
  name: string;
  bytes: Uint8Array;
  /** It was found in a folder, so it may have nothing to do with RabbitMQ. */
  optional?: boolean;
}

const TERRAFORM = /^\s*resource\s+"?rabbitmq_\w+|"rabbitmq_(?:queue|exchange|binding|policy)"\s*[:,]/m;
/** Rascal keeps vhosts by name, where RabbitMQ has a list. */
const RASCAL = /["']?\bvhosts["']?\s*:\s*\{\s*["']?[^\s"':{}]+["']?\s*:\s*\{/;
const MANIFEST = /^[\s-]*apiVersion:|"apiVersion"\s*:/m;
/** A file in a folder that has none of these is not parsed, so that another program's templates do not stop the audit. */
const MAY_HOLD_TOPOLOGY = /rabbitmq\.com\/v\d|definitions?\b|"(?:queues|vhosts?)\\?"|kind"?:\s*"?Secret/i;

/**
 * A snapshot of each vhost that the files declare together. Each is a definitions file, Kubernetes manifests or Helm
 * values. `what` names them all in a message. Throws INVALID_INPUT, also where they hold no topology at all.
 */
export function parseTopologyFiles(files: TopologyFile[], what: string, options: DefinitionsOptions = {}): Snapshot[] {
  const documents = files.flatMap(documentsOf);
  if (documents.length === 0) {
    refuse(
      `${what} is not a RabbitMQ definitions file, and holds neither definitions nor resources of the topology ` +
        `operator. ${HOW_TO_EXPORT}`,
    );
  }
  const notes = files
    .filter(({ name, optional }) => optional && /(?:^|[/\\])kustomization\.ya?ml$/.test(name))
    .map(({ name }) => `${name} is not applied. To audit its result, give what "kustomize build" prints.`);
  const clusters = byCluster(documents);
  if (clusters.length > 1) notes.push(`${what} describes ${clusters.length} clusters. Each is audited by itself.`);
  const snapshots = clusters.flatMap((cluster) => snapshotsOf(cluster, what, options));
  if (snapshots.length === 0 && documents.some(({ cluster }) => cluster)) {
    refuse(`${what} declares no vhost, queue, exchange, binding or policy. ${HOW_TO_EXPORT}`);
  }
  return snapshots.map((snapshot) => ({ ...snapshot, notes: [...snapshot.notes, ...notes] }));
}

function documentsOf({ name, bytes, optional }: TopologyFile): ClusterDocument[] {
  const text = decodeDefinitions(bytes, name);
  const isTerraform = name.endsWith(".tf");
  const isManifest = MANIFEST.test(text);
  const isJson = /^\s*(?:[{["]|\/[/*])/.test(text) && !/^\s*\{\{/.test(text);
  const notRead = (format: string): never =>
    refuse(`${name} is ${format}, which Lazaret does not read. Apply it to a broker. ${HOW_TO_EXPORT}`);
  if (!isManifest && (TERRAFORM.test(text) || (isTerraform && !optional))) notRead("a Terraform file");
  if (!isManifest && RASCAL.test(text)) notRead("a Rascal configuration");
  if (isTerraform) return [];
  if (isJson && !isManifest) return optional && !looksLikeDefinitions(text) ? [] : [parseDefinitionsJson(text, name)];
  return optional && !MAY_HOLD_TOPOLOGY.test(text) ? [] : parseManifests(text, name);
}

/** An exchange in one cluster takes no dead letters from another. What names no cluster belongs to the only one. */
function byCluster(documents: ClusterDocument[]): ClusterDocument[][] {
  const namespaces = new Map<string, Set<string>>();
  for (const { cluster } of documents) {
    if (!cluster) continue;
    const known = namespaces.get(cluster.name) ?? new Set();
    namespaces.set(cluster.name, cluster.namespace === undefined ? known : known.add(cluster.namespace));
  }
  const groups = new Map<string, ClusterDocument[]>();
  for (const document of documents) {
    const { name = "", namespace } = document.cluster ?? {};
    const key = (namespaces.get(name)?.size ?? 0) > 1 ? `${namespace}/${name}` : name;
    const group = groups.get(key) ?? [];
    group.push(document);
    groups.set(key, group);
  }
  return groups.size === 2 && groups.has("") ? [documents] : [...groups.values()];
}
