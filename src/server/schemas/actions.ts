import { z } from "zod";
import { count, filter, id, name, nextCursor, paging, text, time } from "./fields.js";

const actionFilter = z.strictObject({
  vhost: name.optional(),
  queue: name.optional(),
  actor: name.optional().describe("The whole name, as the log has it"),
  kind: name.optional(),
  since: filter.since,
  until: filter.since.describe("Only entries before this, which is written as `since` is"),
});
export type ApiActionFilter = z.infer<typeof actionFilter>;

export const actionsQuery = actionFilter.extend(paging);
export const actionsExportQuery = actionFilter.extend({ format: z.enum(["csv", "ndjson"]).default("ndjson") });

const action = z
  .object({
    id,
    at: time,
    actor: z.string(),
    kind: z.string(),
    vhost: text,
    queue: text,
    count,
    reason: text.describe("As the actor typed it. Masks do not apply to it"),
    restored: count.optional().describe("For a discard: how many of its messages have been opened again"),
    detail: z.record(z.string(), z.unknown()).describe("For people. Its keys depend on `kind`, and may change"),
  })
  .meta({ id: "Action" });
export type ApiAction = z.infer<typeof action>;

export const actionPage = z.object({ actions: z.array(action), cursor: nextCursor });
export type ApiActionPage = z.infer<typeof actionPage>;

export const actionMessagesQuery = z.strictObject(paging);
export const actionMessagePage = z.object({
  messages: z.array(z.object({ id, messageId: text, kind: z.string() })),
  cursor: nextCursor,
});
export type ApiActionMessagePage = z.infer<typeof actionMessagePage>;
