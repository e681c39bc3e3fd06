import { parseAddress } from "../../amqp/address.js";
import type { TlsOptions } from "../../amqp/connection.js";
import { parseNodes, urlsOf } from "../../amqp/nodes.js";
import { LazaretError } from "../../errors.js";
import { ManagementClient } from "../../management/client.js";
import { clusterEndpoint } from "../../management/endpoint.js";
import type { BrokerAccess } from "../../queue/session.js";
import type { Config } from "./config.js";

/** A vhost that the service covers. */
export interface Vhost {
  name: string;
  broker: BrokerAccess;
  /** The config's entries, which can be patterns. */
  configured: { archive: readonly string[]; watch: readonly string[] };
  /** The queues that are archived now, by name or by a pattern. The service keeps this and `watch` up to date. */
  archive: readonly string[];
  watch: readonly string[];
}

/** The config's vhosts, each with its own URL. Requests to the management API end when `signal` aborts. */
export function vhostsOf(config: Config, tls: TlsOptions | undefined, signal: AbortSignal): Vhost[] {
  const vhosts = config.vhosts.map(({ name, archive, watch, ...own }, index): Vhost => {
    const base = own.url ?? config.url ?? refuse(`vhosts[${index}] has no broker. Give "url" at the top level.`);
    const nodes = nodesOf(base);
    if (name !== undefined) for (const node of nodes) node.pathname = `/${encodeURIComponent(name)}`;
    const urls = nodes.map(({ href }) => href);
    // The top-level API belongs to the top-level broker, and must not be sent another broker's password.
    const topHosts = config.url === undefined ? [] : nodesOf(config.url).map(({ host }) => host);
    const isSameBroker = nodes.every(({ host }) => topHosts.includes(host));
    const endpoint = clusterEndpoint(urls, own.managementUrl ?? (isSameBroker ? config.managementUrl : undefined));
    const [url = "", ...fallbackUrls] = urls;
    const management = endpoint && new ManagementClient(endpoint, { tls, signal });
    return {
      name: parseAddress(url).vhost,
      broker: { url, fallbackUrls, tls, management },
      configured: { archive, watch },
      archive: archive.filter(isExact),
      watch: watch.filter(isExact),
    };
  });
  const twice = vhosts.find(({ name }, index) => vhosts.findIndex((other) => other.name === name) < index);
  if (twice)
    refuse(`The config has vhost "${twice.name}" twice. Join the entries, or run one service for each broker.`);
  return vhosts;
}

function isExact(entry: string): boolean {
  return !entry.includes("*");
}

function nodesOf(urls: string): URL[] {
  return urlsOf(parseNodes(urls)).map((url) => new URL(url.trim()));
}

function refuse(message: string): never {
  throw new LazaretError("INVALID_INPUT", message);
}
