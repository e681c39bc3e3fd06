import { hasCode, LazaretError } from "../errors.js";
import { refuse } from "../topology/validation.js";
import { type Address, parseAddress } from "./address.js";
import { Connection, type ConnectionOptions } from "./connection.js";

/** One vhost, on one node or on several of a cluster. The URLs may hold passwords: never print them. */
export interface Nodes {
  url: string;
  /** Tried in turn when `url` does not answer. */
  fallbackUrls?: readonly string[];
}

/**
 * Reads one URL, or several with commas between them. Only a comma before a scheme separates, and a password cannot
 * hold that, since its "/" has to be percent-encoded.
 */
export function parseNodes(text: string): Required<Nodes> {
  const [url = "", ...fallbackUrls] = text.split(/\s*,\s*(?=amqps?:\/\/)/i);
  const first = nodeAddress(url);
  for (const other of fallbackUrls.map(nodeAddress)) {
    const both = `${first.display} and ${other.display}`;
    if (other.vhost !== first.vhost) refuse(`${both} name different vhosts. Give every node's URL the same one.`);
    if (other.secure !== first.secure) refuse(`Only one of ${both} uses TLS. Give every node's URL the same scheme.`);
  }
  return { url, fallbackUrls };
}

/** After a wrong separator, the next URL would pass for this one's vhost, and its password would be printed with it. */
function nodeAddress(url: string): Address {
  const address = parseAddress(url);
  if (!address.hostname.includes(",") && !/:\/\/|:.*@/.test(new URL(url.trim()).pathname)) return address;
  return refuse(
    "Give each node a whole URL, with commas between them: amqp://user:password@one/vhost,amqp://user:password@two/vhost. " +
      'Percent-encode any ":" in the vhost.',
  );
}

export function urlsOf({ url, fallbackUrls = [] }: Nodes): string[] {
  return [url, ...fallbackUrls];
}

/** Tries each URL once, in order, and gives the first connection with its URL. Fails as `Connection.open` does. */
export async function openAny(
  urls: readonly string[],
  options: ConnectionOptions,
  signal?: AbortSignal,
): Promise<{ connection: Connection; url: string }> {
  const errors: LazaretError[] = [];
  for (const url of urls) {
    try {
      return { connection: await Connection.open(url, options), url };
    } catch (error) {
      if (!hasCode(error, "UNREACHABLE", "ACCESS_REFUSED")) throw error;
      errors.push(error);
      if (signal?.aborted) break;
    }
  }
  const mostUseful = errors.find((error) => error.code === "ACCESS_REFUSED") ?? (errors[0] as LazaretError);
  if (errors.length === 1) throw mostUseful;
  throw new LazaretError(mostUseful.code, errors.map((error) => error.message).join("\n"), { cause: mostUseful });
}
