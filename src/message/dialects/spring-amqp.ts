import { textOrNull } from "../deaths.js";
import type { Dialect } from "./dialect.js";
import { javaCauseType } from "./formats/exceptions.js";
import { attemptsAfter, nameOrNull, proseOrNull } from "./formats/values.js";

const HEADERS = [
  "x-exception-message",
  "x-exception-stacktrace",
  "x-original-exchange",
  "x-original-routingKey",
  // The source has the first spelling, and the reference manual the second.
  "retry-count",
  "retry_count",
];

/** Spring AMQP's `RepublishMessageRecoverer`. */
export const springAmqp: Dialect = {
  name: "spring-amqp",
  recognises: ({ headers }) =>
    "x-exception-message" in headers ||
    "x-exception-stacktrace" in headers ||
    "x-original-routingKey" in headers ||
    ("__TypeId__" in headers && "retry-count" in headers),

  read({ headers, routingKey }) {
    const errorMessage = proseOrNull(headers["x-exception-message"]);
    const errorStack = proseOrNull(headers["x-exception-stacktrace"]);
    const originalExchange = textOrNull(headers["x-original-exchange"]);
    const originalRoutingKey = textOrNull(headers["x-original-routingKey"]);
    if ((errorMessage ?? errorStack ?? originalRoutingKey) === null) return { ending: "reject", failure: {} };
    const errorType = javaCauseType(errorStack);
    return {
      ending: "republish",
      isLatest: routingKey === `error.${originalRoutingKey}`,
      failure: {
        errorType,
        errorMessage,
        errorStack,
        originalExchange,
        originalRoutingKey,
        failedQueue: originalExchange === "" ? nameOrNull(originalRoutingKey) : null,
        attempts: attemptsAfter(headers["retry-count"]),
      },
      notes: errorType === null ? [] : ["The error's type is derived from the stack trace."],
      advice:
        'Spring records the original exchange but not the queue. Use the option "to", or the option "to" with ' +
        '"original", which also reaches every other queue bound to that exchange.',
    };
  },

  headers: {
    what: "remove retry-count and the x-exception and x-original headers",
    reset: (headers) => headers.without((name) => HEADERS.includes(name)),
  },
};
