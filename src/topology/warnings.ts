import type { QueueDefinition } from "./definition.js";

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
