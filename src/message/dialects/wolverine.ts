import { textOrNull } from "../deaths.js";
import { readCount } from "../headers.js";
import type { Dialect } from "./dialect.js";
import { lastSegment, proseOrNull, timeFromMilliseconds } from "./formats/values.js";

const QUEUE = "wolverine-dead-letter-queue";
const HEADERS = [
  "attempts",
  "exception-type",
  "exception-message",
  "exception-stack",
  "failed-at",
  "original-destination",
];

/** Wolverine. Its native mode only rejects, and its enhanced mode republishes with the exception. */
export const wolverine: Dialect = {
  name: "wolverine",
  errorQueue: /^wolverine-dead-letter-queue$/,
  // Its header names are ones that any program might use, so no single one counts.
  recognises: ({ headers, queue, exchange }) =>
    ("exception-type" in headers && "failed-at" in headers && "exception-message" in headers) ||
    ("attempts" in headers && (queue === QUEUE || exchange === QUEUE)),
  part: {
    names: /^(exception-(type|message|stack)|failed-at|original-destination)$/,
    atLeast: 2,
    implied: { "exception-type": null, "exception-message": null, "failed-at": null },
  },

  read({ headers }) {
    if (!("exception-type" in headers)) return { ending: "reject", failure: {} };
    const destination = textOrNull(headers["original-destination"]);
    return {
      ending: "republish",
      failure: {
        errorType: proseOrNull(headers["exception-type"]),
        errorMessage: proseOrNull(headers["exception-message"]),
        errorStack: proseOrNull(headers["exception-stack"]),
        failedQueue: destination?.startsWith("rabbitmq://queue/") ? lastSegment(destination) : null,
        attempts: readCount(headers.attempts) || null,
        failedAt: timeFromMilliseconds(headers["failed-at"]),
      },
    };
  },

  headers: {
    what: "remove attempts, failed-at, original-destination and the exception headers",
    reset: (headers) => headers.without((name) => HEADERS.includes(name)),
  },
};
