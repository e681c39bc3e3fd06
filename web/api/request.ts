import type { ApiError, ApiErrorCode } from "../../src/server/schemas/error";
import { type Params, queryOf } from "../route";

export class RequestError extends Error {
  /** `NO_ANSWER`: the service itself was not reached. `TOO_SLOW`: one long read did not end in time. */
  readonly code: ApiErrorCode | "NO_ANSWER" | "TOO_SLOW";
  /** The input at fault. */
  readonly field: string | null;

  constructor(code: RequestError["code"], message: string, field: string | null = null) {
    super(message);
    this.code = code;
    this.field = field;
  }
}

export function isRefused(error: unknown, code: RequestError["code"]): error is RequestError {
  return error instanceof RequestError && error.code === code;
}

const NO_ANSWER = "The Lazaret service does not answer. Check that it runs, and your connection to it.";

/** Reads that cost the service little. One that takes longer than `QUICK_MS` means that the service hangs. */
const QUICK_READS = ["session", "queues"];
const QUICK_MS = 8000;
/** A search may read a whole queue. */
const READ_MS = 60_000;
const CHANGE_MS = 300_000;

/** Whether the same request may well succeed later. */
export function isTemporary(error: unknown): boolean {
  return (["NO_ANSWER", "TOO_SLOW", "UNREACHABLE", "BUSY"] as const).some((code) => isRefused(error, code));
}

/** Relative to the page, whatever its path prefix. */
export function apiUrl(path: string, params: Params = {}): string {
  return `api/${path}${queryOf(params)}`;
}

export async function request<Reply>(url: string, init: RequestInit, deadlineMs = CHANGE_MS): Promise<Reply> {
  const deadline = AbortSignal.timeout(deadlineMs);
  const unanswered = (): never => {
    throw deadline.aborted && deadlineMs === READ_MS
      ? new RequestError("TOO_SLOW", "The service did not answer within a minute, so what is shown may be old.")
      : new RequestError("NO_ANSWER", NO_ANSWER);
  };
  const signal = init.signal ? AbortSignal.any([init.signal, deadline]) : deadline;
  const response = await fetch(url, { ...init, signal }).catch(unanswered);
  // What is not JSON is a proxy's error page.
  const reply: unknown = await response.json().catch(unanswered);
  if (response.ok) return reply as Reply;
  const { code, message, field } = (reply as Partial<ApiError>).error ?? unanswered();
  throw new RequestError(code, message, field);
}

export function get<Reply>(path: string, params?: Params, signal?: AbortSignal): Promise<Reply> {
  return request(apiUrl(path, params), { signal }, QUICK_READS.includes(path) ? QUICK_MS : READ_MS);
}
