import { textOrNull, timeOrNull } from "../deaths.js";
import type { Dialect } from "./dialect.js";
import { Json } from "./formats/json.js";
import { attemptsAfter, lastSegment, proseOrNull, queueBefore } from "./formats/values.js";

const COUNTER = "MT-Redelivery-Count";

/** MassTransit's `_error` and `_skipped` queues. */
export const massTransit: Dialect = {
  name: "masstransit",
  errorQueue: /._(error|skipped)$/,
  recognises: ({ headers, properties }) =>
    "MT-Reason" in headers || COUNTER in headers || properties.contentType === "application/vnd.masstransit+json",
  part: { names: /^MT-Fault-/, implied: { "MT-Reason": "fault" } },

  read(view) {
    const { headers, exchange, routingKey } = view;
    if (!("MT-Reason" in headers)) return { ending: "reject", failure: {} };
    // MassTransit keeps the key, and never moves a message through the default exchange.
    const originalRoutingKey = exchange === "" ? null : routingKey;
    if (headers["MT-Reason"] !== "fault") {
      return {
        ending: "republish",
        isLatest: exchange?.endsWith("_skipped"),
        failure: { failedQueue: queueBefore("_skipped", view), originalRoutingKey },
        notes: ["No consumer took this type of message. The failing queue is derived from the _skipped queue's name."],
      };
    }
    return {
      ending: "republish",
      isLatest: exchange?.endsWith("_error"),
      failure: {
        errorType: proseOrNull(headers["MT-Fault-ExceptionType"]),
        errorMessage: proseOrNull(headers["MT-Fault-Message"]),
        errorStack: proseOrNull(headers["MT-Fault-StackTrace"]),
        failedQueue: lastSegment(headers["MT-Fault-InputAddress"]) ?? queueBefore("_error", view),
        originalRoutingKey,
        attempts: attemptsAfter(headers["MT-Fault-RetryCount"]),
        failedAt: timeOrNull(headers["MT-Fault-Timestamp"]),
        host: textOrNull(headers["MT-Host-MachineName"]),
      },
    };
  },

  headers: {
    what: `remove ${COUNTER}, MT-Reason and the MT-Fault headers`,
    reset: (headers) => headers.without((name) => [COUNTER, "MT-Reason"].includes(name) || name.startsWith("MT-Fault")),
  },

  body: {
    what: `remove ${COUNTER} from the envelope in the body`,
    otherwise: "A message that fails again gets only the redeliveries that it had left.",
    edit: (body) =>
      body.includes(COUNTER) ? (Json.read(body).get("headers")?.documentWithout([COUNTER]) ?? null) : null,
  },
};
