import { z } from "zod";
import { sizeOf } from "../id-ranges.js";
import { account } from "./failure.js";
import {
  count,
  filter,
  group,
  id,
  name,
  nextCursor,
  paging,
  place,
  reason,
  selection,
  text,
  time,
  version,
} from "./fields.js";
import { LIMITS } from "./limits.js";
import { note } from "./notes.js";
import { retry } from "./rules.js";

export const STATES = ["open", "replaying", "replayed", "discarded"] as const;

/** Which messages a request reads: those of a queue in the archive, or those that a look saw. */
const store = {
  ...place,
  look: id.optional().describe("Read this look, and not the archive"),
  state: z
    .enum([...STATES, "any"])
    .default("open")
    .describe("In the archive"),
};

export const groupsQuery = z.strictObject({
  ...store,
  hours: z.coerce.number().int().min(1).max(720).default(24).describe("How far back the histograms reach"),
});

export const groupList = z.object({
  groups: z.array(
    group
      .extend({
        count,
        firstAt: text,
        lastAt: text,
        note: note.nullable(),
        histogram: z.array(count).describe("Its failures, in any state, in each step from `histogram.from`"),
      })
      .meta({ id: "Group" }),
  ),
  more: z.boolean().describe(`Only the largest ${LIMITS.groups} are given`),
  histogram: z.object({ from: time, stepMs: count }),
});
export type ApiGroupList = z.infer<typeof groupList>;

export const messagesQuery = z.strictObject({
  ...store,
  ...filter,
  order: z.enum(["newest", "oldest"]).default("newest").describe("By arrival"),
  ...paging,
});

const row = z.object({
  id,
  vhost: z.string(),
  queue: z.string(),
  state: z.enum([...STATES, "queued"]).describe("`queued`: a look saw it in the broker"),
  group: z.string(),
  messageId: text,
  failedAt: text,
  archivedAt: time.nullable(),
  edited: z.boolean(),
});

export const messageRow = row
  .extend({
    errorType: text,
    errorMessage: text,
    reason: text,
    failedQueue: text,
    routingKey: z.string().describe("The original, where that is known"),
    replayCount: count,
    bytes: count,
    preview: text.describe("The start of the body. Null unless it is text"),
  })
  .meta({ id: "MessageRow" });
export type ApiMessageRow = z.infer<typeof messageRow>;

export const messagePage = z.object({
  messages: z.array(messageRow),
  cursor: nextCursor,
  scanned: count,
  warnings: z.array(z.string()),
});
export type ApiMessagePage = z.infer<typeof messagePage>;

export const countQuery = z.strictObject({
  ...store,
  ...filter,
  cursor: z.string().min(1).max(4000).optional().describe("From the reply before, with the same other parameters"),
});

export const messageCount = z.object({
  selected: count.describe("Like the other figures and the warnings, it covers all the replies so far"),
  scanned: count,
  undecided: count.describe("Not selected, because the filter does not apply to them"),
  warnings: z.array(z.string()),
  cursor: text.describe("Null once every message has been read, and only then is the count whole"),
});
export type ApiMessageCount = z.infer<typeof messageCount>;

export const valuesQuery = z.strictObject({
  ...store,
  ...filter,
  groupBy: z.string().min(1).max(LIMITS.whereChars).describe("A CEL expression, as for `lazaret peek --group-by`"),
  cursor: paging.cursor,
});

export const valuePage = z.object({
  values: z
    .array(
      z.object({
        id: z.string().describe("The same for equal values. Add up the counts of all replies by it"),
        value: text.describe("Its start, as text. Null for the messages that have none"),
        where: text.describe("A filter that selects these messages, where one can be written"),
        count,
      }),
    )
    .describe("Of the messages that this reply read, the largest first"),
  otherValues: count.describe("Messages that are in none of `values`, because there were too many of those"),
  scanned: count,
  warnings: z.array(z.string()),
  cursor: nextCursor,
});
export type ApiValuePage = z.infer<typeof valuePage>;

const header = z
  .object({
    name: z.string().describe("In an array, the index"),
    depth: count.describe("What a table or an array holds comes right after it, one deeper"),
    type: z.enum([
      ...["string", "bytes", "boolean", "void", "timestamp", "array", "table", "decimal", "float", "double"],
      ...["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64"],
    ] as const),
    value: text.describe("Null for a table, an array and void"),
    base64: z.boolean(),
  })
  .meta({ id: "Header" });
export type ApiHeader = z.infer<typeof header>;

export const content = z.object({
  properties: z.record(z.string(), z.string()),
  headers: z.array(header),
  body: z.object({
    kind: z.enum(["json", "text", "binary", "withheld"]),
    text: z.string().describe("Base64 for a binary body"),
    bytes: count.describe("Of the body as it is stored"),
    gzip: z.boolean().describe("`text` is the unpacked form"),
    cut: z.boolean().describe("`text` is only the start"),
    schema: z.string().optional().describe("The schema by which `text` was decoded to JSON"),
    charset: z.string().optional().describe("The charset that `text` was decoded from, unless that is UTF-8"),
    problem: z.string().optional().describe("Why its schema does not explain the body, or not all of it"),
  }),
});
export type ApiContent = z.infer<typeof content>;

export const message = row
  .extend({
    exchange: z.string(),
    routingKey: z.string(),
    ...account.shape,
    ...content.shape,
    version: z.string().describe("It changes with each edit"),
    original: content.nullable().describe("As it was archived, where it has been edited"),
    history: z.array(z.object({ at: time, kind: z.string(), actor: text, actionId: text, note: text })),
    retry: retry.nullable().optional().describe("What a replay rule does with it. Only `getMessage` gives it"),
    links: z.object({
      earlier: id.nullable().describe("The message whose replay died as this one"),
      later: z.array(id).describe("What this one's replays died as"),
    }),
  })
  .meta({ id: "Message" });
export type ApiMessage = z.infer<typeof message>;

export const editedFrom = z.strictObject({
  version: version.optional().describe("The message's, as it was read. The change is refused after a later edit"),
  reason,
});

export const edit = z
  .strictObject({
    ...editedFrom.shape,
    body: z
      .union([z.strictObject({ text: z.string() }), z.strictObject({ base64: z.base64() })])
      .optional()
      .describe("It is packed again if the stored body is gzip. A body with a `schema` or `charset` takes only base64"),
    headers: z.record(name, z.string().max(4096).nullable()).optional().describe("Set as strings. Null removes one"),
  })
  .refine(({ body, headers }) => body !== undefined || headers !== undefined, "Give a body, headers or both");

export const exportQuery = z.strictObject({
  reason,
  ...store,
  ...filter,
  ids: z
    .string()
    .regex(/^[\w-]{1,64}(,[\w-]{1,64}){0,199}$/, "Give up to 200 ids, with commas between")
    .optional(),
});

const rowId = count.min(1).max(1e15);
const idRanges = z
  .array(z.tuple([rowId, rowId]))
  .min(1)
  .refine(
    (ranges) => sizeOf(ranges) <= LIMITS.rangedIds,
    `One discard takes at most ${LIMITS.rangedIds.toLocaleString("en")} messages. Give a limit`,
  )
  .describe("The first and last id of each run, as `reportDiscard` gives them");

export const discardRequest = z.strictObject({
  ...place,
  selection: selection.safeExtend({ idRanges: idRanges.optional() }),
  reason,
});
export const changed = z
  .object({ actionId: id.nullable().describe("Null where nothing changed"), count })
  .meta({ id: "Changed" });
export type ApiChanged = z.infer<typeof changed>;
