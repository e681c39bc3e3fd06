import { z } from "zod";
import { count, id, name, nextCursor, paging } from "./fields.js";
import { LIMITS } from "./limits.js";
import { messageRow, STATES } from "./messages.js";

export const findQuery = z.strictObject({
  search: z.string().min(1).max(LIMITS.searchChars).describe("Text anywhere in the message, in any case"),
  state: z.enum([...STATES, "any"]).default("any"),
  limit: paging.limit,
  cursor: z.string().min(1).max(4000).optional().describe("From the reply before, with the same other parameters"),
});

/** What a cursor holds. */
export const findPosition = z.object({ vhost: name, queue: name, after: id.regex(/^\d{1,15}$/).optional() });

export const findPage = z.object({
  messages: z.array(messageRow).describe("By vhost and queue, and in each the newest first"),
  scanned: count.describe("How many messages this reply read"),
  total: count.describe("How many the whole search covers"),
  queues: count.describe("How many archived queues those are in"),
  notSearched: z
    .array(z.object({ vhost: z.string(), queue: z.string(), inBroker: count.nullable().describe("Null is unknown") }))
    .describe("Watched queues, and archived ones that may still have messages in the broker"),
  cursor: nextCursor,
});
export type ApiFindPage = z.infer<typeof findPage>;
