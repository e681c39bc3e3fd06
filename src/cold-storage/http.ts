import { formatDuration } from "../duration.js";
import { LazaretError } from "../errors.js";

export interface Answer {
  status: number;
  headers: Headers;
  /** Its start, where it is longer than any answer that we ask for. */
  text: string;
}

export interface HttpRequest {
  method: string;
  headers: Headers | Record<string, string>;
  body?: Buffer | string;
}

/** Longer than the minute for which a bulk request may wait for a shard. */
const TIMEOUT_MS = 90_000;
/** The slowest upload that is waited for: about 100 kB a second. */
const BYTES_PER_MS = 100;
const MAX_ANSWER_BYTES = 8 * 2 ** 20;

/**
 * One attempt, with a deadline. Rejects with UNREACHABLE, or with the signal's reason. A redirect is not followed,
 * since it would take messages and credentials to an address that nobody named.
 */
export async function ask(name: string, url: string, request: HttpRequest, signal: AbortSignal): Promise<Answer> {
  signal.throwIfAborted();
  const timeoutMs = TIMEOUT_MS + 1000 * Math.floor((request.body?.length ?? 0) / BYTES_PER_MS / 1000);
  const attempt = new AbortController();
  const abort = (): void => attempt.abort();
  const deadline = setTimeout(abort, timeoutMs);
  signal.addEventListener("abort", abort);
  try {
    const response = await fetch(url, { ...request, redirect: "manual", signal: attempt.signal } as RequestInit);
    return { status: response.status, headers: response.headers, text: await startOf(response) };
  } catch (error) {
    signal.throwIfAborted();
    // The error's message may quote a header. Its code cannot.
    const { code = "no connection" } = ((error as Error).cause ?? {}) as { code?: string };
    const why = attempt.signal.aborted ? `no answer in ${formatDuration(timeoutMs)}` : code;
    throw new LazaretError("UNREACHABLE", `Cannot reach ${name}: ${why}. Check its address and the network.`);
  } finally {
    clearTimeout(deadline);
    signal.removeEventListener("abort", abort);
  }
}

/** The error for an answer that is no success. `advice` is for a request that the store found fault with. */
export function unwanted(name: string, status: number, code: string | undefined, advice: string): LazaretError {
  const isBusy = status >= 500 || status === 408 || status === 429;
  const next = isBusy ? "It is busy or down." : status < 400 ? "Check its address. No redirect is followed." : advice;
  const message = `HTTP ${status}${code ? ` (${code})` : ""} from ${name}. ${next}`;
  return new LazaretError(status === 401 || status === 403 ? "ACCESS_REFUSED" : "UNREACHABLE", message);
}

async function startOf({ body }: Response): Promise<string> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of body ?? []) {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > MAX_ANSWER_BYTES) break;
  }
  return Buffer.concat(chunks).toString();
}
