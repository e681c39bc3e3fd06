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

const fields = Object.fromEntries(FAILURE_FIELDS.map((field) => [field, header])) as Record<
  keyof Failure,
  typeof header
>;

/** An entry of the config's `dialects`. */
export const dialectSchema = z.strictObject({
  name: z
    .string()
    .regex(/^[\w.-]{1,64}$/, 'It must be up to 64 letters, digits, ".", "-" or "_".')
    .refine(
      (name) => DIALECTS.every((each) => each.name !== name),
      "A built-in dialect has that name. Choose another.",
    ),
  headers: z
    .strictObject(fields)
    .refine(
      (given) => Object.keys(given).length > 0,
      `Name the header of at least one of: ${FAILURE_FIELDS.join(", ")}.`,
    ),
});
