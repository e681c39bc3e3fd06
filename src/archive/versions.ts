import type { Kysely } from "kysely";
import type { Tables } from "./database.js";
import { rowId } from "./letter.js";
import type { HistoryEntry } from "./read.js";

// A version is an id in the action log: a letter is newer than a version if a later action has edited it.
// It is no hash of the content, against which a masked value could be guessed.

const EDITS = ["edited", "reverted"];

/** The version of a letter with this history. */
export function versionOf(history: readonly HistoryEntry[]): string {
  const edits = history.filter(({ kind }) => EDITS.includes(kind));
  return String(Math.max(0, ...edits.map(({ actionId }) => Number(actionId))));
}

/** A version than which no letter is newer yet. */
export async function currentVersion(db: Kysely<Tables>): Promise<string> {
  const row = await db.selectFrom("actions").select("id").orderBy("id", "desc").limit(1).executeTakeFirst();
  return String(row?.id ?? 0);
}

/** The edits after `version` to some letters, or to those that a job has selected. The newest comes first. */
export async function editsAfter(
  db: Kysely<Tables>,
  version: string,
  letters: { ids: readonly string[] } | { jobId: number },
): Promise<{ id: string; actor: string }[]> {
  const edits = db
    .selectFrom("letter_events as e")
    .innerJoin("actions", "actions.id", "e.action_id")
    .select(["e.letter_id", "actions.actor"])
    .where("e.action_id", ">", rowId(version))
    .where("e.kind", "in", EDITS)
    .orderBy("e.id", "desc");
  const ids =
    "ids" in letters
      ? [0, ...letters.ids.map(rowId)]
      : db.selectFrom("job_items").select("position").where("job_id", "=", letters.jobId);
  const rows = await edits.where("e.letter_id", "in", ids).execute();
  return rows.map(({ letter_id, actor }) => ({ id: String(letter_id), actor }));
}
