import { z } from "zod";
import { count, nextCursor, paging, reason, text, time, topFailure } from "./fields.js";

const delivery = z.object({
  channel: z.string(),
  event: z.enum(["firing", "resolved"]),
  state: z.enum(["pending", "sent", "failed"]),
  attempts: count,
  error: text,
});

export const alert = z
  .object({
    id: z.string(),
    rule: z.string(),
    severity: z.enum(["warning", "error", "critical"]),
    kind: z.enum(["single", "folded", "storm"]).describe("A `folded` alert was not sent: its rule's `storm` was"),
    vhost: text,
    queue: text,
    group: text,
    summary: z.string(),
    advice: z.string(),
    failure: topFailure.nullable(),
    startedAt: time,
    endedAt: time.nullable(),
    deliveries: z.array(delivery),
    unrouted: z.boolean().describe("Channels have scopes, and none of them takes this alert"),
    snooze: z.object({ until: time, actor: z.string(), reason: z.string() }).nullable(),
    canSnooze: z.boolean().describe("There is a channel, and the caller may snooze this alert and end its snooze"),
  })
  .meta({ id: "Alert" });
export type ApiAlert = z.infer<typeof alert>;

export const snoozeRequest = z.strictObject({
  duration: z.string().min(1).max(64).describe('How long, such as "4h". At most "30d"'),
  reason: reason.describe("Why, for the action log and the console. A snooze is refused without one"),
});
export const endSnoozeQuery = z.strictObject({ reason });

export const alertsQuery = z.strictObject({ state: z.enum(["firing", "all"]).default("all"), ...paging });
export const alertPage = z.object({ alerts: z.array(alert), cursor: nextCursor });
export type ApiAlertPage = z.infer<typeof alertPage>;
