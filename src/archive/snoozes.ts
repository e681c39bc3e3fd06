import { type NewAction, recordAction } from "./actions.js";
import type { Archive } from "./database.js";

/** A time during which the alerts of one rule and subject are not sent. Times are epoch ms. */
export interface Snooze {
  startedAt: number;
  endsAt: number;
  actor: string;
  reason: string;
}

const KEEP_MS = 86_400_000;

/** By subject. Those that have ended lately are among them. */
export async function readSnoozes({ db }: Archive): Promise<Map<string, Snooze>> {
  const rows = await db
    .selectFrom("alert_snoozes")
    .select(["subject", "started_at as startedAt", "ends_at as endsAt", "actor", "reason"])
    .execute();
  return new Map(rows.map(({ subject, ...snooze }) => [subject, snooze]));
}

/** Replaces any earlier snooze of the subject. */
export async function saveSnooze(archive: Archive, subject: string, snooze: Snooze, action: NewAction): Promise<void> {
  const row = { started_at: snooze.startedAt, ends_at: snooze.endsAt, actor: snooze.actor, reason: snooze.reason };
  await archive.write(async (trx) => {
    await trx
      .insertInto("alert_snoozes")
      .values({ subject, ...row })
      .onConflict((conflict) => conflict.column("subject").doUpdateSet(row))
      .execute();
    await recordAction(trx, action);
  });
}

/** Ends a snooze now. If the subject is not snoozed, it changes and records nothing. */
export async function cutSnoozeShort(archive: Archive, subject: string, action: NewAction): Promise<void> {
  await archive.write(async (trx) => {
    const now = Date.now();
    const ended = await trx
      .updateTable("alert_snoozes")
      .set({ ends_at: now })
      .where("subject", "=", subject)
      .where("ends_at", ">", now)
      .returning("subject")
      .executeTakeFirst();
    if (ended) await recordAction(trx, action);
  });
}

/** Removes the snoozes that ended over a day ago. The action log keeps them. */
export async function pruneSnoozes(archive: Archive, now: number): Promise<void> {
  await archive.write((trx) =>
    trx
      .deleteFrom("alert_snoozes")
      .where("ends_at", "<", now - KEEP_MS)
      .execute(),
  );
}
