import { type NewEvent, recordEvents } from "./actions.js";
import type { Writing } from "./database.js";
import { type LetterState, type Place, rowId } from "./letter.js";

export interface StateChange {
  from: LetterState;
  to: LetterState;
  /** The entry for the letters' history. Leave it out for a temporary change, such as a claim that is released. */
  event?: NewEvent;
}

/**
 * Changes the state of the letters that are in state `from`, and returns their ids. Give it at most 10,000. If two
 * callers want the same letter, only one gets it, so a change from `open` to `replaying` serves as a claim.
 */
export async function changeState(trx: Writing, ids: readonly string[], change: StateChange): Promise<string[]> {
  if (ids.length === 0) return [];
  const { from, to, event } = change;
  const rows = await trx
    .updateTable("letters")
    .set({ state: to, closed_at: to === "replayed" || to === "discarded" ? Date.now() : null })
    .where("id", "in", ids.map(rowId))
    .where("state", "=", from)
    .returning(["id", "vhost", "queue", "group_id"])
    .execute();
  await addToGroups(trx, rows, from, -1);
  await addToGroups(trx, rows, to, 1);
  const changed = rows.map(({ id }) => String(id));
  if (event) await recordEvents(trx, changed, event);
  return changed;
}

/** Adds the letters to (1) or subtracts them from (-1) their groups' counts for one state. */
export async function addToGroups(
  trx: Writing,
  letters: readonly (Place & { group_id: string })[],
  state: LetterState,
  sign: 1 | -1,
): Promise<void> {
  for (const [{ vhost, queue, group_id }, count] of tally(letters, (row) => [row.vhost, row.queue, row.group_id])) {
    await trx
      .updateTable("letter_groups")
      .set((eb) => ({ [state]: eb(state, "+", sign * count) }))
      .where((eb) => eb.and({ vhost, queue, group_id }))
      .execute();
  }
}

/** The first row of each key, with the number of rows that have that key. */
export function tally<Row>(rows: readonly Row[], keyOf: (row: Row) => (string | number)[]): [Row, number][] {
  const entries = new Map<string, [Row, number]>();
  for (const row of rows) {
    const key = keyOf(row).join("\0");
    const entry = entries.get(key);
    if (entry) entry[1]++;
    else entries.set(key, [row, 1]);
  }
  return [...entries.values()];
}
