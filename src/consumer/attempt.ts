import type { StandardSchemaV1 } from "@standard-schema/spec";
import { formatDuration } from "../duration.js";
import { LazaretError } from "../errors.js";
import type { Decoder, QueueDefinition } from "../topology/definition.js";
import type { Failed } from "./decide.js";
import { AttemptContext, type Handler, viewOf } from "./handler.js";
import type { Arrival, History } from "./history.js";

/** How an attempt ended. An interrupted one says nothing about the message, and is not counted. */
export type AttemptResult = { readonly kind: "handled" } | { readonly kind: "interrupted" } | Failed;

/** What a consumer does with each message. */
export interface HandlerSettings<Body = unknown> {
  readonly definition: QueueDefinition<Body>;
  readonly handler: Handler<Body>;
  readonly timeoutMs: number;
}

class HandlerTimeoutError extends LazaretError {
  override name = "HandlerTimeoutError";
}

/** One run of a handler on one message, which starts at once. It touches no broker. */
export class Attempt {
  /** The first of: the handler's end, the timeout, an interruption. Whatever comes later is ignored. */
  readonly result: Promise<AttemptResult>;
  /** Resolves when the handler really returns. For one that ignores its signal, that may be never. */
  readonly returned: Promise<void>;
  /** False once the handler has ended. */
  running = true;
  readonly #controller = new AbortController();
  readonly #timer: NodeJS.Timeout;
  #resolve: ((result: AttemptResult) => void) | undefined;

  constructor(work: HandlerSettings, arrival: Arrival, history: History) {
    this.result = new Promise((resolve) => {
      this.#resolve = resolve;
    });
    this.#timer = setTimeout(() => {
      const text = `The handler of "${work.definition.name}" did not finish in ${formatDuration(work.timeoutMs)}.`;
      const error = new HandlerTimeoutError("HANDLER_TIMEOUT", text);
      this.#end({ kind: "failed", cause: "timeout", error }, error);
    }, work.timeoutMs);
    this.returned = this.#run(work, arrival, history).then((result) => {
      this.running = false;
      this.#end(result);
    });
  }

  /** Aborts the handler's signal with `reason`, unless the attempt has its result already. */
  interrupt(reason: LazaretError): void {
    this.#end({ kind: "interrupted" }, reason);
  }

  async #run({ definition, handler }: HandlerSettings, arrival: Arrival, history: History): Promise<AttemptResult> {
    try {
      const read = await readBody(arrival.body, definition);
      if (read.kind === "failed") return read;
      if (!this.#resolve) return { kind: "interrupted" };
      await handler(viewOf(arrival, history, read.body), new AttemptContext(this.#controller, history));
      return { kind: "handled" };
    } catch (error) {
      return { kind: "failed", cause: "error", error };
    }
  }

  #end(result: AttemptResult, abortWith?: LazaretError): void {
    const resolve = this.#resolve;
    if (!resolve) return;
    this.#resolve = undefined;
    clearTimeout(this.#timer);
    resolve(result);
    if (abortWith) this.#controller.abort(abortWith);
  }
}

/** A body that does not match the queue's schema. */
class SchemaError extends Error {
  override name = "SchemaError";
}

const MAX_ISSUES_SHOWN = 10;
const utf8 = new TextDecoder("utf-8", { fatal: true });

/**
 * The decoded, validated body, or why there is none. If the schema itself throws, that says nothing about the body, so
 * the error is passed on and counts as a handler's error.
 */
async function readBody<Body>(
  bytes: Buffer,
  { decode, schema }: QueueDefinition<Body>,
): Promise<{ kind: "read"; body: Body } | Failed> {
  let value: unknown;
  try {
    value = await decodeWith(decode, bytes);
  } catch (error) {
    return { kind: "failed", cause: "undecodable", error };
  }
  if (!schema) return { kind: "read", body: value as Body };
  const result = await schema["~standard"].validate(value);
  if (!result.issues) return { kind: "read", body: result.value };
  return { kind: "failed", cause: "invalid", error: new SchemaError(describeIssues(result.issues)) };
}

function decodeWith(decode: Decoder, bytes: Buffer): unknown {
  if (typeof decode === "function") return decode(bytes);
  if (decode === "bytes") return bytes;
  return decode === "text" ? utf8.decode(bytes) : JSON.parse(utf8.decode(bytes));
}

function describeIssues(issues: readonly StandardSchemaV1.Issue[]): string {
  const shown = issues.slice(0, MAX_ISSUES_SHOWN).map(({ path = [], message }) => {
    const keys = Array.from(path, (step) => String(typeof step === "object" ? step.key : step));
    return `${keys.join(".") || "body"}: ${message}`;
  });
  return [...shown, ...(issues.length > shown.length ? [`and ${issues.length - shown.length} more`] : [])].join("; ");
}
