import { unescape as percentDecode } from "node:querystring";
import { LazaretError } from "../errors.js";

/** Where a broker's management API is, and as whom to call it. */
export interface ManagementEndpoint {
  /** Ends in "/api/" and holds no credentials, so it is safe to print. */
  url: string;
  username: string;
  password: string;
  vhost: string;
  /** The address was derived from the AMQP URL, so a command that can do without it only warns if nothing answers. */
  guessed: boolean;
  /** Every node of a cluster, in the order in which to try them. A request moves the one that answered to the front. */
  nodes?: ManagementEndpoint[];
}

/** As `managementEndpoint`, for the nodes of a cluster. `managementUrls` has commas between its URLs. */
export function clusterEndpoint(amqpUrls: readonly string[], managementUrls?: string): ManagementEndpoint | undefined {
  const given = managementUrls?.split(/\s*,\s*(?=https?:\/\/)/i);
  const nodes = given
    ? given.flatMap((url) => managementEndpoint(amqpUrls[0] ?? "", url) ?? [])
    : amqpUrls.flatMap((url) => managementEndpoint(url) ?? []);
  const [first] = nodes;
  return first && nodes.length > 1 ? { ...first, nodes } : first;
}

/**
 * The endpoint for a broker. The vhost comes from `amqpUrl`, and so do the credentials unless `managementUrl` has its
 * own. Without `managementUrl`, there is an endpoint only for a broker on a standard port: beside a broker on any
 * other, the standard management port may well belong to a different broker.
 */
export function managementEndpoint(amqpUrl: string, managementUrl?: string): ManagementEndpoint | undefined {
  const amqp = parseUrl(amqpUrl, "The broker's URL", ["amqp:", "amqps:"]);
  const address = managementUrl ?? guess(amqp);
  if (address === undefined) return undefined;
  const http = parseUrl(address, "The management URL", ["http:", "https:"]);
  // After a wrong separator, the next URL would pass for this one's path, and its password would be printed with it.
  if (http.hostname.includes(",") || /:\/\/|:.*@/.test(http.pathname)) {
    throw new LazaretError(
      "INVALID_INPUT",
      "Give each node a whole management URL, with commas between them: http://one:15672,http://two:15672.",
    );
  }
  const login = [http, amqp].find(({ username, password }) => username !== "" || password !== "");
  return {
    url: `${http.origin}${http.pathname.replace(/(\/api)?\/*$/, "")}/api/`,
    username: login ? percentDecode(login.username) : "guest",
    password: login ? percentDecode(login.password) : "guest",
    vhost: percentDecode(amqp.pathname.slice(1)) || "/",
    guessed: managementUrl === undefined,
  };
}

/** A password that was given for TLS is never sent in the clear. */
function guess({ protocol, hostname, port }: URL): string | undefined {
  if (!["", "5672", "5671"].includes(port)) return undefined;
  // CloudAMQP serves the API on port 443 of every instance.
  if (/\.cloudamqp\.com\.?$/i.test(hostname)) return `https://${hostname}`;
  return protocol === "amqps:" ? `https://${hostname}:15671` : `http://${hostname}:15672`;
}

/** The error never quotes `text`, which may hold a password. */
function parseUrl(text: string, what: string, protocols: string[]): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  // A "/", "?" or "#" in a password ends the host early, and would put the rest of the password into messages.
  const cutShort = url?.username === "" && `${url.pathname}${url.search}${url.hash}`.includes("@");
  if (url && url.hostname !== "" && protocols.includes(url.protocol) && !cutShort) return url;
  throw new LazaretError(
    "INVALID_INPUT",
    `${what} is not valid. Write it as ${protocols[0]}//user:password@host:port (or ${protocols[1]}//), ` +
      'and percent-encode any "/", "?", "#" or "@" in the password.',
  );
}
