import type { Selectable } from "kysely";
import type { Archive, Tables, Writing } from "./database.js";
import { type Place, rowId } from "./letter.js";
import { type IsVisible, whereVisible } from "./places.js";

/**
 * Who makes a change: a person, a token's name, `cli:<user>`, or `lazaret` for what it does by itself. A `Caller` is
 * one, and brings their reason along.
 */
export type Actor = string | { name: string; reason?: string; approval?: { id: string; by?: string } };

export function nameOf(actor: Actor): string {
  return typeof actor === "string" ? actor : actor.name;
}

/** An entry for the action log. It must hold no message content. */
export interface NewAction {
  actor: Actor;
  /** Such as `discard`, `undo`, `edit`, `revert`, `replay` or `retention`. */
  kind: string;
  vhost?: string;
  queue?: string;
  /** For messages that are not in the archive. `recordEvents` counts those that are. */
  count?: number;
  detail?: Record<string, unknown>;
}

export interface Action {
  id: string;
  at: number;
  actor: string;
  kind: string;
  vhost: string | null;
  queue: string | null;
  count: number;
  /** As the actor typed it. */
  reason: string | null;
  /** For a discard in `ActionLog.list`: how many of its letters have been opened again. */
  restored?: number;
  detail: Record<string, unknown>;
}

/** What an action did to some letters, for their history. */
export interface NewEvent {
  actionId: string;
  /** Such as `discarded`, `restored`, `edited`, `reverted`, `replayed` or `replay-failed`. */
  kind: string;
  note?: string;
}

export interface Paging {
  /** From the page before. */
  cursor?: string;
  limit?: number;
}

export type LogQuery = Paging & Partial<Place>;

/** An entry must meet every condition that is given. */
export interface ActionQuery extends LogQuery {
  actor?: string;
  kind?: string;
  /** At this time or later. */
  since?: number;
  /** Before this time. */
  until?: number;
}

const DEFAULT_PAGE = 100;

/** Call it in the transaction that makes the change. Gives the action's id. */
export async function recordAction(trx: Writing, action: NewAction): Promise<string> {
  const { actor, kind, vhost = null, queue = null, count = 0 } = action;
  const { id } = await trx
    .insertInto("actions")
    .values({ at: Date.now(), actor: nameOf(actor), kind, vhost, queue, count, detail: storedDetail(action) })
    .returning("id")
    .executeTakeFirstOrThrow();
  return String(id);
}

/** Gives an entry its final count and detail. */
export async function completeAction(trx: Writing, id: string, action: NewAction): Promise<void> {
  const values = { count: action.count ?? 0, detail: storedDetail(action) };
  await trx.updateTable("actions").set(values).where("id", "=", rowId(id)).execute();
}

function storedDetail({ actor, detail }: NewAction): string {
  const { reason, approval }: Partial<Exclude<Actor, string>> = typeof actor === "string" ? {} : actor;
  return JSON.stringify({ reason, approval: approval?.id, approvedBy: approval?.by, ...detail });
}

/** Adds to the history of at most 10,000 letters, and to the count of the action. */
export async function recordEvents(trx: Writing, ids: readonly string[], event: NewEvent): Promise<void> {
  if (ids.length === 0) return;
  const actionId = rowId(event.actionId);
  await trx
    .insertInto("letter_events")
    .columns(["letter_id", "message_id", "action_id", "at", "kind", "note"])
    .expression(
      trx
        .selectFrom("letters")
        .select(({ val }) => [
          "id",
          "message_id",
          val(actionId).as("action_id"),
          val(Date.now()).as("at"),
          val(event.kind).as("kind"),
          val(event.note ?? null).as("note"),
        ])
        .where("id", "in", ids.map(rowId)),
    )
    .execute();
  await trx
    .updateTable("actions")
    .set((eb) => ({ count: eb("count", "+", ids.length) }))
    .where("id", "=", actionId)
    .execute();
}

/** For messages that are not in the archive. It sets the total, so that a write whose answer was lost can be made again. */
export async function setActionCount(trx: Writing, actionId: string, count: number): Promise<void> {
  await trx.updateTable("actions").set({ count }).where("id", "=", rowId(actionId)).execute();
}

/** The newest first. With `vhosts`, only the actions in those and the actions that belong to no vhost. */
export async function listActions(
  archive: Archive,
  { vhost, queue, actor, kind, since, until, cursor, limit = DEFAULT_PAGE }: ActionQuery = {},
  vhosts?: readonly string[],
  isVisible?: IsVisible,
): Promise<{ actions: Action[]; cursor: string | null }> {
  let query = archive.db.selectFrom("actions").selectAll().orderBy("id", "desc");
  if (vhosts) query = query.where((eb) => eb("vhost", "is", null).or("vhost", "in", vhosts));
  if (isVisible) query = query.where(await whereVisible(archive, "actions", isVisible));
  if (vhost !== undefined) query = query.where("vhost", "=", vhost);
  if (queue !== undefined) query = query.where("queue", "=", queue);
  if (actor !== undefined) query = query.where("actor", "=", actor);
  if (kind !== undefined) query = query.where("kind", "=", kind);
  if (since !== undefined) query = query.where("at", ">=", since);
  if (until !== undefined) query = query.where("at", "<", until);
  if (cursor !== undefined) query = query.where("id", "<", rowId(cursor));
  const rows = await query.limit(limit + 1).execute();
  return { actions: rows.slice(0, limit).map(actionOf), cursor: cursorAfter(rows, limit) };
}

export async function getAction({ db }: Archive, id: string): Promise<Action | undefined> {
  const row = await db.selectFrom("actions").selectAll().where("id", "=", rowId(id)).executeTakeFirst();
  return row && actionOf(row);
}

/** Which letters an action changed, also those that retention has since removed. */
export async function lettersOfAction(
  { db }: Archive,
  actionId: string,
  { cursor = "0", limit = DEFAULT_PAGE }: Paging = {},
): Promise<{ letters: { id: string; messageId: string | null; kind: string }[]; cursor: string | null }> {
  const rows = await db
    .selectFrom("letter_events")
    .select(["id", "letter_id", "message_id", "kind"])
    .where("action_id", "=", rowId(actionId))
    .where("id", ">", rowId(cursor))
    .orderBy("id")
    .limit(limit + 1)
    .execute();
  return {
    letters: rows
      .slice(0, limit)
      .map((row) => ({ id: String(row.letter_id), messageId: row.message_id, kind: row.kind })),
    cursor: cursorAfter(rows, limit),
  };
}

function actionOf(row: Selectable<Tables["actions"]>): Action {
  const { reason = null, ...detail } = JSON.parse(row.detail);
  return { ...row, id: String(row.id), reason, detail };
}

function cursorAfter(rows: readonly { id: number }[], limit: number): string | null {
  return rows.length > limit ? String(rows[limit - 1]?.id) : null;
}
