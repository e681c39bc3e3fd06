import type { Dialect } from "./dialect.js";
import { attemptsAfter, nameOrNull, proseOrNull } from "./formats/values.js";

const HEADERS = ["x-retry-count", "x-last-error", "x-first-failure-timestamp", "x-wait-queue", "x-retry-queue"];

/** The worker of @amqp-contract. Its headers are written by a retry, and its last step is a plain reject. */
export const amqpContract: Dialect = {
  name: "amqp-contract",
  // Many programs have an x-retry-count of their own, which is not ours to remove.
  recognises: ({ headers }) => "x-retry-count" in headers && "x-first-failure-timestamp" in headers,
  part: { names: /^x-first-failure-timestamp$/, implied: { "x-retry-count": null } },

  read({ headers }) {
    const errorMessage = proseOrNull(headers["x-last-error"]);
    const failedQueue = nameOrNull(headers["x-retry-queue"]);
    return {
      ending: "reject",
      failure: {
        errorMessage,
        attempts: attemptsAfter(headers["x-retry-count"]),
        // After a back-off, x-death shows only the retry exchanges.
        ...(failedQueue !== null && { failedQueue, originalExchange: null }),
      },
      notes: errorMessage === null ? [] : ["The error is the previous attempt's."],
    };
  },

  headers: {
    what: "remove x-retry-count, x-last-error and the other retry headers",
    reset: (headers) => headers.without((name) => HEADERS.includes(name)),
  },
};
