import { randomUUID } from "node:crypto";
import { HttpFailure, type HttpResponse, httpRequest, isTransientStatus } from "../http.js";
import { pause } from "../waiting.js";
import type { Alert } from "./alert.js";
import { type Notice, noticeOf, type SendOutcome } from "./channels/channel.js";
import { sendEmail } from "./channels/email.js";
import { channelOf, spacingOf } from "./channels/list.js";
import type { ChannelConfig } from "./config.js";

const TIMEOUT_MS = 15_000;
const LONGEST_RETRY_AFTER_MS = 3_600_000;
/** Slack explains a refusal in one such word. Any other answer is left out, since it may repeat the URL or the key. */
const REASON = /^[a-z]+(?:_[a-z]+){1,6}$/;

/** Makes one attempt to send a notice to a channel. It never fails. */
export async function send(channel: ChannelConfig, notice: Notice, signal?: AbortSignal): Promise<SendOutcome> {
  if (channel.type === "email") return sendEmail(channel, notice, signal);
  const { body, headers } = channelOf(channel).render(notice, channel, Date.now());
  const name = `Channel "${channel.name}"`;
  let response: HttpResponse;
  try {
    response = await httpRequest(channel.url, {
      method: "POST",
      headers: { "content-type": "application/json", "user-agent": "lazaret", ...headers },
      body,
      useProxy: true,
      timeoutMs: TIMEOUT_MS,
      // The status decides the outcome. The first chunk of the body is read only for Slack's reason.
      maxBytes: 0,
      bodyOptional: true,
      signal,
    });
  } catch (error) {
    const why = error instanceof HttpFailure ? error.message : "no connection";
    return { result: "retry", error: `${name} cannot be reached: ${why}. Check its URL and the network.`, afterMs: 0 };
  }
  const { status } = response;
  if (status >= 200 && status < 300) return { result: "sent" };
  const word = response.text.slice(0, 100).trim();
  const reason = REASON.test(word) && !JSON.stringify(channel).includes(word) ? ` (${word})` : "";
  const answered = `${name} answered HTTP ${status}${reason}.`;
  if (isTransientStatus(status)) {
    const afterMs = retryAfter(response.headers["retry-after"] ?? null, Date.now());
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

export interface TestAlertResult {
  name: string;
  type: ChannelConfig["type"];
  /** Whether the channel took the start, and the end. */
  firing: boolean;
  resolved: boolean;
  error: string | null;
}

/**
 * Sends a test alert and its end to one channel, with one attempt each. `keepOpen` omits the end, since PagerDuty may
 * notify nobody of an incident that ends at once.
 */
export async function sendTestAlert(
  channel: ChannelConfig,
  { publicUrl, keepOpen, signal }: { publicUrl: string | undefined; keepOpen: boolean; signal: AbortSignal },
): Promise<TestAlertResult> {
  const { name, type, minSeverity } = channel;
  const alert: Alert = {
    id: randomUUID(),
    rule: "test",
    kind: "single",
    severity: minSeverity,
    vhost: null,
    queue: null,
    group: null,
    failure: null,
    summary: "This is a test alert from Lazaret",
    advice: 'Nothing is wrong: somebody ran "lazaret test-alert".',
    startedAt: Date.now(),
    endedAt: null,
    deliveries: [],
  };
  const result: TestAlertResult = { name, type, firing: false, resolved: false, error: null };
  for (const event of keepOpen ? (["firing"] as const) : (["firing", "resolved"] as const)) {
    if (event === "resolved") await pause(spacingOf(channel), signal);
    const outcome = await send(channel, noticeOf(alert, event, publicUrl), signal);
    signal.throwIfAborted();
    if (outcome.result !== "sent") return { ...result, error: outcome.error };
    result[event] = true;
  }
  return result;
}
