import { z } from "zod";
import { groupId, id, place, reason, time } from "./fields.js";

const MAX_NOTE_CHARS = 1000;

export const note = z.object({ text: z.string(), actor: z.string(), at: time }).meta({ id: "Note" });
export type ApiNote = z.infer<typeof note>;

export const noteRequest = z.strictObject({
  ...place,
  look: id.optional().describe("For a queue that is not archived: a look that found the group"),
  group: groupId,
  text: z
    .string()
    .trim()
    .max(MAX_NOTE_CHARS)
    .refine((text) => !/\p{Cc}/u.test(text), "A note is one line, without control characters")
    .describe("An empty text removes the note"),
  reason,
});
export const noteReply = z.object({ note: note.nullable() });
