import { channelOf } from "./channels/list.js";
import type { ChannelConfig } from "./config.js";
import type { Notice } from "./notice.js";

/** `retry`: it may work later. `refused`: the same request will never work. An error holds no secret. */
export type SendOutcome =
  { result: "sent" } | { result: "refused"; error: string } | { result: "retry"; error: string; afterMs: number };

const TIMEOUT_MS = 15_000;
const LONGEST_RETRY_AFTER_MS = 3_600_000;
/** Slack explains a refusal in one such word. Any other answer is left out, since it may repeat the URL or the key. */
const REASON = /^[a-z]+(?:_[a-z]+){1,6}$/;

/** One attempt. It never fails. A redirect is not followed, since it would take the alert to an address that nobody named. */
export async function send(channel: ChannelConfig, notice: Notice, signal?: AbortSignal): Promise<SendOutcome> {
  const { body, headers } = channelOf(channel).render(notice, channel, Date.now());
  const deadline = AbortSignal.timeout(TIMEOUT_MS);
  const name = `Channel "${channel.name}"`;
  let response: Response;
  try {
    response = await fetch(channel.url, {
      method: "POST",
      headers: { "content-type": "application/json", "user-agent": "lazaret", ...headers },
      body,
      redirect: "manual",
      signal: signal ? AbortSignal.any([signal, deadline]) : deadline,
    });
  } catch (error) {
    // The error's message may quote the URL. Its code cannot.
    const { code = "no connection" } = ((error as Error).cause ?? {}) as { code?: string };
    const why = deadline.aborted ? `no answer in ${TIMEOUT_MS / 1000}s` : code;
    return { result: "retry", error: `${name} cannot be reached: ${why}. Check its URL and the network.`, afterMs: 0 };
  }
  const { status } = response;
  const word = await firstChunk(response);
  if (response.ok) return { result: "sent" };
  const reason = REASON.test(word) && !JSON.stringify(channel).includes(word) ? ` (${word})` : "";
  const answered = `${name} answered HTTP ${status}${reason}.`;
  if (status >= 500 || status === 408 || status === 429) {
    const afterMs = retryAfter(response.headers.get("retry-after"), Date.now());
    return { result: "retry", error: `${answered} It is busy or down.`, afterMs };
  }
  const advice = status < 400 ? "Give the address that it redirects to." : "Check its URL and its key or secret.";
  return { result: "refused", error: `${answered} ${advice}` };
}

/** A Retry-After header, which is seconds or a date, as a wait of at most an hour. */
export function retryAfter(header: string | null, now: number): number {
  if (header === null) return 0;
  const ms = /^\d+(\.\d+)?$/.test(header) ? Number(header) * 1000 : Date.parse(header) - now;
  return ms > 0 ? Math.min(Math.ceil(ms), LONGEST_RETRY_AFTER_MS) : 0;
}

/** The rest is not read, since an answer may be of any length. */
async function firstChunk(response: Response): Promise<string> {
  try {
    for await (const chunk of response.body ?? []) return Buffer.from(chunk).toString("utf8", 0, 100).trim();
  } catch {
    // The status has already said what matters.
  }
  return "";
}
