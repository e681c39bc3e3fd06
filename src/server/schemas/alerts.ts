import { z } from "zod";
import { count, nextCursor, paging, text, time, topFailure } from "./fields.js";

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
  })
  .meta({ id: "Alert" });
export type ApiAlert = z.infer<typeof alert>;

export const alertsQuery = z.strictObject({ state: z.enum(["firing", "all"]).default("all"), ...paging });
export const alertPage = z.object({ alerts: z.array(alert), cursor: nextCursor });
export type ApiAlertPage = z.infer<typeof alertPage>;
