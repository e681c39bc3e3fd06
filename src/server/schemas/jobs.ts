import { z } from "zod";
import { count, group, id, name, nextCursor, paging, place, reason, selection, text, time, version } from "./fields.js";
import { LIMITS } from "./limits.js";

export const pace = z.strictObject({
  canary: z.boolean().optional().describe("Send one message of each failure group first. Default: true"),
  canaryWaitMs: count
    .min(0)
    .max(7 * 86_400_000)
    .optional()
    .describe("Default: the target's retry budget, and a margin"),
  rate: z.number().positive().optional().describe("The most messages a second"),
  maxDeaths: count.min(1).optional().describe("Stop when so many have died again"),
});

export const startRequest = pace.extend({
  version: version.optional().describe("The job's, or that of its one message. No message edited after it is sent"),
  reason,
});

const to = z.union([z.enum(["failed", "original"]), z.strictObject({ queue: name })]);
const from = z.enum(["archive", "queue"]);

export const course = {
  to: to.optional().describe('Default: "failed", the queue that each message failed in'),
  allowKeyChange: z.boolean().optional(),
  editBody: z.boolean().optional().describe("Unwrap a framework's envelope, or reset its counters, in the body"),
};

export const jobRequest = z.strictObject({
  ...place,
  from: from.optional().describe("Default: the archive if the service drains this queue into it"),
  selection,
  groupBy: z
    .string()
    .min(1)
    .max(LIMITS.whereChars)
    .optional()
    .describe("A CEL expression. Each failure group gets one canary for each of its values"),
  ...course,
  ...pace.shape,
});
export type ApiJobRequest = z.infer<typeof jobRequest>;

const counts = { selected: count, replayed: count, failed: count, skipped: count };
const verdict = z.enum(["succeeded", "no-death-seen", "not-consumed", "died-again"]).nullable();
const canary = z.object({
  group,
  value: text.optional().describe("Only with `groupBy`. Null for the messages that have none"),
  messageId: text,
  queue: text,
  waitMs: z.number(),
  verdict,
  detail: text,
});

const outcome = z
  .object({
    ...counts,
    total: count.describe("How many messages were there at the start"),
    canary: verdict.describe("The worst verdict"),
    destinations: z.array(z.object({ exchange: text, queue: text, ...counts })),
    reasons: z.array(z.object({ reason: z.string(), detail: z.string(), count })).describe("Why messages stay"),
    resets: z.array(
      z.object({ dialect: z.string(), action: z.string(), editsBody: z.boolean(), omitted: text, count }),
    ),
    stopped: text,
    warnings: z.array(z.string()),
  })
  .meta({ id: "ReplayReport" });

export const job = z
  .object({
    id: z.string(),
    state: z.enum(["planning", "planned", "running", "paused", "cancelling", "done", "stopped", "cancelled", "failed"]),
    vhost: z.string(),
    queue: z.string(),
    from,
    to,
    selection: z.object({
      where: text,
      search: text,
      group: text,
      since: text,
      limit: count.nullable(),
      ids: count.nullable().describe("How many were named"),
    }),
    canary: z.boolean(),
    groupBy: text,
    rate: z.number().nullable(),
    allowKeyChange: z.boolean(),
    editBody: z.boolean(),
    actor: z.string(),
    createdAt: time,
    startedAt: time.nullable(),
    finishedAt: time.nullable(),
    progress: z.object({ done: count, total: count, waitingFor: text.describe("The queue that has no room just now") }),
    plan: z.object({ sendable: count, report: outcome, canaries: z.array(canary).nullable() }).nullable(),
    report: outcome.nullable(),
    canaries: z.array(canary.extend({ sentAt: time.nullable(), deadline: time.nullable() })),
    diedAgain: count.describe("How many are known to have died again. The next two say whether that is all"),
    deathsFollowed: z.boolean().describe("The service archives the queue, so `diedAgain` keeps up to date"),
    deathsCountedAt: time.nullable().describe("Otherwise, when the whole queue was searched. Null if it was not"),
    version: z.string().describe("Give it to `start`, to send the messages only as they were planned"),
    problem: text,
    problemCode: text.describe("For a job that failed: the kind of error, such as INVALID_INPUT"),
  })
  .meta({ id: "Job" });
export type ApiJob = z.infer<typeof job>;

export const jobsQuery = z.strictObject({ vhost: name.optional(), queue: name.optional(), ...paging });
export const jobPage = z.object({ jobs: z.array(job), cursor: nextCursor });
export type ApiJobPage = z.infer<typeof jobPage>;

export const jobMessagesQuery = z.strictObject({ diedAgain: z.stringbool().optional(), ...paging });
export const jobMessagePage = z.object({
  messages: z.array(
    z.object({
      id: id.nullable().describe("Of the archived message. Null in a replay from a queue"),
      messageId: text,
      outcome: z.enum(["pending", "replayed", "failed", "skipped"]),
      diedAgainAs: id.nullable(),
      diedAgainOf: group.nullable().describe("The failure group of `diedAgainAs`, while the archive has that"),
    }),
  ),
  cursor: nextCursor,
});
export type ApiJobMessagePage = z.infer<typeof jobMessagePage>;
