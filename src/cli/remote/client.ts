import { STATUS_CODES } from "node:http";
import { StringDecoder } from "node:string_decoder";
import type { SecureContextOptions } from "node:tls";
import { z } from "zod";
import { formatDuration, LONGEST_TIMER_MS } from "../../duration.js";
import { type ErrorCode, LazaretError } from "../../errors.js";
import { HttpFailure, type HttpRequest, type HttpResponse, httpRequest, isTransientStatus } from "../../http.js";
import type { Controls } from "../../operations/select.js";
import { PendingApproval } from "../approval.js";
import type { Server } from "../server-options.js";

/** How long the service may be silent. While it reads, it sends progress twice a second. */
const SILENCE_MS = 60_000;

const CODES: ReadonlyMap<string, ErrorCode> = new Map([
  ["INVALID_INPUT", "INVALID_INPUT"],
  ["TOO_LARGE", "INVALID_INPUT"],
  ["NOT_FOUND", "NOT_FOUND"],
  ["UNAUTHENTICATED", "ACCESS_REFUSED"],
  ["FORBIDDEN", "ACCESS_REFUSED"],
  ["FOREIGN_HOST", "ACCESS_REFUSED"],
  ["RATE_LIMITED", "ACCESS_REFUSED"],
  ["UNREACHABLE", "UNREACHABLE"],
  ["CONFLICT", "UNSAFE"],
  ["BUSY", "UNSAFE"],
]);

/** What to add to the command line, by the field that the service finds at fault. */
const ADVICE: ReadonlyMap<string, string> = new Map([
  ["vhost", 'Choose one with the option "vhost".'],
  ["from", 'Add the option "archived".'],
]);

const refusal = z.object({ code: z.string(), message: z.string(), field: z.string().nullish() });
const pending = z.object({ approval: z.object({ id: z.string().regex(/^[\w-]{1,64}$/), state: z.string() }) });
const reportLine = z.object({
  progress: z.object({ done: z.number(), total: z.number() }).optional(),
  message: z.looseObject({}).optional(),
  lines: z.string().endsWith("\n").optional(),
  report: z.unknown().optional(),
  error: refusal.optional(),
});

export interface StreamControls extends Controls {
  /** Gets each line that is not the last. The stream waits for it. */
  onLine?(line: z.infer<typeof reportLine>): void | Promise<void>;
}

/** Calls the service's API with a token. Whatever goes wrong becomes a LazaretError, with the code that the CLI gives it. */
export class ServiceClient {
  readonly #server: Server;
  readonly #tls: SecureContextOptions;

  constructor(server: Server, tls: SecureContextOptions) {
    this.#server = server;
    this.#tls = tls;
  }

  async get<T>(path: string, shape: z.ZodType<T>, signal?: AbortSignal): Promise<T> {
    return this.#checked(shape, jsonOf((await this.#request(path, { signal })).text));
  }

  /** Throws `PendingApproval` where the service has only asked for one. */
  async post<T>(
    path: string,
    body: object,
    shape: z.ZodType<T>,
    options: Partial<Pick<HttpRequest, "signal" | "timeoutMs">> = {},
  ): Promise<T> {
    const { status, text } = await this.#request(path, { ...options, method: "POST", body: JSON.stringify(body) });
    if (status !== 202) return this.#checked(shape, jsonOf(text));
    const { approval } = this.#checked(pending, jsonOf(text));
    throw new PendingApproval({ ...approval, url: this.link("approval", approval.id) });
  }

  /** Reads a route under /api/reports to its last line. A stream that ends before that fails with UNREACHABLE. */
  async report<T>(name: string, body: object, shape: z.ZodType<T>, controls: StreamControls): Promise<T> {
    const { signal, onProgress, onLine } = controls;
    const failed = new AbortController();
    const silence = this.#unreachable(`no answer in ${formatDuration(SILENCE_MS)}`);
    const watch = (): NodeJS.Timeout => setTimeout(() => failed.abort(silence), SILENCE_MS);
    const decoder = new StringDecoder();
    let timer = watch();
    let partial = "";
    let report: unknown;

    const read = async (chunk: Buffer): Promise<void> => {
      // A slow reader of our output is no silence of the service.
      clearTimeout(timer);
      const texts = decoder.write(chunk).split("\n");
      texts[0] = partial + texts[0];
      partial = texts.pop() ?? "";
      for (const text of texts) {
        const line = this.#checked(reportLine, jsonOf(text));
        if (line.error) throw this.#refused(line.error);
        if (line.progress) onProgress?.(line.progress);
        if (line.report === undefined) await onLine?.(line);
        else report = line.report;
      }
      timer = watch();
    };
    await this.#request(`/api/reports/${name}`, {
      method: "POST",
      body: JSON.stringify(body),
      timeoutMs: LONGEST_TIMER_MS,
      signal: AbortSignal.any([failed.signal, ...(signal ? [signal] : [])]),
      onChunk: (chunk) => read(chunk).catch((error: unknown) => failed.abort(error)),
    }).finally(() => clearTimeout(timer));
    failed.signal.throwIfAborted();
    if (report === undefined) throw this.#unreachable("its answer was cut off");
    return this.#checked(shape, report);
  }

  /** The console's page for one of these. */
  link(page: "job" | "approval", id: string): string {
    return `${this.#server.url}/#/${page}?${new URLSearchParams({ id })}`;
  }

  /** Resolves only with a status of success. */
  async #request(path: string, options: Partial<HttpRequest>): Promise<HttpResponse> {
    const { url, token } = this.#server;
    const headers = {
      authorization: `Bearer ${token}`,
      ...(options.body !== undefined && { "content-type": "application/json" }),
    };
    // A kept connection may have been closed while a person thought about a question.
    const connection = { tls: this.#tls, useProxy: true, newConnection: true, timeoutMs: SILENCE_MS };
    const response = await httpRequest(url + path, { ...connection, ...options, headers }).catch((error: unknown) => {
      if (!(error instanceof HttpFailure)) throw error;
      const advice = /CERT|SIGNATURE/.test(error.message) ? ' For a private authority, use the option "ca".' : "";
      throw this.#unreachable(error.message, advice);
    });
    const { status, text } = response;
    if (status < 300) return response;
    const { data } = z.object({ error: refusal }).safeParse(jsonOf(text));
    if (data) throw this.#refused(data.error);
    const answer = `HTTP ${status} ${STATUS_CODES[status] ?? ""}`.trim();
    if (isTransientStatus(status)) throw this.#unreachable(answer);
    const advice =
      status < 400
        ? "A redirect is not followed, since the token would go with it. Give the service's own URL."
        : "That is not Lazaret's answer. Check the URL, with its path prefix.";
    const code = status === 401 || status === 403 ? "ACCESS_REFUSED" : "UNREACHABLE";
    throw new LazaretError(code, `${url} answered ${answer}. ${advice}`);
  }

  #refused({ code, message, field }: z.infer<typeof refusal>): LazaretError {
    const isNoRoute = message.startsWith("There is no such route");
    const advice = isNoRoute
      ? "Check the URL's path prefix, and that the service is as new as this command."
      : ADVICE.get(field ?? "");
    // Indented, no line of it can pose as one of ours.
    const text = message.replaceAll(this.#server.token, "***").replaceAll("\n", "\n  ");
    const ours = field === "from" ? "INVALID_INPUT" : (CODES.get(code) ?? "BROKER_ERROR");
    return new LazaretError(ours, advice ? `${text} ${advice}` : text);
  }

  #checked<T>(shape: z.ZodType<T>, answer: unknown): T {
    const result = shape.safeParse(answer);
    if (result.success) return result.data;
    const advice = "Check the URL, and that the service has the same version of Lazaret as this command.";
    throw new LazaretError("UNREACHABLE", `${this.#server.url} gave an answer that cannot be read. ${advice}`);
  }

  #unreachable(why: string, advice = ""): LazaretError {
    return new LazaretError(
      "UNREACHABLE",
      `The connection to the service at ${this.#server.url} failed: ${why}.${advice}`,
    );
  }
}

function jsonOf(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
