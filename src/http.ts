import { type IncomingHttpHeaders, type IncomingMessage, request as plainRequest } from "node:http";
import { request as tlsRequest } from "node:https";
import type { SecureContextOptions } from "node:tls";
import { formatDuration } from "./duration.js";
import { isProxyUrl, proxyDispatcher, proxyFor, proxyProblem } from "./http-proxy.js";

export interface HttpRequest {
  /** Default: GET. */
  method?: string;
  /** Replaces the URL's path and query. It is sent as written, whereas a URL's parser resolves a ".." segment. */
  path?: string;
  headers?: Record<string, string>;
  body?: Buffer | string;
  /** A private CA and a client certificate, for an https URL. */
  tls?: SecureContextOptions;
  /** Opens a connection for this request alone. By default, idle connections are reused. */
  newConnection?: boolean;
  /** Follows HTTPS_PROXY and NO_PROXY, for an https URL. By default, the connection is direct. */
  useProxy?: boolean;
  /** The time allowed from connecting to the last byte of the response. */
  timeoutMs: number;
  /** Reading stops once the body is longer than this. Default: no limit. */
  maxBytes?: number;
  /** Takes the body of a 200 as it arrives, and `text` is then empty. The reading waits for it. */
  onChunk?(chunk: Buffer): Promise<void>;
  /** Resolves with the status even if the body then fails to arrive. */
  bodyOptional?: boolean;
  signal?: AbortSignal;
}

export interface HttpResponse {
  status: number;
  headers: IncomingHttpHeaders;
  text: string;
}

/** No whole response arrived. The message is safe to show, such as "ECONNREFUSED". The cause may quote the URL. */
export class HttpFailure extends Error {}

const CONNECT_TIMEOUT_MS = 10_000;

/**
 * Sends one request and resolves with the response, whatever its status. Rejects with an `HttpFailure`, or with the
 * signal's reason. It follows no redirect, which would take credentials and data to an address that nobody configured.
 */
export async function httpRequest(url: string, options: HttpRequest): Promise<HttpResponse> {
  const { method, headers, body, tls, timeoutMs, signal } = options;
  signal?.throwIfAborted();
  const timers: NodeJS.Timeout[] = [];
  let timeout: HttpFailure | undefined;
  try {
    const target = new URL(url);
    const path = options.path ?? target.pathname + target.search;
    const proxy = options.useProxy ? proxyFor(target) : undefined;
    if (proxy) return await requestWithProxy(proxy, target.origin, path, options);
    const agent = options.newConnection ? false : undefined;
    const open = target.protocol === "https:" ? tlsRequest : plainRequest;
    const request = open(target, { ...tls, method, path, headers, agent, signal });
    const giveUp = (ms: number): void => {
      timeout ??= new HttpFailure(`no answer in ${formatDuration(ms)}`);
      request.destroy();
    };
    timers.push(setTimeout(giveUp, timeoutMs, timeoutMs));
    timers.push(setTimeout(() => request.socket?.connecting && giveUp(CONNECT_TIMEOUT_MS), CONNECT_TIMEOUT_MS));
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request.on("response", resolve).on("error", reject).end(body);
    });
    const text = await readBody(response, response.statusCode, options).catch((error) =>
      options.bodyOptional ? "" : Promise.reject(error),
    );
    // A server can refuse an upload before it has read it all. The rest must not go on being sent without a deadline.
    if (!request.writableFinished) request.destroy();
    return { status: response.statusCode ?? 0, headers: response.headers, text };
  } catch (cause) {
    signal?.throwIfAborted();
    if (cause instanceof HttpFailure) throw cause;
    throw timeout ?? new HttpFailure((cause as NodeJS.ErrnoException).code ?? "no connection", { cause });
  } finally {
    for (const timer of timers) clearTimeout(timer);
  }
}

/** `httpRequest` while a proxy is set, which Node's own client cannot use. */
async function requestWithProxy(
  proxy: string,
  origin: string,
  path: string,
  options: HttpRequest,
): Promise<HttpResponse> {
  const { method = "GET", headers, body, tls, timeoutMs, signal } = options;
  if (!isProxyUrl(proxy)) {
    throw new HttpFailure(
      "HTTPS_PROXY is not of the form http://user:password@host:port, with the password percent-encoded",
    );
  }
  const dispatcher = await proxyDispatcher(proxy, tls);
  // Unlike a request's own signal, this also ends a request that still waits for its tunnel.
  const stop = (): void => void dispatcher.destroy().catch(() => {});
  let timeout: HttpFailure | undefined;
  const timer = setTimeout(() => {
    timeout = new HttpFailure(`no answer in ${formatDuration(timeoutMs)} (HTTPS_PROXY is set)`);
    stop();
  }, timeoutMs);
  signal?.addEventListener("abort", stop);
  try {
    signal?.throwIfAborted();
    const response = await dispatcher.request({ origin, path, method, headers, body });
    const text = await readBody(response.body, response.statusCode, options).catch((error) =>
      options.bodyOptional ? "" : Promise.reject(error),
    );
    return { status: response.statusCode, headers: response.headers, text };
  } catch (cause) {
    throw timeout ?? new HttpFailure(proxyProblem(cause as NodeJS.ErrnoException), { cause });
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", stop);
    stop();
  }
}

/** Whether a status says that the server is busy or down, so that the same request may work later. */
export function isTransientStatus(status: number): boolean {
  return status >= 500 || status === 408 || status === 429;
}

export function basicAuth(username: string, password: string): { authorization: string } {
  return { authorization: `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}` };
}

async function readBody(
  response: AsyncIterable<Buffer>,
  status: number | undefined,
  { maxBytes = Number.POSITIVE_INFINITY, onChunk, signal }: HttpRequest,
): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of response) {
    signal?.throwIfAborted();
    if (onChunk && status === 200) await onChunk(chunk);
    else chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > maxBytes) break;
  }
  return Buffer.concat(chunks).toString();
}
