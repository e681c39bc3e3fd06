import { createRequire } from "node:module";
import type * as OpenTelemetry from "@opentelemetry/api";
import type { ReconnectingConnection } from "../amqp/reconnecting-connection.js";
import type { WireMessage } from "../message/message.js";
import type { Properties } from "../message/properties.js";
import type { ConsumedMessage } from "./copies.js";
import { describeError } from "./handler-errors.js";

/** An open span. */
export interface Span {
  /** The headers that let a later span continue this trace. */
  readonly headers: Record<string, string>;
  /** Runs `work` with this span as the active one. */
  activate<T>(work: () => T): T;
  end(failure?: { error: unknown }): void;
}

const REGISTERED = Symbol.for("opentelemetry.js.api.1");
let loaded: typeof OpenTelemetry | null | undefined;

/** The program's own OpenTelemetry API. Until the program registers a tracer, nothing is loaded. */
function api(): typeof OpenTelemetry | null {
  if (!(globalThis as { [REGISTERED]?: { trace?: unknown } })[REGISTERED]?.trace) return null;
  try {
    loaded ??= createRequire(import.meta.url)("@opentelemetry/api") as typeof OpenTelemetry;
  } catch {
    // The tracer came from a copy that is bundled into something else, such as an agent.
    loaded = null;
  }
  return loaded;
}

/** The names that the broker makes up for one caller's replies. They would make each span's name unique. */
const ANONYMOUS = /^amq\.(gen-|rabbitmq\.reply-to)/;

/**
 * The span of one publish, or `undefined` when the program does not trace. `temporary`: the destination belongs to one
 * RPC caller, so it stays out of the span's name.
 */
export function startSend(
  message: WireMessage,
  connection: ReconnectingConnection,
  temporary: boolean,
): Span | undefined {
  const otel = api();
  if (!otel) return undefined;
  const { exchange, routingKey, properties } = message;
  const destination = destinationName([exchange, routingKey]);
  const anonymous = exchange === "" && ANONYMOUS.test(routingKey);
  return start(otel, temporary || anonymous ? "send" : `send ${destination}`, otel.context.active(), {
    kind: otel.SpanKind.PRODUCER,
    attributes: {
      ...commonAttributes("send", routingKey, properties, connection),
      "messaging.destination.name": destination,
      "messaging.destination.temporary": temporary || undefined,
      "messaging.destination.anonymous": anonymous || undefined,
    },
  });
}

/** The span of one attempt, in the trace that the message carries, or `undefined` when the program does not trace. */
export function startProcess(
  { message, history, policy }: ConsumedMessage,
  connection: ReconnectingConnection,
): Span | undefined {
  const otel = api();
  if (!otel) return undefined;
  const { exchange = "", routingKey, headers } = history;
  const parent = otel.propagation.extract(otel.ROOT_CONTEXT, headers, {
    keys: (table) => table.fields.map((field) => field.name),
    get: (table, name) => table.text(name),
  });
  const creation = otel.trace.getSpanContext(parent);
  const destination = destinationName([exchange, routingKey, routingKey === policy.queue ? "" : policy.queue]);
  return start(otel, `process ${destination}`, parent, {
    kind: otel.SpanKind.CONSUMER,
    links: creation ? [{ context: creation }] : [],
    attributes: {
      ...commonAttributes("process", routingKey, message.properties, connection),
      "messaging.destination.name": destination,
      "messaging.rabbitmq.message.delivery_tag": message.deliveryTag,
      "lazaret.attempt": history.failedAttempts + 1,
    },
  });
}

/** As OpenTelemetry's conventions for RabbitMQ spell it: the parts that are not empty, joined by colons. */
function destinationName(parts: readonly string[]): string {
  return parts.filter((part) => part !== "").join(":") || "amq.default";
}

function commonAttributes(
  operation: "send" | "process",
  routingKey: string,
  properties: Properties,
  connection: ReconnectingConnection,
): OpenTelemetry.Attributes {
  const server = connection.current?.address;
  return {
    "messaging.system": "rabbitmq",
    "messaging.operation.name": operation,
    "messaging.operation.type": operation,
    "messaging.rabbitmq.destination.routing_key": routingKey || undefined,
    "messaging.message.id": properties.get("messageId"),
    "messaging.message.conversation_id": properties.get("correlationId"),
    "messaging.replyto.name": properties.get("replyTo"),
    "server.address": server?.hostname,
    "server.port": server?.port,
  };
}

function start(
  otel: typeof OpenTelemetry,
  name: string,
  parent: OpenTelemetry.Context,
  options: OpenTelemetry.SpanOptions,
): Span {
  const span = otel.trace.getTracer("lazaret").startSpan(name, options, parent);
  const context = otel.trace.setSpan(parent, span);
  const headers: Record<string, string> = {};
  otel.propagation.inject(context, headers);
  return {
    headers,
    activate: (work) => otel.context.with(context, work),
    end(failure) {
      if (failure) {
        const { type, message, stack } = describeError(failure.error);
        span.recordException({ name: type, message, stack });
        span.setAttribute("error.type", type).setStatus({ code: otel.SpanStatusCode.ERROR, message });
      }
      span.end();
    },
  };
}
