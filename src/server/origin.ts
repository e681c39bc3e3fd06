import type { IncomingHttpHeaders } from "node:http";

const LOOPBACK = /^(localhost|127(\.\d{1,3}){3}|\[::1\])$/;

/** The name in a Host header, without its port, or `undefined` if it is no such header. */
export function hostnameOf(host: string): string | undefined {
  return /^([\w.-]+|\[[\da-f:.]+\])(:\d{1,5})?$/.exec(host.toLowerCase())?.[1];
}

/**
 * Whether a request was addressed to this service. A page of another site that has pointed its own name at our
 * address still sends that name. `localAddress` is the address on which the request arrived.
 */
export function isOwnHost(host: string, localAddress: string, allowed: readonly string[]): boolean {
  const name = hostnameOf(host);
  if (name === undefined) return false;
  const arrivedAt = [localAddress.replace(/^::ffff:/, ""), `[${localAddress}]`];
  return LOOPBACK.test(name) || arrivedAt.includes(name) || allowed.includes(name);
}

/** Whether a browser sent the request for a page of another origin. Another port of this machine is one. */
export function isCrossSite(headers: IncomingHttpHeaders, publicUrl: string | undefined): boolean {
  const { origin, host, "sec-fetch-site": site } = headers;
  if (site !== undefined && site !== "same-origin" && site !== "none") return true;
  if (origin === undefined) return false;
  return ![`http://${host}`, `https://${host}`, publicUrl && new URL(publicUrl).origin].includes(origin);
}
