import { type Actor, nameOf, recordAction } from "./actions.js";
import type { Archive, Writing } from "./database.js";
import type { Place } from "./letter.js";

/** What a person wrote on a failure group, such as a ticket's link. */
export interface Note {
  text: string;
  actor: string;
  at: number;
}

/** The notes of a queue, by the ids of their groups. */
export async function readNotes({ db }: Archive, { vhost, queue }: Place): Promise<Map<string, Note>> {
  const rows = await db
    .selectFrom("group_notes")
    .select(["group_id", "text", "actor", "at"])
    .where((eb) => eb.and({ vhost, queue }))
    .execute();
  return new Map(rows.map(({ group_id, ...note }) => [group_id, note]));
}

/** Replaces a group's note, and logs that. An empty text removes it. */
export function setNote(
  archive: Archive,
  { vhost, queue }: Place,
  group: string,
  text: string,
  actor: Actor,
): Promise<Note | undefined> {
  const key = { vhost, queue, group_id: group };
  return archive.write(async (trx) => {
    const before = await trx
      .deleteFrom("group_notes")
      .where((eb) => eb.and(key))
      .returning("text")
      .executeTakeFirst();
    if (text === "") {
      if (before)
        await recordAction(trx, { actor, kind: "note-removed", vhost, queue, detail: { group, note: before.text } });
      return undefined;
    }
    const note = { text, actor: nameOf(actor), at: Date.now() };
    await trx
      .insertInto("group_notes")
      .values({ ...key, ...note })
      .execute();
    await recordAction(trx, { actor, kind: "note", vhost, queue, detail: { group, note: text } });
    return note;
  });
}

/** Removes the notes that were written up to `time`, except on groups that still have letters. */
export async function removeOldNotes(trx: Writing, time: number): Promise<void> {
  await trx
    .deleteFrom("group_notes")
    .where("at", "<=", time)
    .where(({ not, exists, selectFrom }) =>
      not(
        exists(
          selectFrom("letter_groups as kept")
            .select("kept.group_id")
            .whereRef("kept.vhost", "=", "group_notes.vhost")
            .whereRef("kept.queue", "=", "group_notes.queue")
            .whereRef("kept.group_id", "=", "group_notes.group_id"),
        ),
      ),
    )
    .execute();
}
