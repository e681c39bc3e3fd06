import { z } from "zod";
import { count, id, name, text, time, topFailure } from "./fields.js";
import { look } from "./looks.js";

export const queuesQuery = z.strictObject({
  vhost: name.optional().describe("Default: all"),
  range: z.enum(["1h", "24h", "30d"]).default("1h").describe("Of the depth history"),
});

const reach = z.object({ ok: z.boolean(), since: time, error: text }).meta({ id: "Reach" });
const known = count.nullable().describe("Null is unknown, not zero");

const queue = z
  .object({
    vhost: z.string(),
    name: z.string(),
    type: text,
    sources: z.array(z.string()).describe("The queues whose failures arrive here"),
    archived: z.boolean().describe("The service drains it into the archive"),
    missing: z.boolean().describe("The broker has no such queue"),
    open: known.describe("`inBroker` and `inArchive` together, as far as they are known"),
    inBroker: known,
    inArchive: known,
    consumers: known,
    oldestAt: text.describe("Of the oldest open dead letter. For those in the broker, it is at least this old"),
    oldestAgeMs: z.number().nullable(),
    topFailure: topFailure.nullable(),
    history: z
      .object({ from: time, stepMs: count, open: z.array(count.nullable()) })
      .nullable()
      .describe("The most open dead letters in each step. Null while the archive cannot be read"),
    archiver: z
      .object({ state: z.enum(["starting", "consuming", "waiting", "stopped", "closed"]), problem: text })
      .nullable(),
    look: look.nullable().describe("The latest, while it is kept"),
  })
  .meta({ id: "Queue" });
export type ApiQueue = z.infer<typeof queue>;

const stop = z
  .object({
    id,
    vhost: z.string(),
    queue: z.string(),
    reader: z.enum(["archiver", "look"]).describe("What has stopped reading the queue"),
    attempts: count.describe("How many in a row broke off"),
    since: time,
  })
  .meta({ id: "Stop" });
export type ApiStop = z.infer<typeof stop>;

export const resumed = z.object({ actionId: id });

export const queueList = z.object({
  queues: z.array(queue).describe("Fullest first"),
  vhosts: z.array(
    z.object({
      name: z.string(),
      polledAt: time.nullable().describe("Null until the first poll has ended"),
      broker: reach.nullable(),
      management: reach.nullable().describe("Null where there is no management API"),
      notes: z.array(z.string()).describe("What cannot be seen"),
    }),
  ),
  archive: reach,
  stops: z.array(stop).nullable().describe("Each waits for an operator. Null while the archive cannot be read"),
});
export type ApiQueueList = z.infer<typeof queueList>;
