import { z } from "zod";
import { grantKeys, role } from "../../auth/scope-schema.js";

export const session = z
  .object({
    name: z.string().describe("The token's or the person's name, as the action log records it"),
    role: role.describe("The highest role on any queue"),
    grants: z.array(z.object(grantKeys)).describe("The roles, each on the vhosts and queues that its patterns match"),
    masked: z.boolean().describe("Whether masks apply to anything that this session sees"),
    approvals: z.boolean().describe("Whether any change needs a second person"),
    teams: z
      .boolean()
      .describe("Whether the config has a role on only some queues, single sign-on, approvals or required reasons"),
    csrfToken: z
      .string()
      .nullable()
      .describe("For the X-CSRF-Token header. Null with a bearer token, which needs none"),
    expiresAt: z.iso.datetime().nullable(),
    vhosts: z.array(z.string()),
    version: z.string().describe("Lazaret's"),
  })
  .meta({ id: "Session" });
export type ApiSession = z.infer<typeof session>;
