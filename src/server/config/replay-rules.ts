import { z } from "zod";
import { parseDuration } from "../../duration.js";
import { LazaretError, messageOf } from "../../errors.js";
import type { ReplayRule } from "../../jobs/rules/rule.js";
import { matchesPattern } from "../../name-pattern.js";
import { Where } from "../../operations/filter/where.js";
import { parsed } from "./values.js";

const duration = parsed((text) => parseDuration(text, "It"))
  .refine((ms) => ms >= 100 && ms <= 30 * 86_400_000, "It must be from 100ms to 30d.")
  .transform(Math.round);

export const replayRuleSchema = z.strictObject({
  name: z
    .string()
    .regex(
      /^\w[\w.-]{0,63}$/,
      'It must be up to 64 letters, digits, ".", "-" or "_", and start with a letter or digit.',
    )
    .describe(
      "The rule's state and totals are stored under this name, and its jobs are in the action log as `rule:NAME`",
    ),
  vhost: z
    .string()
    .min(1)
    .optional()
    .describe("Needed where several vhosts archive queues of these names. Default: the one that archives the queues"),
  queues: z
    .array(z.string().min(1))
    .min(1, "Name at least one archived queue.")
    .max(1000)
    .describe("Exact names of archived queues of one vhost"),
  where: z
    .string()
    .min(1, "It must not be empty. Leave it out to select every dead letter.")
    .optional()
    .describe(
      "A filter, as for `--where`. A message that it does not apply to is not selected. Default: every dead letter",
    ),
  delays: z
    .array(duration)
    .min(1, "Give at least one delay, such as [1m, 10m].")
    .max(100)
    .describe("The wait before each attempt, from the message's arrival in the archive. Each is from `100ms` to `30d`"),
  rate: z
    .number()
    .min(1 / 3600, "It is in messages a second, and must be at least one an hour.")
    .optional()
    .describe("The most messages a second. Default: no limit"),
  recoveredAfter: duration
    .prefault("1m")
    .describe(
      "How long a replayed message must stay out of the archive to count as recovered. Set it above the time that your consumer takes to fail, its own retries included",
    ),
  alertAfter: duration
    .prefault("15m")
    .describe("How long the rule may be paused or backing off before alerts count its messages"),
});

function isAmong(entries: readonly string[], queue: string): boolean {
  return entries.some((entry) => matchesPattern(entry, queue));
}

/** Gives each rule its vhost. Throws INVALID_INPUT for a filter with a mistake, or a queue that is not archived. */
export function rulesOf(
  entries: readonly z.output<typeof replayRuleSchema>[],
  vhosts: readonly { name: string; archive: readonly string[] }[],
): ReplayRule[] {
  return entries.map((entry, index) => {
    function refuse(problem: string): never {
      throw new LazaretError("INVALID_INPUT", `replayRules[${index}] ("${entry.name}"): ${problem}`);
    }
    const named = vhosts.filter(({ name }) => name === (entry.vhost ?? name));
    if (named.length === 0) refuse(`the config has no vhost "${entry.vhost}".`);
    const pattern = entry.queues.find(
      (queue) => queue.includes("*") && !named.some(({ archive }) => archive.includes(queue)),
    );
    if (pattern !== undefined) refuse(`"${pattern}" is a pattern. A rule takes the names of its queues.`);
    const missing = entry.queues.find((queue) => !named.some(({ archive }) => isAmong(archive, queue)));
    if (missing !== undefined) refuse(`"${missing}" is not archived. List it under "archive" of its vhost.`);
    const [vhost, another] = named.filter(({ archive }) => entry.queues.every((queue) => isAmong(archive, queue)));
    if (!vhost) refuse("its queues are in different vhosts. Write one rule for each vhost.");
    if (another) refuse('several vhosts archive its queues. Name one with "vhost".');
    try {
      if (entry.where !== undefined) new Where(entry.where, Number.POSITIVE_INFINITY);
    } catch (error) {
      refuse(messageOf(error));
    }
    return { ...entry, vhost: vhost.name, queues: [...new Set(entry.queues)] };
  });
}
