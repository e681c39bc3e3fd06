import { createRequire } from "node:module";
import type * as OpenTelemetry from "@opentelemetry/api";
import type { FieldTable } from "../message/field-table.js";
import { describeError } from "./handler-errors.js";

/** An open span. */
export interface Span {
  /** The headers that let a later span continue this trace. */
  readonly headers: Record<string, string>;
  /** Runs `work` with this span as the active one. */
  activate<T>(work: () => T): T;
  end(failure?: { error: unknown }): void;
}

type Attributes = Record<string, string | number | undefined>;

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

/** The span of one publish, or `undefined` when the program does not trace. */
export function startSend(exchange: string, attributes: Attributes): Span | undefined {
  const otel = api();
  return otel ? start(otel, "send", exchange || "amq.default", otel.context.active(), attributes) : undefined;
}

/** The span of one attempt, in the trace that `headers` carry, or `undefined` when the program does not trace. */
export function startProcess(queue: string, headers: FieldTable, attributes: () => Attributes): Span | undefined {
  const otel = api();
  if (!otel) return undefined;
  const parent = otel.propagation.extract(otel.ROOT_CONTEXT, headers, {
    keys: (table) => table.fields.map((field) => field.name),
    get: (table, name) => table.text(name),
  });
  return start(otel, "process", queue, parent, attributes());
}

function start(
  otel: typeof OpenTelemetry,
  operation: "send" | "process",
  destination: string,
  parent: OpenTelemetry.Context,
  more: Attributes,
): Span {
  const kind = operation === "send" ? otel.SpanKind.PRODUCER : otel.SpanKind.CONSUMER;
  const attributes = {
    "messaging.system": "rabbitmq",
    "messaging.operation.name": operation,
    "messaging.operation.type": operation,
    "messaging.destination.name": destination,
    ...more,
  };
  const span = otel.trace.getTracer("lazaret").startSpan(`${operation} ${destination}`, { kind, attributes }, parent);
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
