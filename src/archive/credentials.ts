import type { Kysely, Selectable } from "kysely";
import { recordAction } from "./actions.js";
import type { Archive, Tables, Writing } from "./database.js";

export type SessionRow = Selectable<Tables["sessions"]>;

export async function readTokenHash(db: Kysely<Tables>, name: string): Promise<string | undefined> {
  return (await db.selectFrom("tokens").select("sha256").where("name", "=", name).executeTakeFirst())?.sha256;
}

export async function replaceTokenHash(trx: Writing, name: string, sha256: string): Promise<void> {
  await trx.deleteFrom("tokens").where("name", "=", name).execute();
  await trx.insertInto("tokens").values({ name, sha256, created_at: Date.now() }).execute();
  await recordAction(trx, { actor: "lazaret", kind: "new-token" });
}

/** Logs the sign-in with `detail`. Also removes expired sessions, and the oldest of the same name past `most`. */
export function addSession(
  archive: Archive,
  row: SessionRow,
  detail: Record<string, unknown>,
  most: number,
  now: number,
): Promise<void> {
  return archive.write(async (trx) => {
    const own = trx.selectFrom("sessions").select("digest").where("name", "=", row.name);
    const kept = own.orderBy("expires_at", "desc").limit(most - 1);
    await trx
      .deleteFrom("sessions")
      .where((eb) => eb("expires_at", "<=", now).or(eb("name", "=", row.name).and("digest", "not in", kept)))
      .execute();
    await trx.insertInto("sessions").values(row).execute();
    await recordAction(trx, { actor: row.name, kind: "sign-in", detail });
  });
}

export function readSession({ db }: Archive, digest: string, now: number): Promise<SessionRow | undefined> {
  const unexpired = db.selectFrom("sessions").selectAll().where("expires_at", ">", now);
  return unexpired.where("digest", "=", digest).executeTakeFirst();
}

export async function removeSession(archive: Archive, digest: string): Promise<void> {
  await archive.write((trx) => trx.deleteFrom("sessions").where("digest", "=", digest).execute());
}
