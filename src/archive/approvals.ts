import { setImmediate } from "node:timers/promises";
import type { Kysely, Selectable } from "kysely";
import type { Group } from "../message/group.js";
import type { WireMessage } from "../message/message.js";
import { Properties } from "../message/properties.js";
import type { LogQuery } from "./actions.js";
import type { ApprovalAction, ApprovalState } from "./approval-names.js";
import type { Archive, Tables, Writing } from "./database.js";
import { type Place, rowId } from "./letter.js";

/** A change that needs a second person. Times are epoch milliseconds. */
export interface Approval extends Place {
  id: number;
  action: ApprovalAction;
  /** `null` while a discard's messages are being stored. Nobody is shown it until then. */
  state: ApprovalState | null;
  /** False while it waits, while its discard runs, and until the list of its messages has been removed. */
  isFinished: boolean;
  /** How many messages it is about. */
  count: number;
  requestedBy: string;
  requestedAt: number;
  expiresAt: number;
  reason?: string;
  /** When, by whom and why it stopped waiting. Where it was voided or has expired, the reason is the cause. */
  decision?: { at: number; by: string; reason?: string };
  /** No letter's event up to this id has changed its messages. */
  checkedEvent: number;
  /** For a replay: the planned job, and how it is to be started. */
  jobId: number | null;
  /** The job replays from a live queue, and not from the archive. */
  isInQueue?: boolean;
  pace?: { canary?: boolean; canaryWaitMs?: number; rate?: number; maxDeaths?: number };
  /** For an edit. */
  letterId?: string;
  /** For a discard: its filter as the action log shows it, and its largest failure groups, unmasked. */
  filter?: Record<string, unknown>;
  groups?: { group: Group; count: number }[];
  /** For an approved discard: the last letter that it has reached, and what it has done so far. */
  progress?: { after: number; actionId: string | null; count: number; isDone: boolean };
}

export type Content = Pick<WireMessage, "properties" | "body">;

const PAGE = 2000;

/** The `job_id` of its messages in `job_items`. A replay's are those of its job. */
export function itemsIdOf({ id, jobId }: Approval): number {
  return jobId ?? -id;
}

export async function addApproval(trx: Writing, approval: Omit<Approval, "id">): Promise<Approval> {
  return approvalOf(await trx.insertInto("approvals").values(rowOf(approval)).returningAll().executeTakeFirstOrThrow());
}

export async function saveApproval(trx: Writing, { id, ...approval }: Approval): Promise<void> {
  await trx.updateTable("approvals").set(rowOf(approval)).where("id", "=", id).execute();
}

export async function removeApproval(trx: Writing, { id }: Approval): Promise<void> {
  await trx.deleteFrom("approvals").where("id", "=", id).execute();
}

export async function readApproval(db: Kysely<Tables>, id: number): Promise<Approval | undefined> {
  const row = await db.selectFrom("approvals").selectAll().where("id", "=", id).executeTakeFirst();
  return row && approvalOf(row);
}

/** The oldest first. */
export async function unfinishedApprovals(db: Kysely<Tables>): Promise<Approval[]> {
  const rows = await db.selectFrom("approvals").selectAll().where("unfinished", "=", 1).orderBy("id").execute();
  return rows.map(approvalOf);
}

export async function waitingApprovals(db: Kysely<Tables>): Promise<Approval[]> {
  return (await unfinishedApprovals(db)).filter(({ state }) => state === "waiting");
}

export async function waitingForJob(db: Kysely<Tables>, jobId: number): Promise<Approval | undefined> {
  return (await waitingApprovals(db)).find((approval) => approval.jobId === jobId);
}

/** The newest first. */
export async function* listApprovals(
  { db }: Archive,
  { vhost, queue, state, cursor }: Pick<LogQuery, "vhost" | "queue" | "cursor"> & { state?: ApprovalState },
): AsyncGenerator<Approval> {
  let query = db.selectFrom("approvals").selectAll().where("state", "is not", null).orderBy("id", "desc").limit(200);
  if (vhost !== undefined) query = query.where("vhost", "=", vhost);
  if (queue !== undefined) query = query.where("queue", "=", queue);
  if (state !== undefined) query = query.where("state", "=", state);
  let before: number | undefined = cursor === undefined ? Number.MAX_SAFE_INTEGER : rowId(cursor);
  for (; before !== undefined; await setImmediate()) {
    const rows: Selectable<Tables["approvals"]>[] = await query.where("id", "<", before).execute();
    yield* rows.map(approvalOf);
    before = rows.at(-1)?.id;
  }
}

/** Adds at most 10,000 letters to the messages of an edit or a discard. */
export async function addLetters(trx: Writing, approval: Approval, ids: readonly number[]): Promise<void> {
  await trx
    .insertInto("job_items")
    .columns(["job_id", "position", "group_id", "message_id", "outcome"])
    .expression(
      trx
        .selectFrom("letters")
        .select(({ val }) => [
          val(itemsIdOf(approval)).as("job_id"),
          "id",
          "group_id",
          "message_id",
          val("pending").as("outcome"),
        ])
        .where("id", "in", ids),
    )
    .execute();
}

export async function addContent(trx: Writing, { id }: Approval, { properties, body }: Content): Promise<void> {
  await trx.insertInto("approval_edits").values({ approval_id: id, properties: properties.bytes, body }).execute();
}

/** The new bytes of an edit. They are kept only while it waits. */
export async function readContent(db: Kysely<Tables>, { id }: Approval): Promise<Content | undefined> {
  const row = await db.selectFrom("approval_edits").selectAll().where("approval_id", "=", id).executeTakeFirst();
  return row && { properties: new Properties(row.properties), body: row.body };
}

export async function removeContent(trx: Writing, { id }: Approval): Promise<void> {
  await trx.deleteFrom("approval_edits").where("approval_id", "=", id).execute();
}

/** The id of the newest event in any letter's history, or 0. */
export async function newestEvent(db: Kysely<Tables>): Promise<number> {
  const row = await db.selectFrom("letter_events").select("id").orderBy("id", "desc").limit(1).executeTakeFirst();
  return row?.id ?? 0;
}

/**
 * The changes to its letters since it was last checked, the oldest first: one, or all of those among `ids`. It reads
 * the new events and not the letters, so a large selection costs no more than a small one.
 */
export async function changesTo(
  db: Kysely<Tables>,
  approval: Approval,
  ids?: readonly number[],
): Promise<{ letter_id: number; kind: string; actor: string }[]> {
  const changes = db
    .selectFrom("letter_events as e")
    .innerJoin("actions", "actions.id", "e.action_id")
    .select(["e.letter_id", "e.kind", "actions.actor"])
    .where("e.id", ">", approval.checkedEvent)
    .where("e.kind", "!=", "replay-failed")
    .orderBy("e.id");
  if (ids) return changes.where("e.letter_id", "in", ids).execute();
  const item = db.selectFrom("job_items").select("position").where("job_id", "=", itemsIdOf(approval));
  return changes
    .where((eb) => eb.exists(item.where("position", "=", eb.ref("e.letter_id"))))
    .limit(1)
    .execute();
}

/** One of its letters that a replay holds just now. That leaves no event until the letter has been sent. */
export async function claimedLetter(db: Kysely<Tables>, approval: Approval): Promise<number | undefined> {
  const item = db.selectFrom("job_items").select("position").where("job_id", "=", itemsIdOf(approval));
  const row = await db
    .selectFrom("job_claims")
    .select("letter_id")
    .where((eb) => eb.exists(item.where("position", "=", eb.ref("job_claims.letter_id"))))
    .limit(1)
    .executeTakeFirst();
  return row?.letter_id;
}

/** The first letter of a job's plan that is no longer open. It reads in short steps. */
export async function firstNotOpen({ db }: Archive, jobId: number): Promise<number | undefined> {
  for (let after: number | undefined = 0; after !== undefined; await setImmediate()) {
    const rows: { position: number; state: string | null }[] = await db
      .selectFrom("job_items")
      .leftJoin("letters", "letters.id", "job_items.position")
      .select(["position", "state"])
      .where("job_id", "=", jobId)
      .where("position", ">", after)
      .orderBy("position")
      .limit(PAGE)
      .execute();
    const found = rows.find(({ state }) => state !== "open");
    if (found) return found.position;
    after = rows.at(-1)?.position;
  }
  return undefined;
}

function approvalOf(row: Selectable<Tables["approvals"]>): Approval {
  const { id, vhost, queue, state, unfinished, requested_at, document } = row;
  return { ...JSON.parse(document), id, vhost, queue, state, isFinished: unfinished === 0, requestedAt: requested_at };
}

function rowOf(approval: Omit<Approval, "id">): Omit<Selectable<Tables["approvals"]>, "id"> {
  const { vhost, queue, state, isFinished, requestedAt, ...document } = approval;
  return {
    vhost,
    queue,
    state,
    unfinished: isFinished ? 0 : 1,
    requested_at: requestedAt,
    document: JSON.stringify(document),
  };
}
