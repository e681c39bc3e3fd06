import type { SecureContextOptions } from "node:tls";
import type { Dispatcher } from "undici";

/**
 * The proxy that the environment names for an https URL. It may hold a password. Plain HTTP never takes a proxy, which
 * could read the messages and logins in it.
 */
export function proxyFor({ protocol }: URL): string | undefined {
  const proxy = process.env.https_proxy?.trim() || process.env.HTTPS_PROXY?.trim();
  if (protocol !== "https:" || !proxy) return undefined;
  return proxy.includes("://") ? proxy : `http://${proxy}`;
}

export function isProxyUrl(proxy: string): boolean {
  const url = URL.canParse(proxy) ? new URL(proxy) : undefined;
  // A "/", "?" or "#" in a password ends the host early, so that the user's name would be taken for the host.
  return url !== undefined && /^https?:$/.test(url.protocol) && `${url.pathname}${url.search}${url.hash}` === "/";
}

/** Tunnels through `proxy`, except to the hosts in NO_PROXY. Destroy it after use. */
export async function proxyDispatcher(proxy: string, tls: SecureContextOptions | undefined): Promise<Dispatcher> {
  // Loaded late, since most processes have no proxy.
  const { EnvHttpProxyAgent } = await import("undici");
  const noProxy = process.env.no_proxy || process.env.NO_PROXY || "";
  // The caller has one deadline for the whole request.
  const timeouts = { headersTimeout: 0, bodyTimeout: 0 };
  return new EnvHttpProxyAgent({ ...timeouts, httpProxy: "", httpsProxy: proxy, noProxy, connect: tls });
}

/** Why a request failed while a proxy was set, in words that quote neither URL. */
export function proxyProblem({ code, message }: NodeJS.ErrnoException): string {
  const status = /^Proxy response \((\d+)\)/.exec(message)?.[1];
  return status
    ? `the proxy in HTTPS_PROXY answered HTTP ${status}`
    : `${code ?? "no connection"} (HTTPS_PROXY is set)`;
}
