import { z } from "zod";
import { APPROVAL_ACTIONS, APPROVAL_STATES } from "../../archive/approval-names.js";
import { count, group, id, name, nextCursor, paging, place, text, time } from "./fields.js";
import { changed, content } from "./messages.js";

const state = z.enum(APPROVAL_STATES);

export const approval = z
  .object({
    id,
    state,
    action: z.enum(APPROVAL_ACTIONS),
    vhost: z.string(),
    queue: z.string(),
    count: count.describe("How many messages it is about"),
    requestedBy: z.string(),
    requestedAt: time,
    expiresAt: time,
    reason: text.describe("The requester's"),
    decidedBy: text,
    decidedAt: time.nullable(),
    decisionReason: text.describe("The reason that was given, or the cause where it was voided or has expired"),
    jobId: id.nullable().describe("For a replay: the job, which the approval starts"),
    pace: z
      .object({
        canary: z.boolean(),
        canaryWaitMs: count.nullable(),
        rate: z.number().nullable(),
        maxDeaths: count.nullable(),
      })
      .nullable()
      .describe("For a replay: how the job is started"),
    letterId: id.nullable().describe("For an edit: the id of the archived message"),
    result: changed.nullable().describe("For an approved discard, once it has ended"),
  })
  .meta({ id: "Approval" });
export type ApiApproval = z.infer<typeof approval>;

export const approvalDetail = approval
  .extend({
    mayDecide: z.boolean().describe("Whether the caller may approve or reject it now"),
    filter: z.record(z.string(), z.string()).describe("For a discard: the conditions that selected its messages"),
    groups: z.array(group.extend({ count })).describe("For a discard: its largest failure groups"),
    edit: z.object({ before: content, after: content }).nullable().describe("For an edit, while it waits"),
  })
  .meta({ id: "ApprovalDetail" });
export type ApiApprovalDetail = z.infer<typeof approvalDetail>;

/** The answer, with status 202, of a route whose change has to wait. */
export const awaitsApproval = z.object({ approval }).describe("Nothing was changed. It waits for a second person");
export type ApiAwaitsApproval = z.infer<typeof awaitsApproval>;

export const approvalsQuery = z.strictObject({
  vhost: name.optional(),
  queue: name.optional(),
  state: state.optional(),
  ...paging,
});
export const approvalPage = z.object({
  approvals: z.array(approval),
  waiting: count.describe("How many wait in all the queues that the caller may see"),
  cursor: nextCursor,
});
export type ApiApprovalPage = z.infer<typeof approvalPage>;

export const approvalMessagesQuery = z.strictObject(paging);
export const approvalMessagePage = z.object({
  messages: z.array(z.object({ id: id.nullable().describe("Null in a replay from a queue"), messageId: text })),
  cursor: nextCursor,
});
export type ApiApprovalMessagePage = z.infer<typeof approvalMessagePage>;

export const approvalRulesQuery = z.strictObject(place);
const above = count.nullable().describe("A change of more messages than this waits. Null where none does");
export const approvalRules = z.object({ replay: above, edit: above, discard: above });
export type ApiApprovalRules = z.infer<typeof approvalRules>;
