import { z } from "zod";
import { count, group, groupId } from "./fields.js";
import { groupsQuery } from "./messages.js";

export const whyQuery = groupsQuery.omit({ hours: true }).extend({ group: groupId });

const finding = z.object({
  where: z.string().describe("A filter that selects the messages which have it"),
  text: z.string(),
  count,
  share: z.number().describe("From 0 to 1, of the sampled messages"),
});

export const whyReport = z.object({
  total: count,
  scanned: count,
  groups: z
    .array(
      group.extend({
        count: count.describe("How many of its messages were read: the newest, up to 2,000"),
        sampled: count,
        comparedWith: z.enum(["traffic", "dead-letters", "nothing"]),
        compared: count,
        factors: z.array(finding.extend({ baselineShare: z.number() })).describe("The strongest first"),
        common: z.array(finding).describe("Where there was nothing to compare with: values that most of it has"),
        summary: z.string(),
      }),
    )
    .describe("Empty where the group has no messages"),
  warnings: z.array(z.string()),
});
export type ApiWhy = z.infer<typeof whyReport>;
