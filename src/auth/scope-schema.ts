import { z } from "zod";

/** An empty list is refused, since it could be meant as "all" or as "none". */
const patterns = z
  .array(z.string().min(1).max(255))
  .min(1, 'It must have a name or a pattern. "*" means all.')
  .max(1000);

/** The config's keys for a `Scope`. */
export const scopeKeys = {
  vhosts: patterns.optional().describe("Names or patterns of vhosts. Default: all"),
  queues: patterns.optional().describe("Names or patterns of queues. Default: all"),
};

export const role = z.enum(["viewer", "operator"]);

/** The config's keys for a `Grant`. */
export const grantKeys = {
  role: role.describe("A viewer reads, and an operator also replays, edits and discards"),
  ...scopeKeys,
};
