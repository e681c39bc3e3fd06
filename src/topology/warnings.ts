import { isDeepStrictEqual } from "node:util";
import type { QueueDefinition } from "./definition.js";
import { bindingKey, planBindings } from "./plan.js";

/** A warning if one of `consumed` names the same queue as `definition`, with other bindings. */
export function differentBindingsWarning(
  definition: QueueDefinition,
  consumed: readonly QueueDefinition[],
): string | undefined {
  const keysOf = (each: QueueDefinition): Set<string> => new Set(planBindings(each).map(bindingKey));
  const differs = (other: QueueDefinition): boolean =>
    other.name === definition.name && !isDeepStrictEqual(keysOf(other), keysOf(definition));
  if (!consumed.some(differs)) return undefined;
  return (
    `Queue "${definition.name}" is consumed twice, with different bindings. Bindings belong to the queue, so each ` +
    "handler also gets the other's messages. Give each handler a queue of its own, or consume once with a router."
  );
}

/** What the definitions ask for that the broker does not do by itself, so that a consumer which only rejects lacks it. */
export function plainConsumerWarnings(definitions: readonly QueueDefinition[]): string[] {
  const namesWhere = (matches: (definition: QueueDefinition) => boolean): string =>
    [...new Set(definitions.filter(matches).map(({ name }) => `"${name}"`))].join(", ");
  const delayed = namesWhere(({ retry }) => retry.delays.length > 0);
  const looping = namesWhere(({ retry }) => retry.waitQueue !== undefined);
  return [
    delayed &&
      `Only Lazaret's consumer uses the wait queues of ${delayed}. A message that another consumer rejects goes ` +
        "straight to the DLQ, with no retry. For such a consumer, set retry: { delays: [] } and add a replay rule " +
        "to the service, or declare a loop with retry: { waitQueue, delay, attempts }.",
    looping &&
      `The broker does not enforce retry.attempts of ${looping}. Lazaret's consumer does. Another consumer must ` +
        "count the rounds in x-death and publish the last failure to the DLQ, or the message goes round for ever.",
  ].filter((warning) => warning !== "");
}
