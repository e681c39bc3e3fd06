import { z } from "zod";
import { count, name, text, time } from "./fields.js";

export const auditQuery = z.strictObject({ vhost: name.optional() });

const named = { id: z.string(), name: z.string() };
const node = z.union([
  z.object({ ...named, kind: z.literal("queue"), role: z.string(), type: z.string(), messages: count.nullable() }),
  z.object({ ...named, kind: z.literal("exchange"), type: text }),
  z.object({ ...named, kind: z.enum(["loss", "unknown"]) }),
]);
const edge = z.object({
  from: z.string(),
  to: z.string(),
  label: z.string(),
  status: z.enum(["ok", "loses", "unknown"]),
});

const finding = z.object({
  rule: z.string(),
  severity: z.enum(["error", "warning", "info"]),
  vhost: z.string(),
  queue: z.string(),
  message: z.string(),
  fix: z.string(),
  fixSummary: z.string().describe("What the fix changes, or the advice, in words"),
  fixable: z.boolean().describe("Whether `lazaret audit --fix` can apply it"),
});

export const auditReport = z
  .object({
    vhost: z.string(),
    at: time,
    stale: z.boolean().describe("The management API does not answer now, and this is from when it last did"),
    findings: z.array(finding),
    summary: z.object({ error: count, warning: count, info: count, queues: count }),
    notes: z.array(z.string()),
    graph: z.object({ nodes: z.array(node), edges: z.array(edge) }),
  })
  .meta({ id: "Audit" });
export type ApiAudit = z.infer<typeof auditReport>;
