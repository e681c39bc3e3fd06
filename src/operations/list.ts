import type { ManagementClient } from "../management/client.js";
import type { SnapshotOptions } from "../management/snapshot.js";
import { Model } from "../topology/model/model.js";
import { frameworksNaming, sourceQueueOf } from "../topology/model/naming.js";
import type { ModelQueue } from "../topology/model/queue.js";

/** A DLQ, as `lazaret ls --json` prints it. A count that the broker did not give is null. */
export interface ListedDlq {
  vhost: string;
  name: string;
  type: string;
  /** Ready and unacked together. */
  depth: number | null;
  consumers: number | null;
  /** The queues whose failures arrive here, by a dead-letter route or going by the DLQ's name. */
  sources: string[];
  /** The queues whose dead letters arrive here only with some keys or headers. */
  possibleSources: string[];
  /** `topology`: a dead-letter route leads here. `name`: only its name says that it is a DLQ. */
  foundBy: "topology" | "name";
  /** The dialects that name their error queues like this. */
  frameworks: string[];
}

/** A route that may lead to more queues than this says nothing about any one of them. */
const MAX_CANDIDATES = 50;

/** Models of the client's own vhost, of those named, or of all that the user may see. */
export async function readModels(
  management: ManagementClient,
  vhosts?: readonly string[] | "all",
  options?: SnapshotOptions,
): Promise<Model[]> {
  const models: Model[] = [];
  for (const vhost of vhosts === "all" ? await management.vhosts() : (vhosts ?? [undefined])) {
    models.push(new Model(await management.snapshot(vhost, options)));
  }
  return models;
}

/** The DLQs of these vhosts, fullest first. */
export function listDlqs(models: readonly Model[]): ListedDlq[] {
  return models
    .flatMap((model) => model.withRole("dead-letter").map((queue) => describe(model, queue)))
    .sort(
      (a, b) => (b.depth ?? 0.5) - (a.depth ?? 0.5) || a.vhost.localeCompare(b.vhost) || a.name.localeCompare(b.name),
    );
}

function describe(model: Model, { name, type, counts }: ModelQueue): ListedDlq {
  const feeds = model.incoming(name);
  const owners = (sure: boolean): string[] =>
    feeds
      .filter((feed) => feed.sure === sure && (sure || feed.route.maybe.length <= MAX_CANDIDATES))
      .flatMap(({ from }) => from.map((queue) => model.ownerOf(queue)))
      .filter((source) => source !== name);
  const sources = new Set(owners(true));
  const namesake = sourceQueueOf(name);
  const frameworks = frameworksNaming(name);
  const byName = feeds.length === 0 || frameworks.length > 0;
  if (byName && namesake !== undefined && model.queues.has(namesake)) sources.add(namesake);
  return {
    vhost: model.snapshot.vhost,
    name,
    type,
    depth: counts.messages ?? null,
    consumers: counts.consumers ?? null,
    sources: [...sources].sort(),
    possibleSources: [...new Set(owners(false))].filter((source) => !sources.has(source)).sort(),
    foundBy: feeds.length > 0 ? "topology" : "name",
    frameworks,
  };
}
