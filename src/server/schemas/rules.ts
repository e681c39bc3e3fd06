import { z } from "zod";
import { count, id, text, time } from "./fields.js";

const ruleState = z.enum(["active", "paused", "backing-off"]);

export const rule = z
  .object({
    name: z.string(),
    vhost: z.string(),
    queues: z.array(z.string()),
    where: text.describe("Masked for a viewer where masks apply"),
    delaysMs: z.array(count).describe("The wait before each attempt"),
    rate: z.number().nullable().describe("The most messages a second"),
    state: ruleState,
    since: time.nullable().describe("Since when it is paused or backing off"),
    jobId: id.nullable().describe("The replay that it is running"),
    counts: z.object({
      waiting: count.describe("The messages that it will still retry"),
      retried: count.describe("All the replays that it has sent"),
      recovered: count.describe("Those that stayed away for `recoveredAfter`. A later death takes one off again"),
      givenUp: count.describe("The messages that it has left for a person after their last attempt"),
    }),
  })
  .meta({ id: "ReplayRule" });
export type ApiRule = z.infer<typeof rule>;

export const ruleList = z.object({ rules: z.array(rule) });
export type ApiRuleList = z.infer<typeof ruleList>;

export const dryRun = z.object({
  due: count.describe("Open messages whose delay is over, so that an active rule takes them now"),
  later: count.describe("Those whose delay is not over yet"),
  exhausted: count.describe("Those with no attempt left"),
  scanned: count.describe("How many open messages were tested"),
  complete: z.boolean().describe("False if the time ran out. The counts are then lower bounds"),
  sample: z.array(z.object({ id, queue: z.string(), attempts: count })).describe("The first 20 that are due"),
});
export type ApiDryRun = z.infer<typeof dryRun>;

export const retry = z.object({
  rule: z.string(),
  ruleState,
  status: z
    .enum(["waiting", "replayed", "given-up", "left"])
    .describe("`left`: a person or a change of the config took the message from the rule"),
  attempts: count.describe("Used so far, through all of the message's deaths"),
  maxAttempts: count,
  nextTryAt: time.nullable().describe("The earliest time. A rate, a pause or backing off makes it later"),
});
export type ApiRetry = z.infer<typeof retry>;
