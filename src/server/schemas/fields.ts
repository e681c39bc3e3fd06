import { z } from "zod";
import { MAX_REASON_CHARS } from "../../auth/reason.js";
import { LIMITS } from "./limits.js";

export const time = z.iso.datetime();
export const text = z.string().nullable();
export const count = z.number().int();
export const id = z.string().min(1).max(64);
export const byId = z.object({ id });
export const version = z.string().regex(/^\d{1,15}$/, "Give the version as it was read");
export const name = z.string().min(1).max(255);

/** In the query or the body, since proxies rewrite an encoded "/" in a path. */
export const place = {
  vhost: name.optional().describe("May be left out where the service covers only one"),
  queue: name,
};

/** Put it into the body of every route that changes something, or the query of a DELETE. `callerOf` picks it up. */
export const reason = z
  .string()
  .max(MAX_REASON_CHARS)
  .optional()
  .describe("Why, for the action log. The config can require it for some queues");
export const reasonOnly = z.strictObject({ reason }).nullish();

export const paging = {
  cursor: z.string().min(1).max(200).optional().describe("From the page before, with the same other parameters"),
  limit: z.coerce.number().int().min(1).max(LIMITS.page).default(50),
};
export const nextCursor = text.describe("Null on the last page. A page can be short, or empty, and still have one");

export const groupId = z.string().regex(/^[\da-f]{8}$/, "A group's id is eight hex digits");

/** A message must meet every condition that is given. */
export const filter = {
  where: z
    .string()
    .min(1)
    .max(LIMITS.whereChars)
    .optional()
    .describe("A CEL expression, as for `lazaret peek --where`"),
  search: z.string().min(1).max(LIMITS.searchChars).optional().describe("Text anywhere in the message, in any case"),
  group: groupId.optional(),
  since: z.string().min(1).max(64).optional().describe('A duration before now, such as "2h", or an ISO time'),
};

export const selection = z
  .strictObject({
    ...filter,
    groups: z.array(groupId).min(1).max(LIMITS.groups).optional().describe("Several groups, in place of `group`"),
    ids: z.array(id).min(1).max(LIMITS.ids).optional(),
    limit: z.number().int().min(1).optional(),
    all: z
      .literal(true)
      .optional()
      .describe("Required where nothing else is given, so that no slip selects everything"),
  })
  .refine((given) => Object.keys(given).length > 0, 'Give ids, a group or a filter, or else {"all": true}')
  .refine(({ group, groups }) => !(group && groups), "Give group or groups, and not both")
  .meta({ id: "Selection" });
export type ApiSelection = z.infer<typeof selection>;

export const group = z.object({ id: z.string(), failedQueue: text, errorType: text, pattern: text, reason: text });
export const topFailure = group
  .extend({
    count,
    among: count
      .optional()
      .describe("Where a look counted it: how many messages that read, from the head of the queue"),
  })
  .meta({ id: "TopFailure" });
