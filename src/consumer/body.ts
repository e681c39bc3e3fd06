import { gunzipSync } from "node:zlib";
import type { StandardSchemaV1 } from "@standard-schema/spec";
import { isGzip, MAX_READABLE_BYTES } from "../message/readable-body.js";
import type { DecodeContext, Decoder, QueueDefinition } from "../topology/definition.js";
import type { Failed } from "./decide.js";
import { type HandlerContext, type Message, viewOf } from "./handler.js";
import { isRetryable, SchemaError } from "./handler-errors.js";
import type { Arrival, History } from "./history.js";

const MAX_ISSUES_SHOWN = 10;
const utf8 = new TextDecoder("utf-8", { fatal: true });

/**
 * The message with its body decoded and validated, or why there is none. If the schema itself throws, that says nothing
 * about the body, so the error is passed on and counts as a handler's error.
 */
export async function readMessage<Body>(
  { decode, schema }: QueueDefinition<Body>,
  arrival: Arrival,
  history: History,
  context: Pick<HandlerContext, "signal">,
): Promise<{ kind: "read"; message: Message<Body> } | Failed> {
  const message: Message & { body: unknown } = viewOf<unknown>(arrival, history, undefined);
  try {
    message.body = await decodeWith(decode, message, context);
  } catch (error) {
    return { kind: "failed", cause: isRetryable(error) ? "error" : "undecodable", error };
  }
  if (schema) {
    const result = await schema["~standard"].validate(message.body);
    if (result.issues) return { kind: "failed", cause: "invalid", error: schemaError(result.issues) };
    message.body = result.value;
  }
  return { kind: "read", message: message as Message<Body> };
}

function decodeWith(decode: Decoder, message: Message, context: Pick<HandlerContext, "signal">): unknown {
  if (typeof decode === "function")
    return decode(message.bytes, new DecodeArgument(message, context) as DecodeArgument & number);
  if (decode === "bytes") return message.bytes;
  const text = utf8.decode(unpacked(message));
  return decode === "text" ? text : JSON.parse(text);
}

/** The second argument of a `decode` function. */
class DecodeArgument implements DecodeContext {
  readonly exchange: string;
  readonly routingKey: string;
  readonly headers: Message["headers"];
  readonly properties: Message["properties"];
  readonly #context: Pick<HandlerContext, "signal">;
  readonly #length: number;

  constructor(message: Message, context: Pick<HandlerContext, "signal">) {
    this.exchange = message.exchange;
    this.routingKey = message.routingKey;
    this.headers = message.headers;
    this.properties = message.properties;
    this.#context = context;
    this.#length = message.bytes.length;
  }

  /** A signal is costly to make, so it is made on first use. */
  get signal(): AbortSignal {
    return this.#context.signal;
  }

  /**
   * Generated Protobuf code has `decode(bytes, length?)`, and people pass that function as it is. Used as a number,
   * this argument is the body's length, so such a function reads the whole body.
   */
  [Symbol.toPrimitive](): number {
    return this.#length;
  }
}

/** Some publishers declare gzip and send a small body as it is, so the bytes have to agree. */
function unpacked({ bytes, properties }: Message): Buffer {
  if (!isGzip(bytes) || !/^\s*(x-)?gzip\s*$/i.test(properties.contentEncoding ?? "")) return bytes;
  try {
    return gunzipSync(bytes, { maxOutputLength: MAX_READABLE_BYTES });
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== "ERR_BUFFER_TOO_LARGE") throw cause;
    const limit = `${MAX_READABLE_BYTES / 2 ** 20} MiB`;
    throw new RangeError(`The body is over ${limit} when unpacked. To accept it, unpack it in a decode function.`);
  }
}

/** The error for a body in which a schema found these issues. */
export function schemaError(issues: readonly StandardSchemaV1.Issue[]): SchemaError {
  const shown = issues.slice(0, MAX_ISSUES_SHOWN).map(({ path = [], message }) => {
    const keys = Array.from(path, (step) => String(typeof step === "object" ? step.key : step));
    return `${keys.join(".") || "body"}: ${message}`;
  });
  if (issues.length > shown.length) shown.push(`and ${issues.length - shown.length} more`);
  return new SchemaError(shown.join("; "));
}
