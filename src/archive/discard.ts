import { setImmediate } from "node:timers/promises";
import { type Action, type Actor, lettersOfAction, type NewAction, recordAction, recordEvents } from "./actions.js";
import type { Archive } from "./database.js";
import { type LetterState, rowId } from "./letter.js";
import { changeState } from "./states.js";

/** Who makes a change, in which queue, and what else the action log should say. */
export type Author = Omit<NewAction, "kind" | "count">;

export interface Changed {
  /** Null where no letter changed, which the log does not record. */
  actionId: string | null;
  count: number;
}

const STEP = 500;

const CHANGES = {
  discard: { from: "open", to: "discarded", event: "discarded" },
  undo: { from: "discarded", to: "open", event: "restored" },
} satisfies Record<string, { from: LetterState; to: LetterState; event: string }>;

/** Opens again what one discard closed, but no letter that has changed since. */
export async function undoDiscard(archive: Archive, { id, vhost, queue }: Action, actor: Actor): Promise<Changed> {
  const author = { actor, vhost: vhost ?? undefined, queue: queue ?? undefined, detail: { undoes: id } };
  let changed: Changed = { actionId: null, count: 0 };
  for (let cursor: string | null = "0"; cursor !== null; ) {
    const page = await lettersOfAction(archive, id, { cursor, limit: STEP });
    const ids = page.letters.map((letter) => letter.id);
    const events = await archive.db
      .selectFrom("letter_events")
      .select(["letter_id", "action_id"])
      .where("letter_id", "in", [0, ...ids.map(rowId)])
      .orderBy("id")
      .execute();
    const lastAction = new Map(events.map((row) => [String(row.letter_id), row.action_id]));
    const unchanged = ids.filter((letter) => lastAction.get(letter) === rowId(id));
    changed = await changeLetters(archive, "undo", unchanged, author, changed);
    cursor = page.cursor;
  }
  return changed;
}

/**
 * Discards those of the letters that are open, or opens again those that are discarded. A discarded letter keeps its
 * bytes until retention removes it. Give what an earlier call returned as `before`, and both are one action in the log.
 * It works in short transactions: if one fails, those before it stand, and the log says so.
 */
export async function changeLetters(
  archive: Archive,
  kind: keyof typeof CHANGES,
  ids: readonly string[],
  author: Author,
  before: Changed = { actionId: null, count: 0 },
): Promise<Changed> {
  const { from, to, event } = CHANGES[kind];
  let changed = before;
  for (let at = 0; at < ids.length; at += STEP) {
    changed = await archive.write(async (trx) => {
      const moved = await changeState(trx, ids.slice(at, at + STEP), { from, to });
      if (moved.length === 0) return changed;
      const actionId = changed.actionId ?? (await recordAction(trx, { ...author, kind }));
      await recordEvents(trx, moved, { actionId, kind: event });
      return { actionId, count: changed.count + moved.length };
    });
    await setImmediate();
  }
  return changed;
}

interface RestoredCount {
  restored: number;
  /** How many letters of the queue had been restored since the discard, whichever discard had closed them. */
  ofAll: number;
}

/** The last count for each discard of each archive. */
const counted = new WeakMap<Archive, Map<string, RestoredCount>>();

/**
 * How many of a discard's letters have been opened again, by its undo or one by one. The log is read every few seconds
 * and a discard can be large, so its letters are counted again only after something has been restored.
 */
export async function countRestored(archive: Archive, { id, vhost, queue }: Action): Promise<number> {
  const { db } = archive;
  const undos = await db
    .selectFrom("actions")
    .select("count")
    .where((eb) => eb.and({ kind: "undo", vhost, queue }))
    .where("id", ">", rowId(id))
    .execute();
  const ofAll = undos.reduce((sum, { count }) => sum + count, 0);
  if (ofAll === 0) return 0;
  const known = counted.get(archive) ?? new Map<string, RestoredCount>();
  counted.set(archive, known);
  const last = known.get(id);
  if (last?.ofAll === ofAll) return last.restored;
  const row = await db
    .selectFrom("letter_events as discard")
    .innerJoin("letter_events as later", (join) =>
      join.onRef("later.letter_id", "=", "discard.letter_id").onRef("later.id", ">", "discard.id"),
    )
    .select(({ fn }) => fn.count("discard.id").distinct().as("restored"))
    .where("discard.action_id", "=", rowId(id))
    .where("later.kind", "=", CHANGES.undo.event)
    .executeTakeFirstOrThrow();
  const restored = Number(row.restored);
  known.set(id, { ofAll, restored });
  return restored;
}
