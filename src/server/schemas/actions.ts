import { z } from "zod";
import { count, id, name, nextCursor, paging, text, time } from "./fields.js";

export const actionsQuery = z.strictObject({ vhost: name.optional(), queue: name.optional(), ...paging });

const action = z
  .object({
    id,
    at: time,
    actor: z.string(),
    kind: z.string(),
    vhost: text,
    queue: text,
    count,
    reason: text,
    restored: count.optional().describe("For a discard: how many of its messages have been opened again"),
    detail: z.record(z.string(), z.unknown()).describe("For people. Its keys depend on `kind`, and may change"),
  })
  .meta({ id: "Action" });

export const actionPage = z.object({ actions: z.array(action), cursor: nextCursor });
export type ApiActionPage = z.infer<typeof actionPage>;

export const actionMessagesQuery = z.strictObject(paging);
export const actionMessagePage = z.object({
  messages: z.array(z.object({ id, messageId: text, kind: z.string() })),
  cursor: nextCursor,
});
export type ApiActionMessagePage = z.infer<typeof actionMessagePage>;
