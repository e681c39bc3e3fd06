import { z } from "zod";
import { FAILURE_FIELDS } from "../../message/dialects/custom.js";
import { DIALECTS } from "../../message/dialects/list.js";
import type { Failure } from "../../message/failure.js";
import { isDeathHeader, isOwnHeader } from "../../message/headers.js";

const header = z
  .string()
  .refine((name) => name !== "" && Buffer.byteLength(name) <= 255, "It must be a header's name, of 1 to 255 bytes.")
  .refine(
    (name) => !isDeathHeader(name) && !isOwnHeader(name),
    "The broker's and Lazaret's own headers are always read. Name a header that your consumers write.",
  )
  .optional();

const HIDDEN = "as text or a number. `masks.errorText` hides it";
const SHOWN =
  "as text of up to 255 bytes or a number. `masks.errorText` leaves it, so do not use it for an error's text";

/** What the header of each field holds. */
const CONTENTS: Record<keyof Failure, string> = {
  errorMessage: `the error's message, ${HIDDEN}`,
  errorStack: `the error's stack, ${HIDDEN}`,
  errorType: `the error's type, ${SHOWN}`,
  reason: `the reason for the failure, ${SHOWN}`,
  host: `the consumer's host, ${SHOWN}`,
  failedQueue: "the queue in which the message failed, to which a replay sends it",
  originalExchange: "the publisher's exchange, for a replay to the original route",
  originalRoutingKey: "the publisher's routing key, for a replay to the original route",
  attempts: "a whole number of attempts, or its digits as text. It is shown with nothing added for the first attempt",
  failedAt:
    "the time of the failure: an AMQP timestamp, ISO text with a zone, or the seconds or milliseconds since 1970",
};

const fields = Object.fromEntries(
  FAILURE_FIELDS.map((field) => [field, header.describe(`The header with ${CONTENTS[field]}`)]),
) as Record<keyof Failure, typeof header>;

/** An entry of the config's `dialects`. */
export const dialectSchema = z.strictObject({
  name: z
    .string()
    .regex(/^[\w.-]{1,64}$/, 'It must be up to 64 letters, digits, ".", "-" or "_".')
    .refine((name) => DIALECTS.every((each) => each.name !== name), "A built-in dialect has that name. Choose another.")
    .describe("The name that JSON output shows as `dialect`. It cannot be that of a built-in dialect"),
  headers: z
    .strictObject(fields)
    .refine(
      (given) => Object.keys(given).length > 0,
      `Name the header of at least one of: ${FAILURE_FIELDS.join(", ")}.`,
    )
    .describe("The header that holds each fact, for at least one of them. **A replay removes all these headers**"),
});
