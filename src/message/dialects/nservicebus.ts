import { textOrNull, timeOrNull } from "../deaths.js";
import type { Dialect } from "./dialect.js";
import { nameOrNull, proseOrNull } from "./formats/values.js";

const FAILURE_HEADER =
  /^(NServiceBus\.(Retries|FLRetries|FailedQ|TimeOfFailure|ExceptionInfo\.)|ServiceControl\.EditOf)/;

/** NServiceBus's shared error queue. */
export const nServiceBus: Dialect = {
  name: "nservicebus",
  errorQueue: /^error$/,
  recognises: ({ headers }) => "NServiceBus.FailedQ" in headers || "NServiceBus.MessageId" in headers,
  part: { names: /^NServiceBus\.(ExceptionInfo\.|TimeOfFailure$)/, implied: { "NServiceBus.FailedQ": null } },

  read({ headers }) {
    if (!("NServiceBus.FailedQ" in headers)) return { ending: "reject", failure: {} };
    const time = textOrNull(headers["NServiceBus.TimeOfFailure"]);
    return {
      ending: "republish",
      failure: {
        errorType: proseOrNull(headers["NServiceBus.ExceptionInfo.ExceptionType"]),
        errorMessage: proseOrNull(headers["NServiceBus.ExceptionInfo.Message"]),
        errorStack: proseOrNull(headers["NServiceBus.ExceptionInfo.StackTrace"]),
        failedQueue: nameOrNull(headers["NServiceBus.FailedQ"]),
        // It writes a colon before the fraction.
        failedAt: timeOrNull(time?.replace(/^(\S{10}) (\S{8}):(\d{1,7}) Z$/, "$1T$2.$3Z")),
        host: textOrNull(headers["NServiceBus.ProcessingMachine"]),
      },
    };
  },

  headers: {
    what: "remove the Retries, FailedQ, TimeOfFailure and ExceptionInfo headers",
    reset: (headers) => headers.without((name) => FAILURE_HEADER.test(name)),
  },
};
