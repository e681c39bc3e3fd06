import { type Kysely, sql } from "kysely";
import { Properties } from "../message/properties.js";
import type { Archive, Tables } from "./database.js";
import { markOf, rowId, type StoredLetter } from "./letter.js";
import type { IsVisible } from "./places.js";

export interface HistoryEntry {
  at: number;
  /** `archived`, `died-again`, or the kind of an action's event. */
  kind: string;
  actor: string | null;
  actionId: string | null;
  note: string | null;
}

export interface LetterDetail extends StoredLetter {
  /** The oldest first. */
  history: HistoryEntry[];
  /** The letters that were archived when its replayed copies failed again. */
  laterIds: string[];
}

const MAX_BYTES_AT_ONCE = 8 * 2 ** 20;

/** Those of the letters that exist, in the order of `ids`. `db` is `archive.db` or a transaction. */
export async function readLetters(db: Kysely<Tables>, ids: readonly string[]): Promise<StoredLetter[]> {
  if (ids.length === 0) return [];
  const rows = await db
    .selectFrom("letters")
    .innerJoin("letter_contents as c", "c.letter_id", "letters.id")
    .leftJoin("letter_edits as e", "e.letter_id", "letters.id")
    .select(["id", "vhost", "queue", "state", "group_id", "seal", "failed_at", "archived_at", "earlier_id"])
    .select(["c.exchange", "c.routing_key", "c.properties", "c.body"])
    .select(["e.properties as edited_properties", "e.body as edited_body"])
    .where("id", "in", ids.map(rowId))
    .execute();
  const byId = new Map(rows.map((row) => [row.id, row]));
  return ids.flatMap((id) => {
    const row = byId.get(rowId(id));
    if (!row) return [];
    const route = { exchange: row.exchange.toString(), routingKey: row.routing_key.toString() };
    const archived = { ...route, properties: new Properties(row.properties), body: row.body };
    const edited = row.edited_properties &&
      row.edited_body && { ...route, properties: new Properties(row.edited_properties), body: row.edited_body };
    return {
      id: String(row.id),
      vhost: row.vhost,
      queue: row.queue,
      state: row.state,
      group: row.group_id,
      failedAt: row.failed_at,
      archivedAt: row.archived_at,
      mark: markOf(row),
      earlierId: row.earlier_id === null ? null : String(row.earlier_id),
      message: edited ?? archived,
      original: edited && archived,
    };
  });
}

/** The first of `ids` that together fit in a few megabytes. It returns at least one, unless `ids` is empty. */
export async function fewEnoughToRead(db: Kysely<Tables>, ids: readonly string[]): Promise<string[]> {
  if (ids.length === 0) return [];
  const rows = await db
    .selectFrom("letter_contents")
    .select(["letter_id", sql<number>`length(body) + length(properties)`.as("bytes")])
    .where("letter_id", "in", ids.map(rowId))
    .execute();
  const sizes = new Map(rows.map((row) => [String(row.letter_id), row.bytes]));
  let bytes = 0;
  return ids.filter((id, index) => {
    bytes += sizes.get(id) ?? 0;
    return index === 0 || bytes <= MAX_BYTES_AT_ONCE;
  });
}

/** With `isVisible`, it has no link to a letter of a queue that is not. */
export async function getLetter({ db }: Archive, id: string, isVisible?: IsVisible): Promise<LetterDetail | undefined> {
  const [detail] = await withHistories(db, await readLetters(db, [id]), isVisible);
  return detail;
}

export async function withHistories(
  db: Kysely<Tables>,
  letters: readonly StoredLetter[],
  isVisible?: IsVisible,
): Promise<LetterDetail[]> {
  if (letters.length === 0) return [];
  const details = new Map<number | null, LetterDetail>();
  const byItself = { actor: null, actionId: null };
  for (const letter of letters) {
    const history = [{ at: letter.archivedAt, kind: "archived", note: null, ...byItself }];
    details.set(rowId(letter.id), { ...letter, history, laterIds: [] });
  }
  const ids = [...details.keys()].filter((id) => id !== null);
  const events = await db
    .selectFrom("letter_events as e")
    .innerJoin("actions", "actions.id", "e.action_id")
    .select(["e.letter_id", "e.at", "e.kind", "e.note", "e.action_id", "actions.actor"])
    .where("e.letter_id", "in", ids)
    .orderBy("e.id")
    .execute();
  for (const { letter_id, action_id, ...event } of events) {
    details.get(letter_id)?.history.push({ ...event, actionId: String(action_id) });
  }
  const later = await db
    .selectFrom("letters")
    .select(["id", "vhost", "queue", "archived_at", "earlier_id"])
    .where("earlier_id", "in", ids)
    .execute();
  for (const { id, archived_at, earlier_id } of isVisible ? later.filter(isVisible) : later) {
    const detail = details.get(earlier_id);
    detail?.laterIds.push(String(id));
    detail?.history.push({ at: archived_at, kind: "died-again", note: `As letter ${id}.`, ...byItself });
  }
  const earlierIds = letters.flatMap(({ earlierId }) => earlierId ?? []).map(rowId);
  if (isVisible && earlierIds.length > 0) {
    const earlier = await db
      .selectFrom("letters")
      .select(["id", "vhost", "queue"])
      .where("id", "in", earlierIds)
      .execute();
    const shown = new Set<string | null>(earlier.filter(isVisible).map(({ id }) => String(id)));
    for (const detail of details.values()) if (!shown.has(detail.earlierId)) detail.earlierId = null;
  }
  for (const { history } of details.values()) history.sort((a, b) => a.at - b.at);
  return [...details.values()];
}
