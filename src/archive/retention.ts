import { setImmediate } from "node:timers/promises";
import { recordAction, recordEvents } from "./actions.js";
import { type ColdDestination, isHeldBy } from "./cold.js";
import type { Archive, Writing } from "./database.js";
import { LETTER_STATES } from "./letter.js";
import { removeOldNotes } from "./notes.js";
import { HOUR_MS, startOf, summarizeQueues } from "./overview.js";
import { addToGroups, tally } from "./states.js";

/** How long things are kept, in milliseconds. What is left out is kept for good. */
export interface Retention {
  /** A replayed or discarded letter, from when it became so. */
  closedMs?: number;
  /** An open letter, from when it was archived. This destroys messages that nobody has dealt with. */
  openMs?: number;
  /** An entry of the action log or the note of a group, once none of its letters is left. */
  logMs?: number;
  /** Cold stores. A letter stays, however old, until each of them has confirmed that it holds a copy. */
  copiedTo?: readonly ColdDestination[];
}

interface Removed {
  closed: number;
  open: number;
}

const STEP = 500;
const ARRIVALS_KEPT_MS = 7 * 24 * HOUR_MS;
/** How long a replay rule's count outlives its letter, for a message that is slow to die again. */
const RULE_COUNTS_KEPT_MS = 30 * 24 * HOUR_MS;

/** Removes what is due, in short transactions, and logs it. A letter that is being replayed always stays. */
export async function applyRetention(
  archive: Archive,
  { closedMs, openMs, logMs, copiedTo = [] }: Retention,
  { signal, now = Date.now() }: { signal?: AbortSignal; now?: number } = {},
): Promise<Removed> {
  const removed = { closed: 0, open: 0 };
  let actionId: string | undefined;
  const inSteps = async (step: (trx: Writing) => Promise<number>): Promise<void> => {
    while (!signal?.aborted && (await archive.write(step)) > 0) await setImmediate();
  };
  const removeDue = async (trx: Writing, due: { id: number }[], kind: keyof Removed): Promise<number> => {
    if (due.length === 0) return 0;
    const ids = due.map(({ id }) => id);
    actionId ??= await recordAction(trx, { actor: "lazaret", kind: "retention", detail: { closedMs, openMs } });
    await recordEvents(trx, ids.map(String), { actionId, kind: kind === "open" ? "removed-open" : "removed" });
    await remove(trx, ids, now);
    removed[kind] += ids.length;
    return ids.length;
  };

  if (closedMs !== undefined) {
    await inSteps(async (trx) => {
      const due = trx
        .selectFrom("letters")
        .select("id")
        .where("closed_at", "<=", now - closedMs)
        .where(isHeldBy(copiedTo));
      return removeDue(trx, await due.limit(STEP).execute(), "closed");
    });
  }
  if (openMs !== undefined) {
    for (const { vhost, queue } of await summarizeQueues(archive)) {
      await inSteps(async (trx) => {
        const oldest = await trx
          .selectFrom("letters")
          .select(["id", "archived_at"])
          .where((eb) => eb.and({ vhost, queue, state: "open" }))
          .where(isHeldBy(copiedTo))
          .orderBy("id")
          .limit(STEP)
          .execute();
        const due = oldest.filter((row) => row.archived_at <= now - openMs);
        return removeDue(trx, due, "open");
      });
    }
  }
  if (logMs !== undefined) {
    const old = await archive.db
      .selectFrom("actions")
      .select("id")
      .where("at", "<=", now - logMs)
      .execute();
    for (const { id } of old) await inSteps((trx) => forget(trx, id));
    await archive.write((trx) => removeOldNotes(trx, now - logMs));
    await archive.write((trx) =>
      trx
        .deleteFrom("approvals")
        .where("unfinished", "=", 0)
        .where("requested_at", "<=", now - logMs)
        .execute(),
    );
  }
  await inSteps(async (trx) => {
    const old = trx
      .selectFrom("rule_letters")
      .select("letter_id")
      .where("removed_at", "<=", now - RULE_COUNTS_KEPT_MS);
    const deleted = await trx
      .deleteFrom("rule_letters")
      .where("letter_id", "in", old.limit(STEP))
      .executeTakeFirstOrThrow();
    return Number(deleted.numDeletedRows);
  });
  const keptFrom = now - ARRIVALS_KEPT_MS;
  await archive.write((trx) => trx.deleteFrom("arrivals").where("minute", "<", keptFrom).execute());
  return removed;
}

async function remove(trx: Writing, ids: readonly number[], now: number): Promise<void> {
  const rows = await trx
    .deleteFrom("letters")
    .where("id", "in", ids)
    .returning(["vhost", "queue", "group_id", "state", "failed_at"])
    .execute();
  await trx.deleteFrom("letter_contents").where("letter_id", "in", ids).execute();
  await trx.deleteFrom("letter_edits").where("letter_id", "in", ids).execute();
  await trx.deleteFrom("cold_receipts").where("letter_id", "in", ids).execute();
  await trx.updateTable("rule_letters").set({ removed_at: now }).where("letter_id", "in", ids).execute();
  for (const state of LETTER_STATES) {
    const inState = rows.filter((row) => row.state === state);
    await addToGroups(trx, inState, state, -1);
  }
  const hours = rows.map(({ vhost, queue, group_id, failed_at }) => {
    return { vhost, queue, group_id, hour: startOf(failed_at, HOUR_MS) };
  });
  for (const [key, count] of tally(hours, Object.values)) {
    const { hour, ...group } = key;
    await trx
      .updateTable("group_hours")
      .set((eb) => ({ count: eb("count", "-", count) }))
      .where((eb) => eb.and(key))
      .execute();
    await trx
      .deleteFrom("group_hours")
      .where((eb) => eb.and({ ...key, count: 0 }))
      .execute();
    await trx
      .deleteFrom("letter_groups")
      .where((eb) => eb.and({ ...group, open: 0, replaying: 0, replayed: 0, discarded: 0 }))
      .execute();
  }
}

/**
 * Deletes the next `STEP` events of a logged action, or the action itself once it has none. Returns how many events it
 * deleted. It stops at events whose letter is still stored.
 */
async function forget(trx: Writing, actionId: number): Promise<number> {
  const events = trx.selectFrom("letter_events as e").select("e.id").where("e.action_id", "=", actionId);
  const step = events.orderBy("e.id").limit(STEP);
  const rows = await step.leftJoin("letters", "letters.id", "e.letter_id").select("letters.id as kept").execute();
  if (rows.some(({ kept }) => kept !== null)) return 0;
  if (rows.length === 0) await trx.deleteFrom("actions").where("id", "=", actionId).execute();
  else await trx.deleteFrom("letter_events").where("id", "in", step).execute();
  return rows.length;
}
