import { LazaretError } from "../errors.js";
import type { Properties } from "../message/properties.js";
import { type Actor, recordAction, recordEvents } from "./actions.js";
import type { Archive, Writing } from "./database.js";
import { rowId, type StoredLetter } from "./letter.js";
import { readLetters } from "./read.js";
import { editsAfter } from "./versions.js";

/** What is left out stays as it is now. */
export interface Edit {
  body?: Buffer;
  properties?: Properties;
  /** The version of the letter that the edit was made from. Without it, the edit replaces any other. */
  version?: string;
}

/**
 * Changes what a replay of an open letter sends. The original is kept, and an edit that equals it removes the edit.
 * Fails with NOT_FOUND if there is no such letter, with INVALID_INPUT if it is not open, and with UNSAFE if somebody
 * has edited it after `edit.version`.
 */
export function editLetter(archive: Archive, id: string, edit: Edit, actor: Actor): Promise<StoredLetter> {
  return archive.write((trx) => editLetterIn(trx, id, edit, actor));
}

/** The letter, if `editLetter` would take an edit that was made from this version. */
export async function editableLetter(trx: Writing, id: string, version?: string): Promise<StoredLetter> {
  const [letter] = await readLetters(trx, [id]);
  if (!letter) throw new LazaretError("NOT_FOUND", `The archive has no letter ${id}. Retention may have removed it.`);
  const { queue, state } = letter;
  if (state !== "open") {
    throw new LazaretError("INVALID_INPUT", `Letter ${id} of "${queue}" is ${state}. Only an open one can be edited.`);
  }
  const [newer] = version === undefined ? [] : await editsAfter(trx, version, { ids: [id] });
  if (newer) {
    const problem = `Message ${id} of "${queue}" was edited by ${newer.actor} after you read it.`;
    throw new LazaretError("UNSAFE", `${problem} Nothing was changed. Look at that edit first.`);
  }
  return letter;
}

/** `editLetter` as a part of a larger transaction. */
export async function editLetterIn(trx: Writing, id: string, edit: Edit, actor: Actor): Promise<StoredLetter> {
  const letter = await editableLetter(trx, id, edit.version);
  const { vhost, queue } = letter;
  const original = letter.original ?? letter.message;
  const { body = letter.message.body, properties = letter.message.properties } = edit;
  const reverts = body.equals(original.body) && properties.bytes.equals(original.properties.bytes);
  await trx.deleteFrom("letter_edits").where("letter_id", "=", rowId(id)).execute();
  if (!reverts) {
    await trx
      .insertInto("letter_edits")
      .values({ letter_id: rowId(id), properties: properties.bytes, body })
      .execute();
  }
  const actionId = await recordAction(trx, { actor, kind: reverts ? "revert" : "edit", vhost, queue });
  await recordEvents(trx, [id], {
    actionId,
    kind: reverts ? "reverted" : "edited",
    note: reverts ? "Back to the original." : undefined,
  });
  return { ...letter, message: { ...original, body, properties }, original: reverts ? null : original };
}
