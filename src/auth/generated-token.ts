import type { Kysely } from "kysely";
import { recordAction } from "../archive/actions.js";
import type { Archive, Tables } from "../archive/database.js";
import { TOKEN_NAMES } from "../server/config/config.js";
import { pause } from "../waiting.js";
import { newSecret, sha256Of, type TokenHash } from "./tokens.js";

const name = TOKEN_NAMES.generated;
const FOLLOW_EVERY_MS = 2000;

/**
 * The key of the generated operator's token. Where there is none, or with `renew`, it makes one and also gives the
 * token, of which only the hash is stored. Of instances that start together, one makes it.
 */
export async function generatedKey(archive: Archive, renew: boolean): Promise<{ key: TokenHash; token?: string }> {
  const stored = async (db: Kysely<Tables>): Promise<TokenHash | undefined> => (renew ? undefined : storedKey(db));
  const key = await stored(archive.db);
  if (key) return { key };
  return archive.write(async (trx) => {
    const key = await stored(trx);
    if (key) return { key };
    const token = `lzt_${newSecret()}`;
    const sha256 = sha256Of(token);
    await trx.deleteFrom("tokens").where("name", "=", name).execute();
    await trx.insertInto("tokens").values({ name, sha256, created_at: Date.now() }).execute();
    await recordAction(trx, { actor: "lazaret", kind: "new-token" });
    return { token, key: { name, role: "operator", sha256 } };
  });
}

/** Changes `key` when another instance replaces the token, until `signal` aborts. It never fails. */
export async function followGeneratedKey(archive: Archive, key: TokenHash, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    // The watcher reports an archive that is down.
    Object.assign(key, await storedKey(archive.db).catch(() => undefined));
    await pause(FOLLOW_EVERY_MS, signal);
  }
}

async function storedKey(db: Kysely<Tables>): Promise<TokenHash | undefined> {
  const row = await db.selectFrom("tokens").select("sha256").where("name", "=", name).executeTakeFirst();
  return row && { name, role: "operator", sha256: row.sha256 };
}
