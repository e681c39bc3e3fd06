import { z } from "zod";
import { APPROVAL_ACTIONS } from "../../archive/approval-names.js";
import { scopeKeys } from "../../auth/scope-schema.js";
import { parseDuration } from "../../duration.js";
import { parsed } from "./values.js";

const rule = z
  .strictObject({
    ...scopeKeys,
    actions: z
      .array(z.enum(APPROVAL_ACTIONS))
      .min(1, "It must have replay, edit or discard. Leave it out for all three.")
      .default([...APPROVAL_ACTIONS])
      .describe("The kinds of change that wait. Going back to a message's original is an edit"),
    above: z
      .number()
      .int()
      .min(0)
      .default(0)
      .describe(
        "Only a change of more messages than this waits. An edit changes one message, so it waits only with `0`",
      ),
    expiresAfter: parsed((text) => parseDuration(text, "It"))
      .refine((ms) => ms >= 1000 && ms <= 30 * 86_400_000, "It must be from 1s to 30d.")
      .prefault("24h")
      .describe("How long a request waits, from `1s` to `30d`. The shortest of the matching entries applies"),
  })
  .refine(
    ({ actions, above }) => above === 0 || actions.some((action) => action !== "edit"),
    'An edit changes one message, so with "above" this rule would never apply. Leave "above" out.',
  );

export const approvalsSchema = z
  .array(rule)
  .max(100)
  .default([])
  .describe(
    "A change waits for a second person if any entry matches it. `vhosts` and `queues` match the queue that the messages are in, and not a replay's destination",
  );
