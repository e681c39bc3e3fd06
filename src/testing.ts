import { Attempt } from "./consumer/attempt.js";
import { decideFailure, type ParkReason, permanentReason } from "./consumer/decide.js";
import type { Handler } from "./consumer/handler.js";
import { readHistory } from "./consumer/history.js";
import { withMiddleware } from "./consumer/middleware.js";
import { type ConsumeOptions, checkConsumeOptions } from "./consumer/options.js";
import { outgoingMessage, PUBLISH_OPTIONS, type PublishOptions } from "./consumer/outgoing.js";
import { policyOf } from "./consumer/policy.js";
import { checkDefinition, type QueueDefinition } from "./topology/definition.js";
import { checkCount, checkKeys } from "./topology/validation.js";

/** A message as for `client.publish`, and how it is consumed. */
export interface RunOptions<Body = unknown>
  extends PublishOptions,
    Pick<ConsumeOptions<Body>, "timeout" | "isPermanent" | "middleware"> {
  /** Which attempt this is, counted from 1. Default: 1. */
  readonly attempt?: number;
}

/** What a consumer would do with the message. `error` is what the handler threw, or why it was not called. */
export type Outcome =
  | { readonly action: "ack" }
  /** `delayMs` is the least it would wait. It is `undefined` in a reject loop. */
  | { readonly action: "retry"; readonly delayMs: number | undefined; readonly error: unknown }
  | { readonly action: "park"; readonly reason: ParkReason; readonly error: unknown };

const OPTIONS = [...PUBLISH_OPTIONS, "attempt", "timeout", "isPermanent", "middleware"];

/**
 * Runs one attempt of `handler` with no broker, through the code that a consumer uses: encoding, decoding, the schema,
 * the middleware, the timeout and the decision. A throwing handler gives an outcome; only bad arguments make this fail.
 */
export async function runHandler<Body>(
  queue: QueueDefinition<Body>,
  handler: Handler<Body>,
  options: RunOptions<NoInfer<Body>>,
): Promise<Outcome> {
  const definition = checkDefinition(queue);
  checkKeys(options as unknown, OPTIONS, "runHandler");
  const { attempt = 1, timeout, isPermanent, middleware, ...sent } = options;
  const settings = checkConsumeOptions({ timeout, isPermanent, middleware }, definition.name);
  const policy = policyOf(definition);
  const arrival = { ...outgoingMessage({ routingKey: definition.name, ...sent }), redelivered: false };
  const history = { ...readHistory(arrival, policy), failedAttempts: checkCount(attempt, "runHandler: attempt") - 1 };

  const wrapped = withMiddleware(handler as Handler, settings.middleware);
  const work = { definition, handler: wrapped, timeoutMs: settings.timeoutMs };
  const result = await new Attempt(work, arrival, history).result;
  if (result.kind !== "failed") return { action: "ack" };
  const { error } = result;
  const decision = decideFailure(policy, { attempt, error, permanentReason: permanentReason(result, isPermanent) }, 0);
  if (decision.action === "park") return { action: "park", reason: decision.reason, error };
  const delayMs = decision.action === "retry" ? (decision.dueAt ?? decision.wait.ms) : undefined;
  return { action: "retry", delayMs, error };
}
