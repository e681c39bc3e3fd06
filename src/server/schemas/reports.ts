import { z } from "zod";
import { count, place, selection, text } from "./fields.js";
import { findPosition, findQuery } from "./find.js";
import { LIMITS } from "./limits.js";
import { STATES, valuesQuery } from "./messages.js";

export const reportRequest = z.strictObject({
  ...place,
  from: z.enum(["archive", "queue"]).describe("`queue` is only for a DLQ that the service does not archive"),
  state: z
    .enum([...STATES, "any"])
    .optional()
    .describe("In the archive. Default: open"),
  selection,
});
export type ApiReportRequest = z.infer<typeof reportRequest>;

export const peekReportRequest = reportRequest.extend({
  groupBy: valuesQuery.shape.groupBy.optional(),
  examplesOnly: z.boolean().default(false).describe("Only the first few messages, and one of each group"),
  bodyBytes: count.min(1).optional().describe("Where a body is cut. Default: nowhere"),
});

export const findReportRequest = z.strictObject({
  text: findQuery.shape.search,
  state: findQuery.shape.state,
  limit: count.min(1).max(LIMITS.page),
  position: findPosition.optional().describe("The `next` of the report before"),
});

export const discardSummary = z.object({ queue: text, actor: z.string(), count });
